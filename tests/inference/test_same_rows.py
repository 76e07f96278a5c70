"""Fits are compared if they share their rows, and only then."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest

import statlr
from tests.support import close, every_model

REFUSAL = "different rows, outcomes or weights"


def parts(rows, count=3):
    return dd.from_pandas(rows, npartitions=count, sort=False)


@pytest.fixture
def gaps(study):
    """Two columns that are missing in different rows, so that either leaves the same outcomes."""
    rows = study.sort_values("y", ignore_index=True)
    rows.loc[3, "x"] = rows.loc[40, "z"] = np.nan
    return rows


DIFFERENT = {
    "one frame": lambda rows, name: rows,
    "repeated labels": lambda rows, name: rows.set_axis(np.zeros(300)),
    "renumbered": lambda rows, name: rows.dropna(subset=name).reset_index(drop=True),
    "own columns": lambda rows, name: rows[["y", name]],
    "polars": lambda rows, name: pl.from_pandas(rows.dropna(subset=name)),
    "dask": lambda rows, name: parts(rows).reset_index(drop=True),
}


@pytest.mark.parametrize("case", DIFFERENT)
def test_different_rows_with_the_same_outcomes_are_refused(gaps, case):
    fits = [statlr.logit(f"y ~ {name}", DIFFERENT[case](gaps, name)) for name in "xz"]
    with pytest.raises(statlr.StatlrError, match=REFUSAL):
        statlr.compare(*fits)
    if case != "dask":
        with pytest.raises(statlr.StatlrError, match=REFUSAL):
            statlr.compare_auc(*fits)


def test_two_visits_of_one_person_are_different_rows(study):
    rows = study.loc[[0, *range(300)]]
    rows.iloc[0, rows.columns.get_loc("x")] = rows.iloc[1, rows.columns.get_loc("z")] = np.nan
    with pytest.raises(statlr.StatlrError, match=REFUSAL):
        statlr.compare(statlr.logit("y ~ x", rows), statlr.logit("y ~ z", rows))


def test_new_rows_are_paired_by_place_not_by_label(study, gaps):
    fits = [statlr.logit(f"y ~ {name}", study) for name in "xz"]
    with pytest.raises(statlr.StatlrError, match="different rows of these data"):
        statlr.compare_auc(*fits, gaps.set_axis(np.zeros(300)))


def test_two_samples_of_one_design_are_refused(study):
    one, other = (
        pd.concat([study[study.y == y][start : start + 40] for y in (0, 1)], ignore_index=True)
        for start in (0, 40)
    )
    for store in pd.DataFrame, parts:
        with pytest.raises(statlr.StatlrError, match=REFUSAL):
            statlr.compare(
                statlr.logit("y ~ x", store(one)), statlr.logit("y ~ x + z", store(other))
            )


@pytest.mark.parametrize(
    ("formula", "keywords"),
    [("moved ~ x", {"prob_weights": "w"}), ("y ~ x", {"prob_weights": "v"}), ("y ~ x", {})],
)
def test_other_outcomes_or_weights_with_the_same_totals_are_refused(study, formula, keywords):
    study["moved"] = np.roll(study.y, 1)
    study["v"] = study.groupby("y").w.transform(lambda weights: np.roll(weights, 1))
    fit = statlr.logit("y ~ x + z", study, prob_weights="w")
    with pytest.raises(statlr.StatlrError, match=REFUSAL):
        statlr.compare(statlr.logit(formula, study, **keywords), fit)


SAME = {
    "shuffled": lambda rows: rows.sample(frac=1, random_state=1),
    "shuffled and renumbered": lambda rows: rows.sample(frac=1, random_state=1, ignore_index=True),
    "few columns": lambda rows: rows[["y", "m", "o", "x", "g", "wave"]],
    "other types": lambda rows: rows.astype({"g": "category", "y": float, "wave": float}),
    "polars": pl.from_pandas,
    "rescaled": lambda rows: rows.assign(x=rows.x / 10, g=rows.g.str.upper()),
    "reversed": lambda rows: rows.assign(x=-rows.x, notes=[[]] * 300),
}


@every_model
@pytest.mark.parametrize("case", SAME)
def test_the_same_rows_are_compared_however_they_are_held(study, model, outcome, case):
    larger = model(f"{outcome} ~ x + g + z", study)
    smaller, expected = (model(f"{outcome} ~ x + g", rows) for rows in (SAME[case](study), study))
    close(statlr.compare(smaller, larger), statlr.compare(expected, larger), 1e-6)
    if not hasattr(model, "keywords"):  # A conditional fit has no AUC.
        close(statlr.compare_auc(smaller, larger), statlr.compare_auc(expected, larger), 1e-6)


def test_partitions_and_the_scale_of_weights_do_not_matter(study):
    def fit(formula, rows):
        return statlr.logit(formula, rows, prob_weights="w")

    expected = statlr.compare(fit("y ~ x", study), fit("y ~ x + z", study))
    larger = fit("y ~ x + z", parts(study))
    for rows in study, parts(study.assign(w=study.w * 777), 2):
        close(statlr.compare(fit("y ~ x", rows), larger), expected, 1e-6)


def test_a_column_that_was_edited_is_not_nested(study):
    for store in pd.DataFrame, parts:
        smaller = statlr.logit("y ~ x", store(study.assign(x=np.log(study.x))))
        assert not statlr.compare(smaller, statlr.logit("y ~ x + z", store(study))).nested.any()


def test_a_test_never_forgets_the_clusters_of_one_fit(study):
    smaller = statlr.logit("y ~ x", study, cluster="site")
    for cluster in None, "wave":
        with pytest.raises(statlr.StatlrError, match="the same cluster="):
            statlr.compare(smaller, statlr.logit("y ~ x + z", study, cluster=cluster))


@pytest.mark.parametrize(
    ("formula", "keywords"),
    [
        ("y ~ x + gap", {}),
        ("y ~ x", {"prob_weights": "some"}),
        ("y ~ x", {"freq_weights": "some"}),
        ("I(s * some) ~ x", {"trials": "tried"}),
        ("cbind(s * some, tried - s * some) ~ x", {}),
    ],
)
def test_a_refit_on_partitions_keeps_its_rows(study, formula, keywords):
    study["some"] = 1 * (study.site > 10)
    study = study.assign(gap=study.z.where(study.some > 0), tried=study.n * study.some)
    expected = statlr.logit("y ~ z", study[study.some > 0])
    fit = statlr.logit(formula, parts(study), **keywords)
    refit = fit.update("y ~ x", **dict.fromkeys(keywords)).update(". ~ z")
    close(statlr.compare(refit, expected).loglik, [expected.loglik] * 2)
    assert refit.predict().compute().notna().equals(study.some > 0)
