import pytest


@pytest.fixture(autouse=True)
def few_resamples(monkeypatch):
    monkeypatch.setattr("statlr.report.appraisal._REPLICATES", 6)
