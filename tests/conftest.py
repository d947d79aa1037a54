import json
import os
import sys
from typing import NamedTuple

import pytest
from hypothesis import settings

import lmmkd
from lmmkd.cli import main

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data(pytestconfig):
    """The folder that holds ml-1m/, ml-100k/ and tables/."""
    folder = os.environ.get("LMMKD_TEST_DATA")
    if not folder:
        pytest.skip("LMMKD_TEST_DATA is not set")
    return pytestconfig.invocation_params.dir / folder


@pytest.fixture(scope="session")
def ml_1m(real_data):
    return lmmkd.read(real_data / "ml-1m")


@pytest.fixture(scope="session")
def demo():
    return lmmkd.read("demo")


@pytest.fixture
def command(monkeypatch, capsys, tmp_path):
    """Runs `lmmkd ARGUMENTS` in this process, in a folder of its own."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["lmmkd", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        return Outcome(ended.value.code, *capsys.readouterr())

    return run


class Outcome(NamedTuple):
    code: int
    out: str
    err: str

    def json(self):
        assert self.code == 0, self.err
        return json.loads(self.out, parse_constant=pytest.fail)
