"""Predictions of a fit with random effects are measured and validated by whole groups."""

import numpy as np
import pandas as pd
import pytest

import statlr
from statlr.sampling.bootstrap import resample
from statlr.sampling.folds import random_folds
from tests.support import close, mixed_table, repeated

pytestmark = pytest.mark.xdist_group("whole groups")
# The inner grouping comes first, and only the data show that it is nested.
NESTED = "y ~ x + t + (1 | room) + (1 | a)"


@pytest.fixture(scope="module")
def pupils():
    return mixed_table("pupils").assign(room=lambda d: 3 * d.a + d.b)


@pytest.fixture(scope="module")
def nested(pupils):
    return statlr.logit(NESTED, pupils, quadrature=1)


@pytest.fixture(scope="module")
def crossed(pupils):
    return statlr.logit("y ~ x + (1 | a) + (1 | h)", pupils)


def test_folds_hold_out_whole_outer_groups_and_average_over_their_effects(nested, pupils):
    folds = random_folds(nested._analysis.sample.whole().rows, 3, 0, pupils.a.to_numpy() - 1)
    losses = []
    for held in (folds(fold) > 0 for fold in range(3)):
        risks = statlr.logit(NESTED, pupils[~held], quadrature=1).predict(
            pupils[held], random="average"
        )
        losses.append(((risks - pupils.y[held]) ** 2).mean())
    close(nested.validate(folds=3).loc["brier", "corrected"], np.mean(losses), 1e-6)
    curve = nested.learning_curve([0.01, 1], folds=3)
    assert np.isnan(curve["test_log_loss"].iloc[0])
    close(curve["test_log_loss"].iloc[1], nested.validate(folds=3).loc["log_loss", "corrected"])


@pytest.mark.parametrize(("name", "groups"), [("nested", None), ("crossed", "a")])
def test_the_bootstrap_draws_groups_whose_copies_are_distinct(request, pupils, name, groups):
    fit = request.getfixturevalue(name)
    drawn = resample(fit._analysis.sample.whole().rows, pupils.a.to_numpy() - 1, 20, 0, 0)
    rows = repeated(pupils.assign(drawn=drawn, row=pupils.index), "drawn")
    copy = 1000 * rows.groupby("row").cumcount()
    refit = statlr.logit(
        fit.formula, rows.assign(a=rows.a + copy, room=rows.room + copy), quadrature=1
    )
    table = fit.validate(replicates=1, groups=groups)
    close(table.loc["log_loss", "test"], refit.evaluate(pupils).log_loss, 1e-6)


def test_crossed_groupings_need_to_be_told_which_to_keep_whole(crossed):
    with pytest.raises(statlr.StatlrError, match="crossed.*groups="):
        crossed.validate()


def test_intervals_allow_for_groups_as_for_clusters(pupils, crossed):
    rooms = statlr.logit("y ~ x + (1 | a:b)", pupils, quadrature=1)
    nested = statlr.logit("y ~ x + (1 | room) + (1 | a)", pupils, quadrature=1)
    # With one predictor, every model ranks the rows alike.
    for fit, cluster in [(crossed, ["a", "h"]), (rooms, "room"), (nested, "a")]:
        wanted = statlr.logit("y ~ x", pupils, cluster=cluster).evaluate()
        for found in (fit.evaluate(), fit.evaluate(pupils)):
            close(found.auc_interval, wanted.auc_interval)
        if fit is not nested:
            close(*(e.calibration_curve()["conf_low"] for e in (found, wanted)))


def test_evaluate_says_which_predictions_it_measures(nested, pupils):
    for random in ("average", "fitted", "zero"):
        risks = nested.predict(pupils, random=random)
        close(nested.evaluate(pupils, random=random).brier, ((risks - pupils.y) ** 2).mean())
    assert "averaged over the random effects" in " ".join(str(nested.evaluate()).split())
    ungrouped = pupils[["y", "x", "t"]]
    assert np.isnan(nested.evaluate(ungrouped).auc_std_error)
    assert nested.evaluate(ungrouped, cluster=False).auc_std_error > 0


def test_compare_auc_allows_for_either_fits_groups(pupils):
    mixed, plain = (statlr.logit(formula, pupils) for formula in ("y ~ x + (1 | a)", "y ~ t"))
    wanted = statlr.compare_auc(plain, statlr.logit("y ~ x", pupils, cluster="a"))
    pd.testing.assert_frame_equal(statlr.compare_auc(plain, mixed), wanted)


def test_step_keeps_the_random_terms(pupils):
    fit = statlr.logit("y ~ x + shift + (1 | a)", pupils, quadrature=1)
    chosen = statlr.step(fit, scope="t")
    assert chosen.formula == "y ~ x + t + (1 | a)"
    close(chosen.steps["aic"].iloc[[0, -1]], [fit.aic, chosen.aic], 1e-7)
    with pytest.raises(statlr.StatlrError, match="selects among fixed terms"):
        statlr.step(fit, scope="(1 | h)")


def test_too_many_groupings_give_no_interval_until_some_are_named(pupils):
    labels = {f"g{k}": pupils.index % k for k in (3, 5, 7, 11, 13, 17)}
    rows, terms = pupils.assign(**labels), " + ".join(f"(1 | {name})" for name in ("a", *labels))
    fit = statlr.logit(f"y ~ x + {terms}", rows)
    assert np.isnan([fit.evaluate().auc_std_error, fit.evaluate(rows).auc_std_error]).all()
    assert fit.evaluate(rows, cluster="a").auc_std_error > 0
