"""The test of dispersion, the checks that cannot fail, and leaving out single rows."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats
from scipy.special import expit

import statlr
from statlr.diagnostics.deletion import largest_shifts
from tests.support import close, every_unconditional_model, from_r, repeated


def dispersion(fit):
    return fit.goodness_of_fit("dispersion").loc["dispersion"]


@pytest.mark.parametrize("link", ["logit", "probit"])
def test_with_large_counts_the_test_of_dispersion_is_pearsons(link):
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, 25)
    events = rng.binomial(60, expit(x + rng.normal(0, 0.2, 25)))
    family = sm.families.Binomial(getattr(sm.families.links, link.title())())
    expected = sm.GLM(np.c_[events, 60 - events], sm.add_constant(x), family).fit(tol=1e-13)
    fit = statlr.logit("events ~ x", {"events": events, "x": x, "n": 60}, trials="n", link=link)
    pearson = expected.pearson_chi2
    close(dispersion(fit), [23, pearson, stats.chi2.sf(pearson, 23)], 1e-6)


@pytest.mark.parametrize(("trials", "intercept", "slope"), [(2, 0, 1), (30, -5, 2)])
def test_with_sparse_counts_it_keeps_its_level_and_has_power(trials, intercept, slope):
    rng = np.random.default_rng(0)

    def p_value(spread):
        x, noise = rng.normal(size=(2, 150))
        events = rng.binomial(trials, expit(intercept + slope * x + spread * noise))
        fit = statlr.logit("events ~ x", {"events": events, "x": x, "n": trials}, trials="n")
        return dispersion(fit).p_value

    assert 0.015 <= np.mean([p_value(0) < 0.05 for _ in range(200)]) <= 0.085
    assert p_value(2.5) < 0.001


@pytest.mark.parametrize("counts", ["pairs", "litters", "rare", "mixed"])
def test_with_sparse_counts_it_follows_enumeration_and_simulation(counts):
    expected = from_r("dispersion")[counts]
    found = dispersion(statlr.logit("events ~ x", expected["rows"], trials="n"))
    close(found, expected["test"], 1e-5)
    assert -0.004 < found.p_value - expected["simulated"] < 0.012


def test_each_freed_slope_counts_as_a_parameter(study):
    fit = statlr.ologit("o ~ x + h", study, nonproportional=["h"])
    events, cuts = len(study) - study.o.value_counts().max(), study.o.nunique() - 1
    close(fit.goodness_of_fit("events_per_parameter").statistic, [events / (1 + cuts)])


def test_dispersion_is_the_same_however_the_rows_are_held(study, tmp_path):
    fit = statlr.logit("s ~ x + g", study, trials="n", freq_weights="f")
    expected = dispersion(statlr.logit("s ~ x + g", repeated(study, "f"), trials="n"))
    close(dispersion(fit), expected, 1e-6)
    parts = fit.update(data=dd.from_pandas(study, npartitions=3)).goodness_of_fit()
    close(parts.loc["dispersion"], expected, 1e-6)
    assert "Dask" in parts.attrs["omitted"]["link"]
    close(dispersion(statlr.load(fit.save(tmp_path / "model.json"))), expected, 1e-6)


@pytest.mark.parametrize(
    ("keywords", "test", "reason"),
    [
        ({"cluster": "site"}, "dispersion", "independent, unweighted"),
        ({"prob_weights": "w"}, "hosmer_lemeshow", "independent, unweighted"),
        ({"vcov": "HC0"}, "hosmer_lemeshow", "binomial variance"),
        ({"vcov": "quasi"}, "le_cessie", "binomial variance"),
        ({"penalty": statlr.Ridge(0.1)}, "dispersion", "unshrunk"),
    ],
)
def test_a_check_whose_assumptions_the_fit_denies_is_left_out(study, keywords, test, reason):
    table = statlr.logit("s ~ x + g", study, trials="n", **keywords).goodness_of_fit()
    assert test not in table.index
    assert reason in table.attrs["omitted"][test]


@pytest.mark.parametrize("keywords", [{}, {"link": "cloglog"}, {"penalty": "firth"}])
def test_a_saturated_model_passes_no_check(study, keywords):
    cells = study.groupby(["g", "h"], as_index=False)[["s", "n"]].sum()
    table = statlr.logit("s ~ g * h", cells, trials="n", **keywords).goodness_of_fit()
    assert list(table.index) == ["events_per_parameter"]
    for test in ("dispersion", "hosmer_lemeshow", "link"):
        assert "nothing to test" in table.attrs["omitted"][test]


def test_only_an_ordinal_model_of_one_factor_can_misfit_it(study):
    study["k"] = pd.Categorical(study.index % 5)
    assert (
        "nothing to test"
        in statlr.mnlogit("m ~ k", study).goodness_of_fit().attrs["omitted"]["hosmer_lemeshow"]
    )
    assert statlr.ologit("o ~ k", study).goodness_of_fit().statistic["hosmer_lemeshow"] > 1


def test_on_four_patterns_hosmer_lemeshow_is_pearsons_test_on_one_df(births):
    cells = births.groupby(["smoke", "ui"], as_index=False).low.agg(["sum", "size"])
    counts, x = np.c_[cells["sum"], cells["size"] - cells["sum"]], cells[["smoke", "ui"]]
    expected = sm.GLM(counts, sm.add_constant(x), sm.families.Binomial()).fit().pearson_chi2
    fit = statlr.logit("low ~ smoke + ui", births)
    close(fit.goodness_of_fit("hosmer_lemeshow", groups=100).iloc[0, :2], [1, expected], 1e-6)


def test_the_link_test_counts_sampled_clusters_that_were_emptied(study):
    study["w"] *= study.site > 8
    fit = statlr.logit("y ~ x + z + g", study, prob_weights="w", cluster="site")
    study["hat"] = fit.predict(study, type="link")
    expected = fit.update("y ~ hat + I(hat^2)", study).anova(type=3).iloc[-1]
    close(fit.goodness_of_fit("link").iloc[0], expected, 1e-6)


@every_unconditional_model
def test_the_largest_shifts_are_those_of_leaving_out_each_row(study, model, outcome):
    data = study[:45]
    fit = model(f"{outcome} ~ x + z", data)
    moved = [fit.update(data=data.drop(row)).coef - fit.coef for row in data.index]
    close(largest_shifts(fit._analysis), np.abs(moved).max(axis=0) / fit.se, 1e-4)


def test_a_row_of_slight_influence_can_still_hold_a_slope_finite():
    x = np.r_[np.zeros(100), -np.ones(20), np.ones(20), 1e-3]
    data = pd.DataFrame(
        {"x": x, "y": np.r_[np.arange(100) % 2, np.zeros(20), np.ones(20), 0], "f": 1}
    )
    fit = statlr.logit("y ~ x", data, freq_weights="f")
    assert fit.influence().dfbetas_x.abs().max() < 0.1
    assert largest_shifts(fit._analysis)[1] == np.inf
    assert largest_shifts(fit.update(data=data.assign(f=2))._analysis)[1] < 0.1


def test_a_row_that_alone_has_an_outcome_is_given_as_the_cause(study):
    study.loc[0, "o"] = 9
    with pytest.raises(statlr.StatlrError, match=r"One row is so .* lack one of the ordered"):
        largest_shifts(statlr.ologit("o ~ x", study)._analysis)
