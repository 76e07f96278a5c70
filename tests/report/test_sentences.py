"""What a report says must be true of the fit, and must give no one away."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import statlr
from tests.report.reading import text_of
from tests.support import separated


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_a_row_that_holds_an_estimate_finite_is_named(study, tmp_path):
    assert "No single row moves" in text_of(statlr.logit("y ~ x + h", study), tmp_path)
    study["rare"] = study.index.isin([*study.index[study.y == 1][:30], study.y.idxmin()])
    text = text_of(statlr.logit("y ~ x + rare", study), tmp_path)
    assert "The estimate for rare: True rests on one row" in text
    assert "No single row" not in text


def test_overdispersion_is_told_with_what_it_does_to_this_fit(study, tmp_path):
    fit = statlr.logit("s ~ x + g", study, trials="n")
    for text in (text_of(fit, tmp_path), " ".join(str(fit.summary()).split())):
        assert "2.02 times the binomial variance" in text
        assert "too narrow" in text
    text = text_of(fit.update(vcov="quasi"), tmp_path)
    assert "The standard errors allow for that" in text
    pearson = (fit.residuals("pearson") ** 2).sum() / (len(study) - len(fit.coef))
    assert f"scaled by Pearson's estimate, {pearson:.2f}" in text
    assert "too narrow" not in text


def test_checks_that_cannot_fail_are_left_out(births, tmp_path):
    text = text_of(statlr.logit("low ~ race", births, penalty="firth"), tmp_path)
    assert not re.search("Separation|Collinearity|Linearity|Dispersion", text)


def test_aliased_columns_are_not_called_free_of_collinearity(births, tmp_path):
    text = text_of(statlr.logit("low ~ age + lwt + I(age + lwt)", births), tmp_path)
    assert "Collinearity. Complete" in text


@pytest.mark.parametrize(
    ("sizes", "hidden"),
    [((1, 11), [1, 1]), ((2, 9, 20), [1, 1, 0]), ((1, 2, 20), [1, 1, 0]), ((3, 20), [0, 0])],
)
def test_no_withheld_mean_follows_from_those_shown(rng, tmp_path, sizes, hidden):
    y = np.repeat(range(len(sizes)), sizes)
    fit = statlr.mnlogit("y ~ pay", {"y": y, "pay": rng.normal(50, 9, len(y))}, penalty="firth")
    cells = re.search(r"\) pay (.*?) Values are", text_of(fit, tmp_path))[1]
    assert [cell == "–" for cell in re.findall(r"–|\S+ \(\S+\)", cells)] == [0, *hidden]


def test_many_events_of_one_row_do_not_give_its_value(tmp_path):
    data = {"dose": [1.5, 2, 3.25, 4, 5], "events": [0, 0, 9, 0, 0], "n": 20}
    text = text_of(statlr.logit("events ~ dose", data, trials="n"), tmp_path)
    assert re.search(r"dose \S+ \(\S+\) – – Values", text)


def test_steps_suit_the_scale_of_the_data(rng, tmp_path):
    data = pd.DataFrame({"cost": np.exp(rng.normal(3, 2.8, 500)), "pay": rng.normal(0, 3e6, 500)})
    data["y"] = rng.binomial(1, expit(np.log(data.cost) / 2 - 1.5 + data.pay / 3e6))
    text = text_of(statlr.logit("y ~ log(cost) + pay", data), tmp_path)
    high, low = map(float, re.search(r"cost, (\S+) against (\S+)", text).groups())
    np.testing.assert_allclose([low, high], data.cost.quantile([0.25, 0.75]), rtol=0.05)
    assert "pay, per 1000000 1." in text


def test_shares_are_not_called_events(study, tmp_path):
    fit = statlr.logit("I(s / n) ~ x + g", study, fractional=True)
    text = text_of(fit, tmp_path).partition("Left out")[0]
    assert f"a share, whose mean is {100 * (study.s / study.n).mean():.1f}%" in text
    assert not re.search("[Ee]vents|trials|failure|Dispersion|ROC", text)
    assert list(fit.goodness_of_fit().index) == ["link", "linearity: x"]
    assert fit.pseudo_r2["mcfadden"] == pytest.approx(1 - fit.deviance / fit.null_deviance)


def test_side_by_side_keeps_apart_what_differs(births):
    crude, crossed = (statlr.logit(f"low ~ {terms}", births) for terms in ("smoke", "smoke * age"))
    table = statlr.table(crude, crossed)
    assert list(table.loc["smoke"] != "") == [True, False]
    assert list(table.loc["smoke (at age=0)"] != "") == [False, True]
    assert "smoke" in statlr.table(crossed, odds_ratios=False).index
    turned = births.assign(race=births.race.cat.reorder_categories(["other", "black", "white"]))
    table = statlr.table(*(statlr.logit("low ~ race", data) for data in (births, turned)))
    assert {"race: black (against white)", "race: black (against other)"} <= {*table.index}
    assert "different rows" not in table.attrs["note"]
    halves = (statlr.logit("low ~ age", births[start:188:2]) for start in (0, 1))
    assert "different rows" in statlr.table(*halves).attrs["note"]


def test_side_by_side_marks_other_rows_in_the_table_itself(study, tmp_path):
    fit = statlr.logit("y ~ x", study)
    stored = statlr.load(fit.save(tmp_path / "model.json"))
    other = fit.update(data=study.assign(y=study.y.to_numpy()[::-1]))
    table = statlr.table(stored, fit, other, fit.update(". ~ z"), other.update(". ~ z"))
    assert list(table.loc["Data"]) == ["set 1", "set 1", "set 2", "set 1", "set 2"]
    assert "A stored model holds no rows" in table.attrs["note"]
    assert not {"Data", "Outcome"} & {*statlr.table(fit, fit.update(". ~ z")).index}


def test_side_by_side_keeps_apart_outcomes_and_kinds_of_likelihood(births):
    fit = statlr.mnlogit("race ~ age", births)
    table = statlr.table(fit, fit.update(reference="other"))
    assert list(table.loc["black: age (against white)"] != "") == [True, False]
    assert list(table.loc["black: age (against other)"] != "") == [False, True]
    fit = statlr.logit("low ~ age", births)
    table = statlr.table(fit, fit.update(event=0), fit.update(prob_weights="lwt"))
    assert list(table.loc["Outcome"]) == ["low = 1", "low = 0", "low = 1"]
    assert list(table.index[-4:]) == ["Log-likelihood", "Weighted log-likelihood", "AIC", "BIC"]
    assert list(table.loc["Log-likelihood"] != "") == [True, True, False]


def test_a_variable_in_the_offset_is_said_to_act_in_two_ways(births, tmp_path):
    text = text_of(statlr.logit("low ~ lwt + age + offset(log(lwt))", births), tmp_path)
    assert "The offset is held fixed, so the effect of lwt is beyond it" in text
    assert "The offset changes with lwt here" in text


def test_firths_penalty_is_named_with_what_it_does(births, tmp_path):
    fit = statlr.logit("low ~ smoke", births, penalty="firth")
    text = text_of(fit, tmp_path)
    assert "a logistic regression of low on smoke, with Firth's penalty, by maximising" in text
    assert "overstates the risk of a rare outcome" in text
    assert "penalised likelihood-ratio tests" in " ".join(str(fit.summary()).split())


def test_the_forest_plot_and_the_summary_mark_conditional_ratios(births):
    fit = statlr.logit("low ~ smoke * age", births)
    assert fit.plot.forest().get_yticklabels()[0].get_text() == "smoke (at age=0)"
    assert "Not plain odds ratios: smoke (at age=0)" in str(fit.summary())


@pytest.mark.filterwarnings("ignore::statlr.StatlrWarning")
def test_print_outs_fit_a_windows_console(endometrial):
    fit = statlr.logit("HG ~ NV + PI * EH", endometrial)
    table = statlr.table(fit, odds_ratios=False)
    shown = (fit, fit.summary(), fit.evaluate(), fit.odds_ratios(), table, table.attrs["note"])
    text = "\n".join(map(str, shown))
    assert text.encode("cp1252").decode("cp1252") == text
    assert table.loc["NV", "Model 1"].startswith("inf (")


def test_a_model_with_no_coefficient_is_summarised_and_reported(study, tmp_path):
    fit = statlr.logit("y ~ 0", study, offset="t", cluster="site")
    assert "on 300 df" in str(fit.summary())
    assert "on no terms" in text_of(fit, tmp_path)


def test_a_perfect_fit_has_no_test_of_linearity():
    fit = separated(statlr.logit, "y ~ x", {"x": range(10), "y": [0] * 5 + [1] * 5})
    assert "nothing to test" in fit.goodness_of_fit().attrs["omitted"]["linearity"]


def test_a_subset_is_named_in_the_summary_and_the_report(births, tmp_path):
    fit = statlr.logit("low ~ smoke", births, subset="age >= 20")
    assert dict(fit.summary().above)["Using"] == "subset=age >= 20"
    text = text_of(fit, tmp_path)
    assert "138 were used and 51 dropped: 51 (outside the subset)" in text
    assert "The analysis is of the rows where age >= 20." in text
    assert "statlr.logit('low ~ smoke', data, subset='age >= 20')" in text
    assert "domain" not in text
    assert "analysed as a domain" in text_of(fit.update(prob_weights="lwt"), tmp_path)


def test_a_unit_of_none_is_the_default_and_a_repeated_value_counts_once(births, tmp_path):
    fit = statlr.logit("low ~ age + lwt", births)
    text = text_of(fit, tmp_path, units={"age": None, "lwt": (100, 150, 150)})
    assert text.count("age, per unit") == text.count("lwt, 150 against 100") == 2


def test_a_multinomial_model_of_no_variable_has_no_table_of_estimates(births, tmp_path):
    assert "odds ratios" not in text_of(statlr.mnlogit("race ~ 1", births), tmp_path)
