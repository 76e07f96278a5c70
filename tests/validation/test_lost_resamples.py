"""A resample whose random effects cannot be estimated is lost; the data are not at fault."""

import numpy as np
import pandas as pd
import pytest

import statlr
from tests.support import close, mixed_table


@pytest.fixture(scope="module")
def pairs():
    """All but three pairs agree, so some resamples have no pair that differs."""
    y = np.repeat(np.arange(20) % 2, 2)
    y[[0, 3, 4]] ^= 1
    data = {"y": y, "x": np.random.default_rng(0).normal(size=40), "pair": np.arange(40) // 2}
    return statlr.logit("y ~ x + (1 | pair)", pd.DataFrame(data), quadrature=7)


def test_the_bootstrap_counts_the_resamples_with_no_finite_variance(pairs):
    for table in (pairs.confint, pairs.variance_components, pairs.icc):
        with pytest.warns(statlr.StatlrWarning, match="of 20 resamples lack a level or a finite"):
            limits = table(method=statlr.Bootstrap(20))
        assert (limits.conf_low < limits.conf_high).all()


def test_a_fold_without_a_rare_slope_is_left_out():
    pupils = mixed_table("pupils")
    pupils = pupils.assign(rare=1.0 * ((pupils.a == pupils.a.iloc[0]) & (pupils.x > 0)))
    fit = statlr.logit("y ~ x + (rare || a)", pupils, quadrature=1)
    assert set(fit.validate(folds=4).resamples) == {3}


def test_the_advice_for_fits_with_different_groups_can_be_followed():
    pupils = mixed_table("pupils")
    fits = [statlr.logit(f, pupils, quadrature=1) for f in ("y ~ x + (1 | a)", "y ~ t + (1 | h)")]
    with pytest.raises(statlr.StatlrError, match=r"different groups or clusters\. Pass the rows"):
        statlr.compare_auc(*fits)
    table = statlr.compare_auc(*fits, pupils, cluster=["a", "h"])
    close(table.estimate, [fits[0].evaluate().auc - fits[1].evaluate().auc])
