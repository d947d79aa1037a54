import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lmmkd.errors import FormulaError
from lmmkd.formula import parse, quoted

PIECES = [
    *"+-*/:^|~()01,= ",
    "||",
    "x",
    "g",
    "`a b`",
    "`",
    "2",
    "1e999",
    "log(",
    "poly(",
    "I(",
    "factor(",
    "(1|g)",
    "é",
]


@pytest.mark.parametrize(
    ("right", "terms"),
    [
        ("a * b", "a + b + a:b"),
        ("a:b + c", "c + a:b"),
        ("b + a:b", "b + b:a"),
        ("a / b / c", "a + a:b + a:b:c"),
        ("(a + b) / c", "a + b + a:b:c"),
        ("a * b * c - a:b:c", "a + b + c + a:b + a:c + b:c"),
        ("(a + b + c)^2", "a + b + c + a:b + a:c + b:c"),
        ("a + a + b:a + a:b", "a + a:b"),
        ("-1 + a", "0 + a"),
        ("a - 1", "0 + a"),
        ("0 + a + 1", "a"),
        ("1", "1"),
        (
            "`my x` + log(x+1) + I(-x**2/3) + poly(x, degree = 2)",
            "`my x` + log(x + 1) + I(-x^2/3) + poly(x, 2)",
        ),
    ],
)
def test_fixed_terms_expand_as_in_r(right, terms):
    assert str(parse(f"y ~ {right}").fixed) == terms


@pytest.mark.parametrize(
    ("right", "terms"),
    [
        ("(x | g)", ["(x | g)"]),
        ("(1 + x || g)", ["(x || g)"]),
        ("(0 + x | g) + (1 | g)", ["(0 + x | g)", "(1 | g)"]),
        ("(1 | a/b/c)", ["(1 | a)", "(1 | b:a)", "(1 | c:b:a)"]),
        ("(1 | a:b) + (1 | factor(c))", ["(1 | a:b)", "(1 | c)"]),
    ],
)
def test_random_terms(right, terms):
    assert list(map(str, parse(f"y ~ {right}").random)) == terms


@pytest.mark.parametrize(
    ("text", "at", "reason"),
    [
        ("y ~ __import__('os').system('ls')", "'os", "no meaning"),
        ("y ~ exec(x) + (1 | g)", "exec", "not a formula function"),
        ("y ~ np.log(x)", "np", "not a formula function"),
        ("y ~ {x + 1}", "{", "no meaning"),
        ("y ~ x + 1 | g", "|", "brackets"),
        ("y ~ x^2", "^", r"I\(x\^2\)"),
        ("y ~ x z", "z", "operator"),
        ("y ~ (1 | log(g))", "log", "Groups are columns"),
        ("y ~ `x", "`", "not closed"),
        ("y ~ poly(x, 2.5)", "2.5", "whole number"),
        ("y ~ log(factor(x))", "factor", "cannot stand here"),
        ("y ~ x * (1 | g)", "*", "joins columns"),
    ],
)
def test_mistakes_and_code_are_refused_at_their_place(text, at, reason):
    with pytest.raises(FormulaError, match=reason) as refusal:
        parse(text)
    assert refusal.value.position == text.index(at)


@pytest.mark.parametrize(
    "right",
    [
        "(" * 3000 + "x" + ")" * 3000,
        "*".join(f"x{i}" for i in range(40)),
        "I(" + "x+" * 3000 + "x)",
        "I(" + "-" * 3000 + "x)",
        "x+" * 20000,
    ],
    ids=range(5),
)
def test_a_formula_past_the_limits_is_refused(right):
    with pytest.raises(FormulaError, match=r"nested|terms|characters"):
        parse(f"y ~ {right}")


@settings(max_examples=600)
@given(
    st.text()
    | st.lists(st.sampled_from(PIECES), max_size=14).map(lambda pieces: "y ~ " + "".join(pieces))
)
def test_any_text_gives_terms_or_a_located_error(text):
    try:
        formula = parse(text)
    except FormulaError as error:
        assert 0 <= error.position <= len(error.text)
    else:
        assert formula.response is not None
        assert all(formula.fixed.terms)


@given(st.text(min_size=1))
def test_any_column_name_can_be_quoted(name):
    assert parse(f"y ~ {quoted(name)}").fixed.names[0].name == name
