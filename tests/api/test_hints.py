"""Whoever ports a script is told statlr's spelling."""

import copy
import inspect
import pickle
import re
import traceback

import numpy as np
import pandas as pd
import pytest

import statlr
from statlr.api.hints import HINTS
from tests.support import close

MODELS = [statlr.logit, statlr.mnlogit, statlr.ologit, statlr.clogit]


@pytest.mark.parametrize(
    ("name", "spelling"),
    [
        ("fit", "leave out .fit()"),
        ("params", "fit.coef"),
        ("bse", "fit.se"),
        ("pvalues", "fit.tidy()['p_value']"),
        ("conf_int", "fit.confint("),
        ("predict_proba", "fit.predict()"),
        ("ranef", "fit.random_effects()"),
        ("VarCorr", "fit.variance_components()"),
        ("odds_ratio", "Did you mean 'odds_ratios'?"),
    ],
)
def test_an_unknown_attribute_names_the_spelling(birth_fit, name, spelling):
    with pytest.raises(statlr.StatlrError, match=re.escape(spelling)) as caught:
        getattr(birth_fit, name)
    assert isinstance(caught.value, AttributeError)
    assert traceback.format_exception(caught.value)[-1].endswith(f"{caught.value}\n")
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


@pytest.mark.parametrize(
    ("keyword", "spelling"),
    [
        ("weights", "freq_weights='column' for repeated rows, prob_weights="),
        ("cov_type", "vcov='HC0'"),
        ("family", "link='probit'"),
        ("groups", "cluster='column'"),
        ("groups", "(1 | column)"),
        ("nAGQ", "quadrature="),
        ("re_formula", "(1 + x | group)"),
        ("clusters", "Did you mean 'cluster'?"),
    ],
)
def test_an_unknown_keyword_names_the_spelling(births, birth_fit, keyword, spelling):
    for function in [*MODELS, birth_fit.update]:
        with pytest.raises(statlr.StatlrError, match=re.escape(spelling)) as caught:
            function("low ~ age", births, **{keyword: "ftv"})
        assert isinstance(caught.value, TypeError)


def test_another_models_keyword_is_not_taken_for_a_misspelling(births):
    with pytest.raises(TypeError, match=r"logit has no keyword 'strata'; it takes .*'\.$"):
        statlr.logit("low ~ age", births, strata="race")


def test_hints_are_not_aliases_and_name_only_what_exists(birth_fit):
    keywords = {name for model in MODELS for name in inspect.signature(model).parameters}
    for names, hint in HINTS.items():
        for name in names.split():
            assert name[:-1] not in keywords if "=" in name else not hasattr(birth_fit, name)
        assert all(hasattr(statlr.Fit, name) for name in re.findall(r"\bfit\.(\w+)", hint))
        assert set(re.findall(r"(?<= )(\w+)=(?!\.)", hint)) <= keywords


@pytest.mark.parametrize("arrays", [np.asarray, pd.DataFrame])
def test_arrays_are_refused_with_advice_that_works(births, arrays):
    y, X = births["low"].to_numpy(), arrays(births[["age", "lwt"]])
    with pytest.raises(statlr.FormulaError, match="The formula comes first") as caught:
        statlr.logit(y, X)
    advice = re.search(r"write (.*), with no", str(caught.value))[1]
    advised = eval(advice, {"logit": statlr.logit, "pd": pd, "X": X, "y": y})
    close(advised.coef.to_numpy(), statlr.logit("low ~ age + lwt", births).coef.to_numpy())


def test_data_before_the_formula_are_refused(births, birth_fit):
    with pytest.raises(statlr.FormulaError, match=r"then the data: mnlogit\('y ~ x', data\)"):
        statlr.mnlogit(births, "race ~ age")
    with pytest.raises(statlr.FormulaError, match=r"then the data: update\("):
        birth_fit.update(births)


def test_a_fit_still_copies_and_pickles(birth_fit):
    for clone in (copy.copy, copy.deepcopy, lambda fit: pickle.loads(pickle.dumps(fit))):
        assert clone(birth_fit).coef.equals(birth_fit.coef)


def test_an_attribute_error_inside_a_property_is_not_masked():
    with pytest.raises(AttributeError, match="'NoneType' object has no attribute") as caught:
        _ = statlr.Fit(None).coef
    assert not isinstance(caught.value, statlr.StatlrError)
