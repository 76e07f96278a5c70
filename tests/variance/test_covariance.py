import numpy as np
import pandas as pd
import pytest

import statlr
from statlr import Bootstrap
from tests.support import (
    BIRTH_FORMULA,
    close,
    every_unconditional_model,
    from_r,
    repeated,
    same_fit,
)

R = from_r("inference")


@pytest.mark.parametrize("kind", ["HC0", "HC1", "HC2", "HC3"])
def test_robust_errors_agree_with_sandwich(births, study, kind):
    fit = statlr.logit(BIRTH_FORMULA, births, vcov=kind)
    close(fit.se, R["robust"]["birthwt"][kind], 1e-6)
    close(statlr.mnlogit(BIRTH_FORMULA, births, vcov=kind).se, fit.se)
    close(
        statlr.logit("s ~ x + g", study, trials="n", vcov=kind).se,
        R["robust"]["counts"][kind],
        1e-6,
    )
    assert kind in str(fit.summary())


@pytest.mark.parametrize("batched", [False, True])
def test_clustered_errors_agree_with_vcovcl(study, monkeypatch, batched):
    if batched:
        monkeypatch.setattr("statlr.estimators.scores._VALUES_AT_ONCE", 60)
    fit = statlr.logit("y ~ x * g + z + h", study, cluster="site")
    close(fit.se, R["cluster"]["one"], 1e-6)
    close(fit.anova().statistic, R["cluster"]["wald"], 1e-6)
    close(fit.update(vcov="HC1").se, R["cluster"]["one_hc1"], 1e-6)
    close(fit.update(cluster=["site", "wave"]).se, R["cluster"]["two"], 1e-6)
    assert "clustered by site (30)" in str(fit.summary())


def test_multinomial_sandwiches_agree_with_r(study):
    fit = statlr.mnlogit("m ~ x + z + g", study, vcov="HC0")
    close(fit.se, R["multinomial"]["hc0"], 1e-6)
    close(fit.update(cluster="site").se, R["multinomial"]["clustered"], 1e-6)


def test_multinomial_hc3_does_not_depend_on_the_reference(study):
    one, other = (
        statlr.mnlogit("m ~ x + g", study, vcov="HC3", reference=r) for r in ("bus", "car")
    )
    close(one.se["car"], other.se["bus"])


def test_quasi_binomial_counts_agree_with_r(study):
    fit = statlr.logit("cbind(s, n - s) ~ x + g", study, vcov="quasi")
    close(fit.tidy().iloc[:, :4], R["quasi"]["table"], 1e-6, absolute=0)
    assert np.isnan(fit.aic)
    assert "AIC and BIC are undefined" in fit.notes[0]
    assert "quasi-binomial, dispersion" in str(fit.summary())


def test_sampling_weights_agree_with_svyglm(study):
    fit = statlr.logit("y ~ x + g", study, prob_weights="w")
    close(fit.tidy().iloc[:, :4], R["survey"]["table"], 1e-6)
    close(fit.anova().loc["g"][1:], R["survey"]["g"], 1e-6)
    close(fit.update(cluster="site").se, R["survey"]["clustered"], 1e-6)
    same_fit(fit.update(data=study.assign(w=study.w * 1e6)), fit)


@every_unconditional_model
@pytest.mark.parametrize(
    "keywords",
    [
        {"vcov": "HC1"},
        {"vcov": "HC3"},
        {"vcov": "quasi"},
        {"cluster": "site"},
        {"prob_weights": "w"},
    ],
)
def test_frequency_weights_equal_repeated_rows(study, model, outcome, keywords):
    fit = model(f"{outcome} ~ x + g", study, freq_weights="f", **keywords)
    close(fit.tidy(), model(f"{outcome} ~ x + g", repeated(study, "f"), **keywords).tidy(), 1e-7)


def test_a_missing_cluster_drops_its_row(study):
    study.loc[:4, "site"] = np.nan
    same_fit(*(statlr.logit("y ~ x", rows, cluster="site") for rows in (study, study[5:])))


@every_unconditional_model
def test_the_bootstrap_is_seeded_and_near_the_sandwich(study, model, outcome):
    fit = model(f"{outcome} ~ x + h", study, vcov=Bootstrap(300, seed=1))
    close(fit.se, fit.update(vcov="HC0").se, 0.15)
    assert fit.se.equals(fit.update().se)
    assert not fit.se.equals(fit.update(vcov=Bootstrap(300, seed=2)).se)
    assert (
        (abs(fit.confint(method="bootstrap") - fit.confint()).div(fit.se, axis=0) < 0.6).all().all()
    )


def test_the_bootstrap_keeps_clusters_whole(study):
    study["row"] = range(300)
    alone = statlr.logit("y ~ x", study, vcov=Bootstrap(50))
    close(
        statlr.logit("y ~ x", pd.concat([study] * 4), cluster="row", vcov=Bootstrap(50)).se,
        alone.se,
    )


def test_separated_resamples_give_infinite_limits_not_a_finite_variance(births):
    births["rare"] = (np.arange(189) % 63 == 0) | (np.arange(189) == 188)
    with pytest.raises(statlr.StatlrError, match="resamples are separated"):
        statlr.logit("low ~ rare", births, vcov=Bootstrap(40))
    with pytest.warns(statlr.StatlrWarning, match="lack a level"):
        limits = statlr.logit("low ~ rare", births).confint(method=Bootstrap(200))
    assert limits.conf_low.iloc[1] == -np.inf


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"cluster": "site", "vcov": "model"}, "not available"),
        ({"cluster": "site", "vcov": "HC3"}, "not available"),
        ({"prob_weights": "w", "vcov": "quasi"}, "not available"),
        ({"cluster": "one"}, "at least two clusters"),
        ({"cluster": ["site", "wave"], "vcov": "bootstrap"}, "one cluster column"),
        ({"prob_weights": "negative"}, "must not be negative"),
    ],
)
def test_what_cannot_be_honoured_raises_at_once(study, keywords, message):
    with pytest.raises(statlr.StatlrError, match=message):
        statlr.logit("y ~ x", study.assign(one=1, negative=-1), **keywords)
