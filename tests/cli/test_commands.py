import io
import os
import pty
import signal
import subprocess
import sys

import pandas as pd
import pytest
from PIL import Image

import lmmkd
from tests import tables

LMMKD = [sys.executable, "-m", "lmmkd"]
WAR = ("demo", "--genre", "War")


@pytest.mark.parametrize(
    ("arguments", "keys", "rows"),
    [
        (
            ("fit", *WAR),
            "formula method n_obs n_params log_likelihood aic bic "
            "converged singular residual_std_dev",
            {
                "fixed_effects": "term estimate std_error df p_value",
                "random_effects": "group term std_dev",
            },
        ),
        (
            ("compare", *WAR),
            "best",
            {
                "models": "formula n_obs n_params log_likelihood aic bic",
                "tests": "reduced full chi_square df p_value",
            },
        ),
        (
            ("merge", *WAR),
            "groups contrast",
            {"pairs": "a b difference chi_square p_value p_adjusted"},
        ),
        (
            ("ci", *WAR, "--draws", 20),
            "formula",
            {"intervals": "method parameter estimate lower upper"},
        ),
        (("scan", "demo", "--paper"), "skipped", {"slices": "name n_obs p_value q_value contrast"}),
        (
            ("evaluate", "demo", "--method", "item-mean", "--held-out", 50),
            "attribute_gain",
            {"scores": "method revealed rmse brier accuracy"},
        ),
    ],
    ids=lambda value: value[0] if isinstance(value, tuple) else "",
)
def test_json_has_its_keys_and_csv_and_the_terminal_agree(command, arguments, keys, rows):
    result = command(*arguments, "--json").json()
    assert result["simulated"] and set(keys.split()) <= set(result)
    for name, columns in rows.items():
        assert set(columns.split()) <= set(result[name][0])
    main = pd.DataFrame(result[next(iter(rows))])
    as_csv = pd.read_csv(io.StringIO(command(*arguments, "--csv").out))
    pd.testing.assert_frame_equal(
        as_csv.select_dtypes("number"),
        main[as_csv.select_dtypes("number").columns],
        check_dtype=False,
    )
    shown = command(*arguments)
    assert shown.code == 0
    assert shown.out.startswith("demo (simulated)")
    assert main.iloc[0, 0] in shown.out.lower() or main.iloc[0, 0] in shown.out


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("fit", "demo", "--movie", "Zzyzx"), "Zzyzx"),
        (("fit", "demo", "--genre", "Wra"), "War"),
        (("fit", "demo", "--movie", 1, "--where", "movie=2"), "No rows"),
        (("fit", "three.csv", "--factor", "kind"), "Too few rows"),
        (("fit", "absent.csv"), "absent.csv"),
        (("fit", "cut"), "cut off"),
        (("fit", "stray.csv", "--formula", "rating ~ x + (1 | user)"), "'oops' on line 6"),
        (("fit", "demo", "--formula", "rating ~ age + (1 | user)", "--paper"), "Leave out --paper"),
        (("fit", "demo", "--spread", "ages"), "Did you mean 'age'"),
        (("compare", "demo", "--formula", "rating ~ age + (1 | user)"), "at least two"),
        (("merge", *WAR, "--alpha", 5), "between 0 and 1"),
        (("ci", *WAR, "--level", 95), "between 0 and 1"),
        (("ci", *WAR, "--draws", 0), "at least 10"),
        (("radar", "demo", "-o", "radar.doc"), ".png, .svg or .pdf"),
        (("radar", "demo", "-o", "three.csv/radar.png"), "not a folder"),
        (("scan", "demo", "--by", "age"), "is the factor"),
        (("run", "absent.yaml"), "absent.yaml"),
        (("recommend", "three.csv"), "three.csv"),
    ],
)
def test_a_mistake_exits_with_two_and_names_its_cause(command, tmp_path, arguments, cause):
    table = tables.crossed(rows=60)
    table.head(3).to_csv("three.csv", index=False)
    stray = table["x"].astype(object).mask(table.index == 4, "oops")
    table.assign(x=stray).to_csv("stray.csv", index=False)
    if "cut" in arguments:
        lmmkd.simulate("cut", users=50, movies=40, ratings=1000)
        (tmp_path / "cut/ratings.dat").write_bytes(
            (tmp_path / "cut/ratings.dat").read_bytes()[:-14]
        )
    outcome = command(*arguments)
    assert (outcome.code, outcome.out) == (2, "")
    assert outcome.err.startswith("Error: ") and cause in outcome.err


def test_pictures_are_written_in_the_format_that_their_name_says(command, tmp_path):
    assert command("radar", *WAR, "--genre", "Horror", "-o", "r.PNG").code == 0
    assert command("radar", *WAR, "--factor", "gender", "-o", "r.pdf").code == 0
    assert command("ci", *WAR, "--method", "wald", "--plot", "i.svg").code == 0
    assert Image.open("r.PNG").format == "PNG"
    assert (tmp_path / "r.pdf").read_bytes().startswith(b"%PDF")
    assert "<svg" in (tmp_path / "i.svg").read_text()


def test_a_table_as_a_spreadsheet_saves_it_gives_the_clean_result(command, tmp_path):
    table = tables.crossed(rows=400, users=40, items=10).round(3)
    table.loc[5, "rating"] = None
    table.to_csv("clean.csv", index=False)
    body = table.rename(columns=lambda name: f" {name.upper()} ").to_csv(
        index=False, sep=";", decimal=",", na_rep="N/A"
    )
    (tmp_path / "saved.csv").write_text(f"Survey 2026\n\n{body}\n;;;;;\n", "utf-16", newline="\r\n")
    clean, saved = (
        command("fit", name, "--formula", "rating ~ kind + x + (1 | user)", "--json").json()
        for name in ("clean.csv", "saved.csv")
    )
    assert saved | {"data": "clean.csv"} == clean


def test_predict_gives_a_row_for_each_new_row(command):
    tables.slopes().to_csv("t.csv", index=False)
    pd.DataFrame({"X": [0, 1], "g": ["7", "new"]}).to_csv("new.csv", index=False)
    rows = command(
        "predict", "t.csv", "--formula", "y ~ x + (x | g)", "--new", "new.csv", "--json"
    ).json()["predictions"]
    expected = lmmkd.fit("y ~ x + (x | g)", "t.csv").predict({"x": 0, "g": 7})
    assert rows[0]["prediction"] == pytest.approx(expected["prediction"][0])
    assert [row["new_groups"] for row in rows] == ["", "g"]


def test_simulate_train_and_recommend(command):
    assert (
        command("simulate", "-o", "sim", "--users", 200, "--movies", 80, "--ratings", 6000).code
        == 0
    )
    assert command("train", "sim", "-o", "m.lmmkd").code == 0
    first = command(
        "recommend", "m.lmmkd", "--user", "age=50,occupation=teacher", "--top", 3, "--json"
    ).json()["recommendations"]
    assert [row["rank"] for row in first] == [1, 2, 3]
    assert (
        first[0]["title"]
        not in command("recommend", "m.lmmkd", "--rated", f"{first[0]['title']}=5").out
    )
    new = pd.DataFrame({"user": ["ann", "bo"], "age": [50, 20], "occupation": ["teacher", None]})
    new.to_csv("new.csv", index=False)
    outcome = command("recommend", "m.lmmkd", "--users", "new.csv", "--top", 3, "--json")
    many = outcome.json()["recommendations"]
    assert [row["title"] for row in many[:3]] == [row["title"] for row in first]


def test_help_and_version_import_nothing_heavy():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", *LMMKD[1:], "ci", "--help"],
        capture_output=True,
        text=True,
    )
    assert "Examples:" in done.stdout
    assert "numpy" not in done.stderr
    assert (
        subprocess.check_output([*LMMKD, "--version"], text=True) == f"lmmkd {lmmkd.__version__}\n"
    )


def test_a_closed_pipe_is_no_error():
    process = subprocess.Popen(
        [*LMMKD, "scan", "demo", "--by", "movie", "--json"],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )
    process.stdout.close()
    assert "Broken" not in process.stderr.read()
    process.wait()


def test_ctrl_c_ends_quietly():
    arguments = ["ci", *WAR, "--method", "bootstrap", "--draws", "1000000"]
    process = subprocess.Popen(
        [*LMMKD, *arguments],
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    assert process.stderr.readline().startswith("Bootstrap")
    process.send_signal(signal.SIGINT)
    assert "Traceback" not in process.communicate(timeout=30)[1]
    assert process.returncode == 130


def test_a_narrow_terminal_with_no_colour():
    ours, theirs = pty.openpty()
    environment = os.environ | {"COLUMNS": "80", "NO_COLOR": "1", "TERM": "xterm"}
    subprocess.run(
        [*LMMKD, "ci", *WAR, "--draws", "20"],
        stdout=theirs,
        stderr=subprocess.DEVNULL,
        env=environment,
        check=True,
    )
    os.close(theirs)
    shown = os.read(ours, 1 << 16).decode()
    assert "sigma" in shown and "\x1b" not in shown
    assert max(map(len, shown.splitlines())) <= 80
