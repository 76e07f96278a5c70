import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import statlr
from tests.support import close, from_r, same_fit, separated

R = from_r("models")
FORMULA = "case ~ spontaneous + induced"


@pytest.fixture
def infert():
    return statlr.datasets.load("infert")


def test_one_to_many_and_many_to_many_agree_with_survival(infert, study):
    fits = {
        "infert": statlr.clogit(FORMULA, infert, strata="stratum"),
        "many_events": statlr.clogit("y ~ x + z + g", study, strata="wave", offset="t"),
    }
    for case, fit in fits.items():
        for name, expected in R[case].items():
            close(getattr(fit, name), expected, 1e-7)
    # survival's robust errors leave out G / (G - 1).
    close(fits["infert"].update(vcov="HC0").se * np.sqrt(82 / 83), R["infert_robust"], 1e-6)


def test_pairs_are_a_binary_model_of_differences(infert):
    pairs = infert.groupby(["stratum", "case"]).head(1).sort_values(["stratum", "case"])
    differences = pairs.groupby("stratum")[["spontaneous", "induced"]].diff().dropna()
    differences.iloc[::2] *= -1
    expected = statlr.logit(FORMULA + " - 1", differences.assign(case=np.arange(83) % 2))
    same_fit(statlr.clogit(FORMULA, pairs, strata="stratum"), expected)


def test_the_likelihood_is_a_sum_over_all_choices(study):
    fit, total = statlr.clogit("y ~ z", study[:90], strata="wave"), 0
    for _, rows in study[:90].groupby("wave"):
        choices = [0.4 * sum(choice) for choice in itertools.combinations(rows.z, rows.y.sum())]
        total += 0.4 * rows.z @ rows.y - special.logsumexp(choices)
    close(fit.loglik_at([0.4]), total, 1e-12)


def test_two_thousand_rows_with_five_hundred_events():
    table = pd.DataFrame({"y": [1, 0, 1, 0], "x": [1, 1, 0, 0], "n": [300, 400, 200, 1100], "s": 0})
    fit = statlr.clogit("y ~ x", table.loc[table.index.repeat(table.n)], strata="s")
    exact = stats.contingency.odds_ratio([[300, 400], [200, 1100]]).statistic
    close(np.exp(fit.coef), exact, 1e-7)
    close(fit.se**-2, stats.nchypergeom_fisher(2000, 700, 500, exact).var(), 1e-6)
    assert np.isfinite(fit.loglik_at([300.0]))


def test_uniform_strata_are_counted_and_matching_variables_are_aliased(infert):
    infert.loc[infert.stratum <= 2, "case"] = 0
    fit = statlr.clogit(FORMULA + " + age + education", infert, strata="stratum")
    assert "2 strata with one outcome only: 6" in fit.notes[0]
    assert "'age', 'education[T.12+ yrs]'" in fit.notes[1]
    close(
        fit.coef.dropna(), statlr.clogit(FORMULA, infert[infert.stratum > 2], strata="stratum").coef
    )


def test_predictions_are_within_strata(infert):
    fit = statlr.clogit(FORMULA, infert, strata="stratum")
    odds = np.exp(infert[["spontaneous", "induced"]] @ fit.coef)
    close(
        fit.predict(infert.assign(stratum=infert.stratum + 500)),
        odds / odds.groupby(infert.stratum).transform("sum"),
    )
    close(fit.predict(type="link").groupby(infert.stratum).sum(), 0)
    close(fit.residuals("response"), infert.case - fit.predict())


def test_separation_within_strata(infert):
    infert["marker"] = (infert.case == 1) & (infert.stratum <= 5)
    fit = separated(statlr.clogit, FORMULA + " + marker", infert, strata="stratum")
    close(
        fit.coef,
        [*statlr.clogit(FORMULA, infert[infert.stratum > 5], strata="stratum").coef, np.inf],
    )
    assert 0 < fit.confint().conf_low.iloc[2] < np.inf
    assert (fit.predict()[infert.marker] == 1).all()


@pytest.mark.parametrize("keyword", ["cluster", "prob_weights"])
def test_a_stratum_has_one_cluster_and_one_weight(infert, keyword):
    with pytest.raises(statlr.DataError, match="varies within the stratum"):
        statlr.clogit(
            FORMULA, infert.assign(varying=range(1, 249)), strata="stratum", **{keyword: "varying"}
        )


def test_a_stratum_past_the_limit_is_refused():
    table = {"y": [1, 0, 1, 0], "x": [1, 1, 0, 0], "n": 10**9, "s": 0}
    with pytest.raises(statlr.DataError, match="at most 25,000,000"):
        statlr.clogit("y ~ x", table, strata="s", freq_weights="n")


def test_many_strata_numbered_with_gaps_fit_as_their_names_do():
    data = statlr.datasets.simulate(15_000).assign(set=np.arange(15_000) // 5 * 2 - 7)
    numbered, named = (
        statlr.clogit("y ~ x1 + x2", frame, strata="set")
        for frame in (data, data.astype({"set": str}))
    )
    same_fit(numbered, named)
    close(numbered.predict(data), named.predict(data))
