"""What is measured and said where freed ordinal curves meet."""

import pytest

import statlr
from tests.report.reading import text_of


@pytest.fixture
def fit():
    outcomes = "102120" * 5 + "0202200222" * 3
    data = {"x": range(len(outcomes)), "y": list(map(int, outcomes))}
    with pytest.warns(statlr.StatlrWarning, match="curves meet"):
        return statlr.ologit("y ~ x", data, nonproportional=["x"])


def test_an_effect_past_the_meeting_is_given_its_cause(fit, tmp_path):
    with pytest.warns(statlr.StatlrWarning, match="NaN: they take a row to where the freed"):
        fit.marginal_effects({"x": 1})
    assert "not estimable take a row to where the freed" in text_of(fit, tmp_path)


@pytest.mark.parametrize(("keyword", "tried"), [("replicates", 12), ("folds", 4)])
def test_a_resample_that_cannot_predict_a_row_gives_no_measure(fit, keyword, tried):
    counts = fit.validate(**{keyword: tried}).resamples
    assert 0 < counts["brier"] == counts["auc"] == counts.max() < tried
