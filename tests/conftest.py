import sys

import pandas as pd
import pytest
from hypothesis import HealthCheck, Phase, settings

import statlr
from statlr.cli.command import main
from tests.support import BIRTH_FORMULA, REFERENCE

settings.register_profile(
    "seeded",
    derandomize=True,
    phases=[Phase.generate],
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture
def births():
    return statlr.datasets.load("birthwt")


@pytest.fixture
def birth_fit(births):
    return statlr.logit(BIRTH_FORMULA, births)


@pytest.fixture
def endometrial():
    return statlr.datasets.load("endometrial")


@pytest.fixture
def iris():
    return statlr.datasets.load("iris")


@pytest.fixture
def study():
    """Simulated rows with every kind of outcome; `reference/study.R` writes them."""
    return pd.read_csv(REFERENCE / "study.csv")


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """The command line, in an empty folder. It returns its status, output and errors."""
    monkeypatch.chdir(tmp_path)

    def command(*arguments):
        status = main(list(map(str, arguments)))
        return status, *capsys.readouterr()

    return command


@pytest.fixture(autouse=True)
def no_windows_or_leftover_figures(monkeypatch):
    monkeypatch.setenv("MPLBACKEND", "agg")
    yield
    if "matplotlib.pyplot" in sys.modules:
        sys.modules["matplotlib.pyplot"].close("all")
