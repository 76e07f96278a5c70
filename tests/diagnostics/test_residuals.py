import tracemalloc

import numpy as np
import pytest
from scipy import stats

import statlr
from tests.support import BIRTH_FORMULA, close, every_unconditional_model, from_r, repeated

R = from_r("inference")


@pytest.mark.parametrize("name", ["birthwt", "counts", "quasi"])
def test_residuals_and_influence_agree_with_r(study, birth_fit, name):
    vcov = "quasi" if name == "quasi" else None
    fit = (
        birth_fit if name == "birthwt" else statlr.logit("s ~ x + g", study, trials="n", vcov=vcov)
    )
    expected = dict(R["quasi"]["diagnostics"] if vcov else R["diagnostics"][name])
    influence = fit.influence()[:25]
    close(influence.iloc[:, 3], expected.pop("dfbetas"), 1e-6)
    for kind, values in expected.items():
        close(influence[kind] if kind in influence else fit.residuals(kind)[:25], values, 1e-6)


def test_multinomial_diagnostics_agree_with_vgam_and_reduce_to_binary(study, births, birth_fit):
    fit = statlr.mnlogit("m ~ x + z + g", study)
    close(fit.influence().leverage[:25], R["multinomial"]["leverage"], 1e-6)
    close((fit.residuals("deviance") ** 2).sum(), fit.deviance)
    close(fit.goodness_of_fit("link").statistic, R["multinomial"]["link"], 1e-6)
    two = statlr.mnlogit(BIRTH_FORMULA, births)
    close(two.influence(), birth_fit.influence(), 1e-7)
    close(two.residuals("standardised")[1], birth_fit.residuals("standardized_pearson"))
    close(two.goodness_of_fit(), birth_fit.goodness_of_fit().drop("le_cessie"), 1e-6)


def test_multinomial_cooks_distance_approximates_deleting_the_row(study):
    fit = statlr.mnlogit("m ~ x + z", study)
    distance = fit.influence().cooks_distance
    shift = fit.coef - fit.update(data=study.drop(distance.idxmax())).coef
    close(distance.max(), shift @ np.linalg.solve(fit.vcov, shift) / 6, 0.1)


@pytest.mark.parametrize("trials", [1, 8])
def test_quantile_residuals_are_normal_under_the_true_model(trials):
    rng = np.random.default_rng(0)
    x = rng.normal(size=3000)
    fit = statlr.logit(
        "s ~ x", {"x": x, "s": rng.binomial(trials, stats.logistic.cdf(x)), "n": trials}, trials="n"
    )
    assert stats.kstest(fit.residuals("quantile"), "norm").pvalue > 0.01
    assert fit.residuals("quantile", seed=3).equals(fit.residuals("quantile", seed=3))


def test_vif_and_model_checks_agree_with_r(birth_fit):
    close(birth_fit.vif(), R["vif"], 1e-6)
    table = birth_fit.goodness_of_fit()
    close(table.statistic[list(R["checks"])], list(R["checks"].values()), 1e-6)
    assert list(table.df[["hosmer_lemeshow", "link", "linearity: age"]]) == [8, 1, 2]
    assert table.statistic["events_per_parameter"] == 59 / 7


@every_unconditional_model
def test_weights_equal_repeated_rows(study, model, outcome):
    fit = model(f"{outcome} ~ x + g", study, freq_weights="f")
    expected = model(f"{outcome} ~ x + g", repeated(study, "f"))
    close(fit.influence().loc[study.index.repeat(study.f)], expected.influence(), 1e-6)
    close(fit.goodness_of_fit(), expected.goodness_of_fit(), 1e-6)


def test_a_curve_is_detected(study):
    fit = statlr.logit("I(abs(x - 50) + 8 * w > 26) ~ x + z", study)
    assert list(fit.goodness_of_fit("linearity").p_value < 1e-4) == [True, False]


def test_what_has_no_meaning_says_so(study):
    fit = statlr.mnlogit("m ~ x", study)
    assert "binary outcome" in fit.goodness_of_fit().attrs["omitted"]["le_cessie"]
    with pytest.raises(statlr.StatlrError, match="binary outcome"):
        fit.goodness_of_fit("le_cessie")
    with pytest.raises(statlr.StatlrError, match="no order"):
        fit.residuals("quantile")


def test_augment_keeps_labels_and_the_callers_columns(study):
    study = study.rename(index="r{}".format, columns={"x": "leverage"})
    study.loc["r3", "z"] = np.nan
    fit = statlr.logit("y ~ leverage + z", study)
    table = fit.augment()
    assert table.leverage.equals(study.leverage.drop("r3"))
    close(table[".leverage"].sum(), 3)
    close(table.fitted, fit.predict().dropna())


def test_memory_grows_with_the_rows_not_their_square():
    fit = statlr.logit("y ~ x1 + x2", statlr.datasets.simulate(100_000))
    tracemalloc.start()
    fit.influence(), fit.goodness_of_fit(["hosmer_lemeshow", "le_cessie"])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6
