"""Variances that separation leaves without an estimate."""

import dask.dataframe as dd
import pytest

import statlr
from tests.support import close, mixed_table, separated

PUPILS = mixed_table("pupils").assign(t=lambda rows: rows.b % 2)
# No events in one arm or the other, or none below a threshold.
TRIAL = PUPILS.assign(
    treated=PUPILS.y * PUPILS.t, control=PUPILS.y * (1 - PUPILS.t), high=(PUPILS.x > 0) * 1
)
UNDETERMINED = "Separation.*cannot determine the variances"


@pytest.mark.parametrize(
    "formula",
    [
        "control ~ x + t + (t || a)",
        "control ~ x + t + (t | a)",
        "control ~ x + t + (0 + t | a)",
        "treated ~ x + t + (t || a)",
        "treated ~ x + t + (1 | a/t)",
        "high ~ x + (x | a)",
    ],
)
def test_a_variance_that_only_separated_rows_could_tell_is_refused(formula):
    with pytest.raises(statlr.DataError, match=UNDETERMINED):
        statlr.logit(formula, TRIAL, quadrature=1)


def test_pairs_with_no_events_before_leave_one_row_of_each():
    pairs = {"id": [*range(20)] * 2, "after": [0] * 20 + [1] * 20, "y": [0] * 32 + [1] * 8}
    with pytest.raises(statlr.DataError, match=UNDETERMINED):
        statlr.logit("y ~ after + (1 | id)", pairs)


def test_on_dask_the_other_arm_still_gives_its_own_variance():
    parts = dd.from_pandas(TRIAL, npartitions=2)
    fit = separated(statlr.logit, "treated ~ t + (1 | a)", parts, quadrature=1)
    arm = statlr.logit("y ~ 1 + (1 | a)", TRIAL[TRIAL.t == 1], quadrature=1)
    close(*(f.variance_components(method="wald").estimate for f in (fit, arm)), 1e-3)
