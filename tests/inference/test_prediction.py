import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import statlr
from tests.support import close, every_unconditional_model


def test_types_agree_with_each_other(study):
    fit = statlr.logit("y ~ x + g", study)
    close(expit(fit.predict(type="link")), fit.predict())
    assert list(fit.predict(type="class", threshold=0.3)) == list(1 * (fit.predict() >= 0.3))
    several = statlr.mnlogit("m ~ x + g", study)
    odds = np.exp(several.predict(type="link"))
    close(odds.div(odds.sum(axis=1), axis=0), several.predict())
    assert list(several.predict(type="class")) == list(several.predict().idxmax(axis=1))
    with pytest.raises(statlr.StatlrError, match="threshold"):
        several.predict(type="class", threshold=0.3)


@every_unconditional_model
def test_a_missing_column_is_an_error_whatever_the_caller_has(study, model, outcome):
    fit = model(f"{outcome} ~ x + z", study)
    z = study.z  # noqa: F841
    with pytest.raises(statlr.DataError, match="no column 'z'"):
        fit.predict(study[["x"]])


@every_unconditional_model
def test_an_offset_is_read_from_the_new_rows(study, model, outcome):
    fit = model(f"{outcome} ~ x", study, offset="t")
    change = fit.predict(study.assign(t=study.t + 1), type="link") - fit.predict(type="link")
    close(change.to_numpy().reshape(300, -1)[:, -1], 1)
    with pytest.raises(statlr.DataError, match="no column 't'"):
        fit.predict(study[["x"]])


@every_unconditional_model
def test_levels_are_matched_by_label(study, model, outcome):
    fit = model(f"{outcome} ~ g + C(f) + ns(x, df=3)", study)
    some = study[study.g != "a"].astype({"f": float})
    reordered = some.assign(g=pd.Categorical(some.g, ["c", "unused", "b"]))
    close(fit.predict(reordered), fit.predict().loc[some.index])
    close(fit.predict(study.iloc[7].to_dict()), fit.predict()[7:8])


@every_unconditional_model
def test_an_unseen_level_is_an_error_or_nan(study, model, outcome):
    fit = model(f"{outcome} ~ g + x", study)
    new = study[:3].assign(g=["a", "d", "b"])
    with pytest.raises(statlr.DataError, match=r"'d', first in row 1.*'a', 'b', 'c'"):
        fit.predict(new)
    assert list(pd.DataFrame(fit.predict(new, unseen="nan")).iloc[:, 0].isna()) == [
        False,
        True,
        False,
    ]


@every_unconditional_model
@pytest.mark.parametrize("kind", ["prob", "link", "class"])
def test_rows_with_missing_values_keep_their_places(study, model, outcome, kind):
    study.loc[[2, 5], "x"] = np.nan
    study.index = study.index[::-1] // 2
    fit = model(f"{outcome} ~ g + center(x)", study)
    for predicted in (fit.predict(type=kind), fit.predict(study, type=kind)):
        assert predicted.index.equals(study.index)
        assert list(pd.DataFrame(predicted).iloc[:, 0].isna()) == list(study.x.isna())
    assert pd.DataFrame(fit.predict(study[2:3], type=kind)).isna().all().all()
    assert len(fit.predict(study[:0], type=kind)) == 0


def test_text_where_numbers_were_fitted_is_an_error(study):
    with pytest.raises(statlr.DataError, match="'x' must hold numbers"):
        statlr.logit("y ~ x", study).predict({"x": ["high"]})
