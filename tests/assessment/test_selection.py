import numpy as np
import pytest

import statlr
from tests.support import close, every_model, from_r

EVERYTHING = "low ~ . - bwt"
SEARCHES = {
    "backward": (EVERYTHING, {"direction": "backward"}),
    "bic": (EVERYTHING, {"criterion": "bic"}),
    "forward": (EVERYTHING, {"direction": "forward"}),
    "pairs": ("low ~ age + lwt + smoke + ht + ui + ftv", {"scope": "~ .^2"}),
}


@pytest.mark.parametrize("name", SEARCHES)
def test_the_steps_are_those_of_r(births, name):
    (formula, keywords), expected = SEARCHES[name], from_r("classification")["step"][name]
    fit = statlr.step(statlr.logit(formula, births), **keywords)
    assert set(fit.anova().index) == set(expected["terms"])
    assert list(fit.steps.change[1:]) == expected["changes"]
    close(fit.steps.iloc[:, 1], expected["criteria"], 1e-7)
    assert "selected stepwise" in str(fit.summary())


@every_model
def test_rows_kept_terms_and_idle_terms(study, model, outcome):
    study.loc[:9, "w"] = np.nan
    fit = statlr.step(model(f"{outcome} ~ x + w + t + I(2 * x)", study), criterion="bic", keep="t")
    assert fit.formula == f"{outcome} ~ x + t"
    assert fit.nobs == 290
    close(fit.steps.bic.iloc[-1], fit.bic)
    with pytest.raises(statlr.DataError, match="missing in some fitted rows"):
        statlr.step(model(f"{outcome} ~ x", study), scope="w")
