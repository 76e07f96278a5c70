"""Measures of prediction on rows that are weighted, clustered or counted."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import statlr
from statlr.diagnostics.binned_residuals import binned_residuals
from tests.support import close, every_unconditional_model, from_r, repeated

R, FORMULA = from_r("sampling"), "y ~ x + z + g"
SAMPLINGS = [
    {"cluster": "site"},
    {"prob_weights": "w"},
    {"prob_weights": "w", "cluster": "site"},
    {"cluster": ["site", "wave"]},
]


def summary(result, outcome=None):
    curve = result.calibration_curve(outcome, groups=4).to_numpy().ravel()
    return [*result.auc_interval, result.calibration_slope, result.calibration_in_the_large, *curve]


def bands(fit):
    return binned_residuals(fit._analysis, 1, 6)


def test_clustered_aucs_agree_with_obuchowski(study):
    fit = statlr.logit(FORMULA, study, cluster="site")
    close(fit.evaluate().auc_std_error, R["auc"]["clustered"], 1e-7)
    assert "Intervals allow for clustering by site" in str(fit.evaluate())
    plain = statlr.logit("y ~ x", study)
    for fits in (fit, fit.update(". ~ x")), (fit, plain), (plain, fit):
        for rows in None, study:
            close(statlr.compare_auc(*fits, rows).std_error.item(), R["auc"]["paired"], 1e-7)
    unclustered = statlr.compare_auc(fit.update(cluster=None), plain, study, cluster="site")
    close(unclustered.std_error.item(), R["auc"]["paired"], 1e-7)


@pytest.mark.parametrize("vcov", ["quasi", "HC1", statlr.Bootstrap(5)])
def test_trials_that_may_depend_on_each_other_stay_together(study, vcov):
    fit = statlr.logit("s ~ x + z + g", study, trials="n", vcov=vcov)
    close(fit.evaluate().auc_std_error, R["auc"]["trials"], 1e-7)
    close(fit.evaluate(study).auc_std_error, R["auc"]["trials"], 1e-7)


def test_dispersion_widens_the_bands(study):
    plain = statlr.logit("s ~ x + z + g", study, trials="n")
    quasi = plain.update(vcov="quasi")
    close(bands(quasi).band / bands(plain).band, quasi.se["x"] / plain.se["x"])


def test_sampled_aucs_and_shares_agree_with_survey(study):
    fit, expected = statlr.logit(FORMULA, study, prob_weights="w"), R["auc"]
    close(fit.evaluate().auc, expected["weighted"])
    # DeLong's n / (n - 1) is by outcome, and survey's is over all rows.
    close(fit.evaluate().auc_std_error, expected["sampled_rows"], 3e-3)
    sites = fit.update(cluster="site")
    close(sites.evaluate().auc_std_error, expected["sampled_sites"], 1e-7)
    close(sites.evaluate().auc_std_error, expected["jackknife"], 0.03)
    close(fit.evaluate(study, cluster=["site", "wave"]).auc_std_error, expected["two_way"], 1e-7)
    domain = study.assign(w=study.w * (study.site > 20))
    close(sites.evaluate(domain).auc_std_error, expected["emptied"], 1e-7)
    close(sites.evaluate().calibration_curve(groups=1).iloc[0, -2:], R["wilson"], 1e-7)


def test_copies_within_a_cluster_add_nothing(study):
    copies = pd.concat([study.assign(row=study.index)] * 5)
    fit, single = statlr.logit(FORMULA, copies, cluster="row"), statlr.logit(FORMULA, study)
    close(fit.evaluate().auc_std_error, single.evaluate().auc_std_error)
    close(*(fitted.evaluate().calibration_curve().drop(columns="n") for fitted in (fit, single)))
    close(bands(fit), bands(single))


@pytest.mark.parametrize("scale", [1e-9, 100, 1e9])
def test_the_scale_of_sampling_weights_changes_nothing(study, scale):
    fit, new = statlr.logit(FORMULA, study[:150], prob_weights="w"), study[150:]
    scaled = new.assign(w=(100 * new.w).round() * scale, v=(100 * new.w).round() * scale)
    for keywords in {}, {"weights": "w"}, {"weights": "v"}, {"prob_weights": "v"}:
        result = fit.evaluate(scaled, **keywords)
        close(summary(result), summary(fit.evaluate(new)), 1e-7)
        close(np.trace(result.confusion) / result.confusion.sum().sum(), result.accuracy)
        assert result.n == 150
    equal = fit.evaluate(new.assign(w=0.37 * scale))
    close(summary(equal), summary(fit.evaluate(new, weights=False)), 1e-7)


def test_what_is_unknown_about_new_rows_leaves_no_interval(study):
    plain, clustered = (statlr.logit(FORMULA, study, cluster=column) for column in (None, "site"))
    anonymous = study.drop(columns="site")
    for result, advice in [
        (plain.evaluate(study, weights="f"), "freq_weights="),
        (clustered.evaluate(anonymous), "cluster=False"),
    ]:
        assert np.isnan(result.auc_interval).all()
        assert result.calibration_curve().conf_low.isna().all()
        assert "(no interval)" in str(result)
        assert advice in str(result)
    clustered.plot.calibration(anonymous)
    close(summary(clustered.evaluate(anonymous, cluster=False)), summary(plain.evaluate()))
    close(
        *map(
            summary, (plain.evaluate(study, freq_weights="f"), plain.evaluate(repeated(study, "f")))
        )
    )
    with pytest.raises(statlr.DataError, match="lack the fit's clusters"):
        statlr.compare_auc(clustered, plain, anonymous)
    with pytest.raises(statlr.StatlrError, match="different clusters"):
        statlr.compare_auc(clustered, plain.update(cluster="wave"))
    with pytest.raises(statlr.StatlrError, match="weight these rows differently"):
        statlr.compare_auc(plain, plain.update(prob_weights="w"), study)


def test_bars_cover_under_uneven_weights_and_are_narrow_for_sampled_controls():
    rng = np.random.default_rng(0)
    rows = statlr.datasets.simulate(40_000).assign(w=rng.lognormal(0, 1, 40_000))
    fit = statlr.logit("y ~ x1 + x2", rows, prob_weights="w")
    curve = fit.evaluate().calibration_curve(groups=800)
    assert 0.92 < curve.predicted.between(curve.conf_low, curve.conf_high).mean() < 0.98
    curve = fit.evaluate(rows.assign(w=100.0 ** (1 - rows.y))).calibration_curve(groups=1).iloc[0]
    error = curve.observed * (1 - curve.observed) * np.sqrt((1 / rows.y.value_counts()).sum())
    close(curve.conf_high - curve.conf_low, 2 * 1.96 * error, 0.01)


def test_columns_of_new_rows_are_given_by_name(study):
    fit = statlr.logit(FORMULA, study)
    for keyword in "weights", "prob_weights", "cluster":
        with pytest.raises(statlr.StatlrError, match="takes the name of a column"):
            fit.evaluate(study, **{keyword: study.f})
        with pytest.raises(statlr.StatlrError, match="pass them as newdata"):
            fit.evaluate(**{keyword: study.f})


def test_events_in_one_unit_give_no_interval(study):
    fit = statlr.logit(FORMULA, study, cluster="site")
    assert np.isnan(fit.evaluate(study.assign(y=study.y * (study.site == 3))).auc_std_error)
    assert np.isnan(
        fit.evaluate(study.assign(y=1 * (study.index == 3)), cluster=False).auc_std_error
    )


@pytest.mark.parametrize("keywords", SAMPLINGS)
def test_frequencies_equal_repeated_rows(study, keywords):
    for formula, trials in (FORMULA, None), ("s ~ x + z + g", "n"):
        fit = statlr.logit(formula, study, trials=trials, freq_weights="f", **keywords)
        expected = fit.update(data=repeated(study, "f"), freq_weights=None)
        close(summary(fit.evaluate()), summary(expected.evaluate()), 1e-7)
        close(bands(fit), bands(expected), 1e-7)


@every_unconditional_model
def test_partitions_and_stored_models_give_the_same_intervals(study, model, outcome, tmp_path):
    fit = model(f"{outcome} ~ x + z + g", study, prob_weights="w", cluster="site")
    expected = summary(fit.evaluate(), last := fit.outcomes[-1])
    stored = statlr.load(fit.save(tmp_path / "model.json"))
    close(summary(stored.evaluate(study), last), expected)
    close(summary(fit.evaluate(dd.from_pandas(study, npartitions=3)), last), expected, 2e-3)


def test_intervals_cover_under_clusters_and_informative_weights():
    rng = np.random.default_rng(0)

    def drawn(clusters):
        site = np.repeat(np.arange(clusters), 30)
        x = rng.normal(size=clusters)[site] + rng.normal(size=len(site)) / 2
        y = rng.binomial(1, expit(x + rng.normal(size=clusters)[site] - 1))
        rows = pd.DataFrame({"site": site, "x": x, "y": y, "w": np.where(y, 1, 3)})
        return rows[rng.random(len(site)) * rows.w < 1]

    fit = statlr.logit("y ~ x", drawn(5000), prob_weights="w", cluster="site")
    truth = fit.evaluate()
    share = truth.calibration_curve(groups=1).observed.item()
    results = [fit.evaluate(drawn(60)) for _ in range(150)]
    areas = np.array([result.auc_interval for result in results])
    shares = np.array([result.calibration_curve(groups=1).iloc[0, -2:] for result in results])
    for limits, value in (areas, truth.auc), (shares, share):
        assert 0.89 < np.mean((limits[:, 0] < value) & (value < limits[:, 1])) < 0.995


@pytest.mark.parametrize("keywords", [{}, {"groups": "site"}])
def test_a_frequency_table_validates_as_its_rows(study, keywords):
    fit = statlr.logit("y ~ x", study, freq_weights="f")
    expected = statlr.logit("y ~ x", repeated(study, "f"))
    close(
        *(
            fitted.learning_curve([0.3, 1], folds=3, **keywords).reset_index()
            for fitted in (fit, expected)
        ),
        1e-6,
    )
    close(
        *(fitted.validate(folds=3, **keywords or {"time": "year"}) for fitted in (fit, expected)),
        1e-6,
    )


def test_independent_trials_validate_as_single_rows():
    counts = pd.DataFrame({"x": range(4), "z": [0, 1, 1, 0], "s": [20, 45, 50, 80], "n": 100})
    single = repeated(counts, "n")
    single["y"] = single.groupby("x").cumcount() >= single.n - single.s
    fit, expected = statlr.logit("s ~ x + z", counts, trials="n"), statlr.logit("y ~ x + z", single)
    for change in (lambda fitted: fitted), statlr.step:
        close(change(fit).validate(folds=5), change(expected).validate(folds=5), 1e-6, 1e-7)
    assert abs(fit.validate(replicates=30).optimism["auc"]) < 0.02


def test_shares_are_not_events(study):
    fit = statlr.logit("I(s / n) ~ x", study, fractional=True)
    for call in fit.evaluate, fit.validate, fit.learning_curve, fit.plot.roc:
        with pytest.raises(statlr.StatlrError, match="a share is not one"):
            call()
    with pytest.raises(statlr.StatlrError, match="no class"):
        fit.predict(type="class")
    spread = (study.s / study.n).std() / np.sqrt(300 / 6)
    close(bands(fit).band, 2 * spread, 0.35)


def test_folds_for_a_penalty_keep_each_row_with_its_own_weight():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.integers(0, 2, (3000, 4)), columns=["a", "b", "c", "y"])
    rows["w"] = rng.lognormal(0, 2, 3000)
    # Halves are never merged into patterns, and standardise to the same columns.
    paths = [
        statlr.logit(
            "y ~ a + b + c", frame, prob_weights="w", penalty=statlr.Ridge()
        ).penalty_path()
        for frame in (rows, rows.assign(a=rows.a + 0.5))
    ]
    close(*(path.filter(like="loss") for path in paths), 1e-4)
