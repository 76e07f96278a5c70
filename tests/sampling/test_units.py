"""Variances over the units that were sampled."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import statlr
from statlr import Bootstrap
from tests.support import close, every_model, from_r, repeated

R = from_r("sampling")


def emptied(study, how):
    lost = study.site <= 20
    column = {"zero": "w", "predictor": "x", "outcome": "y"}[how]
    return study.assign(**{column: study[column].mask(lost, 0 if how == "zero" else np.nan)})


@pytest.mark.parametrize("how", ["zero", "predictor", "outcome"])
@pytest.mark.parametrize("cluster", [None, "site"])
def test_emptied_units_stay_in_the_variance_as_in_svyglm(study, how, cluster):
    rows, expected = emptied(study, how), R["emptied"][how][cluster or "rows"]
    for data in rows, dd.from_pandas(rows.sort_values("site", ignore_index=True), npartitions=3):
        fit = statlr.logit("y ~ x + h", data, prob_weights="w", cluster=cluster)
        close(fit.se, expected["se"], 1e-6)
        close(fit.tidy().p_value, expected["p"], 1e-5)


@every_model
def test_a_refit_keeps_the_units_of_the_whole_sample(study, model, outcome):
    study["w"] = 1 + study.wave % 3
    study["gap"] = study.z.mask(study.wave < 5)
    keywords = {"prob_weights": "w", "cluster": "wave"}
    smaller = model(f"{outcome} ~ x + gap", study, **keywords).update(". ~ x")
    alone = model(f"{outcome} ~ x", study[study.wave >= 5], **keywords)
    close(smaller.vcov, alone.vcov * (12 / 11) / (8 / 7), 1e-6)


@pytest.mark.parametrize("cluster", [None, "site", ["site", "wave"]])
def test_a_row_that_is_repeated_no_times_was_not_sampled(study, cluster):
    rows = emptied(study, "zero").assign(f=study.f * (study.site > 5))
    keywords = {"prob_weights": "w", "cluster": cluster}
    close(
        statlr.logit("y ~ x", rows, freq_weights="f", **keywords).tidy(),
        statlr.logit("y ~ x", repeated(rows, "f"), **keywords).tidy(),
        1e-7,
    )


@pytest.mark.parametrize("keywords", [{}, {"cluster": "site"}, {"freq_weights": "f"}])
def test_the_bootstrap_draws_emptied_units_too(study, keywords, monkeypatch):
    drawn, original = [], statlr.sampling.bootstrap.resample
    monkeypatch.setattr(
        "statlr.sampling.bootstrap.resample",
        lambda *arguments: drawn.append(original(*arguments)) or drawn[-1],
    )
    linearised = statlr.logit("y ~ x", emptied(study, "zero"), prob_weights="w", **keywords)
    fit, kept = linearised.update(vcov=Bootstrap(400)), study[study.site > 20]
    close(fit.se, R["resampled"] if "cluster" in keywords else linearised.se, 0.25)
    close(
        *(fitted.tidy().eval("(conf_high - estimate) / std_error") for fitted in (fit, linearised))
    )
    # A third of the units hold a row, so the number of those drawn is binomial.
    each = kept.f if "freq_weights" in keywords else np.ones(len(kept))
    sizes = np.array(drawn) @ (each * ~kept.site.duplicated() if "cluster" in keywords else each)
    close(sizes.var(), sizes.mean() * 2 / 3, 0.3)


@pytest.mark.parametrize(
    "keywords", [{"cluster": "site"}, {"cluster": "site", "prob_weights": "w"}]
)
def test_what_rests_on_one_cluster_has_no_standard_error(study, keywords):
    study["arm"] = np.where(study.site == 3, "a", np.where(study.site == 7, "b", "c"))
    fit = statlr.logit("y ~ arm", study, **keywords)
    assert fit.se.isna().tolist() == [True, True, False]
    assert any("'arm[T.b]': the robust variance is zero" in note for note in fit.notes)
    assert fit.margins("arm").std_error.isna().tolist() == [True, True, False]
    assert fit.predict_interval().conf_low.isna().equals(study.arm != "c")
    assert np.isnan(fit.anova().p_value["arm"])
    with pytest.raises(statlr.StatlrError, match="more than the clusters can test"):
        fit.test("arm[T.b] = 0")
    with pytest.raises(statlr.StatlrError, match=r"there is none for 'arm\[T.b\]'"):
        fit.vif()


def test_a_negative_two_way_variance_is_not_taken_for_zero(study):
    study["a"], study["b"] = study.site % 3, study.wave % 4
    fit = statlr.logit("y ~ x + z + h", study, cluster=["a", "b"])
    design = np.c_[np.ones(300), study[["x", "z", "h"]]]
    negative = np.einsum("ni,ij,nj->n", design, fit.vcov, design) < 0
    assert negative.any()
    assert fit.predict_interval().std_error.isna().tolist() == negative.tolist()
    x, z, h = design[negative][0, 1:]
    assert fit.margins(at={"x": x, "z": z, "h": h}).std_error.isna().all()


def test_few_clusters_test_few_constraints(study):
    study["a"] = study.site % 3
    fit = statlr.logit("y ~ x + z + h", study, cluster="a", vcov=Bootstrap(40))
    assert np.isnan(fit.glance().p_value.item())
    assert any("only 3 clusters" in note for note in fit.notes)
    for fitted in fit, fit.update(vcov=None):
        with pytest.raises(statlr.StatlrError, match="too few clusters"):
            fitted.vif()


def test_rows_of_counts_that_are_fitted_exactly_cannot_be_resampled():
    counts = pd.DataFrame({"x": [0, 1], "s": [3, 9], "n": 20})
    with pytest.raises(statlr.DataError, match="more rows than coefficients"):
        statlr.logit("s ~ x", counts, trials="n").confint(method="bootstrap")


def test_proportions_are_recognised_in_partitions_that_hold_only_ends(study):
    rows = study.assign(p=np.where(study.index < 150, 1, study.s / study.n))
    fit = statlr.logit("p ~ x", dd.from_pandas(rows, npartitions=2), trials="n")
    expected = statlr.logit("p ~ x", rows, trials="n")
    close(fit.glance().iloc[0, :12], expected.glance().iloc[0, :12], 1e-7)
