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


RECODED = {
    "nested": ("low ~ race / lwt", {"scope": "~ lwt + smoke"}),
    "no_intercept": ("low ~ 0 + visits + race + lwt + age", {"direction": "backward"}),
    "entering": ("low ~ 0 + visits + lwt", {"scope": "~ race + smoke"}),
}


@pytest.mark.parametrize("name", RECODED)
def test_each_model_is_coded_as_its_own_formula_is(births, name):
    (formula, keywords), expected = RECODED[name], from_r("sampling")["step"][name]
    start = statlr.logit(formula, births.assign(visits=births.ftv.clip(0, 2).astype("category")))
    fit = statlr.step(start, **keywords)
    assert list(fit.steps.change[1:]) == expected["changes"]
    close(fit.steps.aic, expected["criteria"], 1e-7)
    close(fit.steps.aic.iloc[[0, -1]], [start.aic, fit.aic])


@pytest.mark.parametrize(
    ("formula", "scope"), [("y ~ g / x", "x + h"), ("y ~ 0 + m + g + x", None)]
)
def test_validation_repeats_the_same_search(study, formula, scope):
    def chosen(rows):
        return statlr.step(statlr.logit(formula, rows), scope=scope)

    by_hand = [chosen(study[study.f != f]).evaluate(study[study.f == f]).brier for f in range(1, 5)]
    close(chosen(study).validate(folds=4, groups="f").corrected["brier"], np.mean(by_hand), 1e-6)


def test_a_scope_only_adds_terms(births):
    fit = statlr.logit("low ~ lwt + smoke", births)
    for scope in "~ 0 + ht", "~ . + ht - lwt - 1":
        assert statlr.step(fit, scope=scope).steps.equals(statlr.step(fit, scope="ht").steps)
    with pytest.raises(statlr.StatlrError, match="put an offset in the fit"):
        statlr.step(fit, scope="~ ht + offset(age / 50)")
