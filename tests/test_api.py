import inspect

import lmmkd


def test_every_public_function_has_a_signature():
    """Annotations are evaluated only here, so this finds one whose type is imported late."""
    functions = [each for name in lmmkd.__all__ if inspect.isfunction(each := getattr(lmmkd, name))]
    assert lmmkd.run in functions
    assert all(inspect.signature(each).parameters for each in functions)
