"""`random=`: predictions at the groups' effects, at zero, or averaged over them."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import statlr
from tests.support import close, from_r, mixed_table

pytestmark = pytest.mark.xdist_group("conditioning")
LME4 = from_r("mixed_predictions")["nested"]


@pytest.fixture(scope="module")
def nested():
    return statlr.logit("y ~ x + t + (1 | a/b)", mixed_table("pupils"), quadrature=1)


@pytest.fixture
def new():
    return mixed_table("pupils").head()


def test_known_groups_and_zero_agree_with_lme4(nested, new):
    close(nested.predict(new), LME4["fitted"], 1e-4)
    close(nested.predict().head(), LME4["fitted"], 1e-4)
    close(nested.predict(new[["x", "t"]], random="zero"), LME4["zero"], 1e-4)


def test_a_new_class_keeps_its_school_and_a_new_school_is_averaged_over(nested, new):
    close(nested.predict(new.assign(b=99)), LME4["new_class"], 1e-4)
    close(nested.predict(new.assign(b=99), type="link"), LME4["school_link"], 1e-4, 1e-5)
    average = nested.predict(new[["x", "t"]], random="average")
    mixture = nested.predict(new.assign(a=[1, 99, np.nan, 1, 1]))
    close(mixture, np.where([1, 0, 0, 1, 1], nested.predict(new), average))
    close(*(nested.predict(new, type="link", random=random) for random in ("average", "zero")))


def test_intervals_surround_the_same_prediction(nested, new):
    for random in ("average", "zero", "fitted"):
        table = nested.predict_interval(new.assign(a=99), random=random)
        close(table["estimate"], nested.predict(new.assign(a=99), random=random))
        assert table.eval("conf_low < estimate < conf_high").all()
    design = np.column_stack([np.ones(5), new[["x", "t"]]])
    errors = np.sqrt(np.vecdot(design @ nested.vcov.to_numpy(), design))
    limits = 1 / (1 + np.exp(1.959963984540054 * errors - design @ nested.coef))
    close(nested.predict_interval(new, random="zero")["conf_low"], limits)


def test_what_cannot_be_predicted_is_refused(nested, new, birth_fit):
    with pytest.raises(statlr.StatlrError, match="fitted group's own probability"):
        nested.predict_interval(new)
    with pytest.raises(statlr.DataError, match="no column 'a'.*random='average'"):
        nested.predict(new[["x", "t"]])
    with pytest.raises(statlr.StatlrError, match="random"):
        nested.predict(new, random="mean")
    for method in (birth_fit.predict, birth_fit.predict_interval, birth_fit.evaluate):
        with pytest.raises(statlr.StatlrError, match="for a fit with random effects"):
            method(random="zero")


def test_a_model_stored_without_its_effects_asks_which_prediction(nested, new, tmp_path):
    nested.save(tmp_path / "model.json")
    stored = statlr.load(tmp_path / "model.json")
    with pytest.raises(statlr.StatlrError, match="stored without.*random='average'"):
        stored.predict(new)
    close(*(fit.predict_interval(new, random="average") for fit in (stored, nested)))
    rows = mixed_table("pupils")
    close(stored.evaluate(rows).auc_interval, nested.evaluate().auc_interval)


@pytest.mark.parametrize("random", ["fitted", "average"])
def test_dask_frames_are_predicted_alike(nested, new, random):
    new = new.assign(b=[1, 99, 1, 2, 3]) if random == "fitted" else new[["x", "t"]]
    lazy = nested.predict(dd.from_pandas(new, npartitions=2), random=random)
    pd.testing.assert_series_equal(lazy.compute(), nested.predict(new, random=random))
