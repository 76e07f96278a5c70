import pytest


@pytest.fixture(autouse=True)
def few_resamples(monkeypatch):
    monkeypatch.setattr("statlr.findings.performance._REPLICATES", 6)
