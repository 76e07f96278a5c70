"""Differences between the rows of `at` or `by` agree with emmeans."""

import numpy as np
import pandas as pd
import pytest

import statlr
from tests.support import close, every_unconditional_model, from_r

R = from_r("derived")["comparisons"]
NAMES = {"y": "logit", "m": "mnlogit", "o": "ologit"}


def same_as_r(table, expected):
    """R lists one outcome after another."""
    table = table.sort_values("outcome", kind="stable") if "outcome" in table else table
    close(table[["estimate", "std_error"]].T, list(expected.values()), 1e-4)


@every_unconditional_model
def test_second_differences_and_ratios_of_ratios(study, model, outcome):
    fit, expected = model(f"{outcome} ~ g * h + C(f)", study), R[NAMES[outcome]]
    at = {"g": ["a", "b", "c"]}
    same_as_r(fit.margins(["g", "h"], compare="reference"), expected["margins"])
    same_as_r(fit.marginal_effects("h", at=at, compare="pairwise"), expected["difference"])
    ratios = fit.marginal_effects("h", at=at, compare="pairwise", scale="ratio")
    logs = ratios.assign(std_error=ratios.std_error / ratios.estimate)
    same_as_r(logs.assign(estimate=np.log(ratios.estimate)), expected["ratio"])
    assert list(ratios.comparison.unique()) == ["g=b vs g=a", "g=c vs g=a", "g=c vs g=b"]


@every_unconditional_model
def test_compared_margins_are_the_marginal_effects(study, model, outcome):
    fit = model(f"{outcome} ~ g * x", study, prob_weights="w", cluster="site")
    numbers = list(fit.tidy().columns)
    close(fit.margins("g", compare="reference")[numbers], fit.marginal_effects("g")[numbers])


def test_groups_that_share_no_coefficient_have_independent_effects(study):
    fit = statlr.logit("y ~ g * x", study)
    apart = fit.marginal_effects("x", by="g")
    table = fit.marginal_effects("x", by="g", compare="reference")
    close(table.estimate, apart.estimate[1:] - apart.estimate[0])
    close(table.std_error, np.hypot(apart.std_error[1:], apart.std_error[0]))


@pytest.mark.parametrize(("scale", "none"), [("difference", 0), ("ratio", 1)])
def test_effects_that_the_model_makes_equal_are_not_told_apart_by_rounding(scale, none):
    fit = statlr.logit("low ~ smoke", statlr.datasets.load("birthwt"))
    table = fit.marginal_effects("smoke", by="race", scale=scale, compare="pairwise")
    assert list(table["estimate"]) == [none] * 3
    assert table["p_value"].isna().all()


def test_a_separated_group_is_not_compared_as_if_it_were_known():
    data = pd.DataFrame(
        {"g": [*"a" * 20, *"b" * 20, "c"], "y": [*[0, 0, 0, 1] * 5, *[0, 1] * 10, 1]}
    )
    with pytest.warns(statlr.StatlrWarning, match="Separation"):
        fit = statlr.logit("y ~ g + x", data.assign(x=np.arange(41) % 3))
    for table in (
        fit.margins(by="g", compare="pairwise"),
        fit.marginal_effects("x", by="g", scale="ratio", compare="pairwise"),
    ):
        assert list(table["p_value"].isna()) == [False, True, True]


def test_large_values_keep_the_digits_that_tell_them_apart():
    fit = statlr.logit("low ~ lwt", statlr.datasets.load("birthwt").eval("lwt = lwt + 1e7"))
    table = fit.margins(at={"lwt": [1e7 + 100, 1e7 + 101]}, compare="reference")
    assert list(table["comparison"]) == ["lwt=10000101 vs lwt=10000100"]


def test_a_variable_that_is_held_at_one_value_keeps_its_column(study):
    table = statlr.logit("y ~ x * h + z", study).margins("h", at={"z": 2}, compare="pairwise")
    assert table[["comparison", "z"]].to_numpy().tolist() == [["h=1 vs h=0", 2]]


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"compare": "reference"}, "two or more rows"),
        ({"compare": "all", "by": "g"}, "not one of"),
        ({"compare": "pairwise", "at": {"x": range(300)}}, "44,850 rows"),
    ],
)
def test_what_cannot_be_compared_says_why(study, keywords, message):
    with pytest.raises(statlr.StatlrError, match=message):
        statlr.logit("y ~ x + z", study).marginal_effects("z", **keywords)
