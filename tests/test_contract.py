"""Every public method and keyword, on every model: it works, or raises saying why it cannot."""

import functools
import inspect
import re

import numpy as np
import pandas as pd
import pytest
from matplotlib.axes import Axes

import statlr
from statlr.api.plots import Plots
from tests.support import REFERENCE, ROOT, close

STUDY = pd.read_csv(REFERENCE / "study.csv").assign(
    area=lambda d: d.site // 2, weight=lambda d: 1 + d.site % 3 / 2
)
STUDY["flag"] = (STUDY.y == 1) & (STUDY.m == "walk") & (STUDY.o == 4)
MODELS = {
    "logit": ("y", {}),
    "mnlogit": ("m", {}),
    "ologit": ("o", {}),
    "clogit": ("y", {"strata": "site"}),
}
KEYWORDS = {
    'method="irls"': {"method": "irls"},
    'method="gradient"': {"method": "gradient"},
    'method="sgd"': {"method": "sgd"},
    'penalty="firth"': {"penalty": "firth"},
    "penalty=Ridge()": {"penalty": statlr.Ridge(folds=3)},
    "penalty=Lasso(0.01)": {"penalty": statlr.Lasso(0.01)},
    "penalty=ElasticNet(0.01)": {"penalty": statlr.ElasticNet(0.01)},
    "freq_weights=": {"freq_weights": "f"},
    "prob_weights=": {"prob_weights": "weight"},
    "offset=": {"offset": "t"},
    "cluster=": {"cluster": "area"},
    **{f'vcov="{kind}"': {"vcov": kind} for kind in ("HC0", "HC1", "HC2", "HC3", "quasi")},
    "vcov=Bootstrap()": {"vcov": statlr.Bootstrap(10)},
    'missing="raise"': {"missing": "raise"},
    'link="probit"': {"link": "probit"},
    "fractional=True": {"fractional": True},
    "trials=": {"trials": "n"},
    "subset=": {"subset": "n > 4"},
    "nonproportional=": {"nonproportional": ["z"]},
}
ARGUMENTS = {
    "loglik_at": lambda fit: [fit.coef],
    "score_at": lambda fit: [fit.coef],
    "contrasts": lambda fit: ["g"],
    "test": lambda fit: [f"{fit.history.columns[1]} = 0"],
    "derive": lambda fit: [f"exp({fit.history.columns[1]})"],
    "update": lambda fit: [
        ". ~ . - z" if not fit._analysis.specification.nonproportional else ". ~ . - x"
    ],
    "save": lambda fit: ["model.json"],
    "report": lambda fit: ["report.html"],
    "plot.effects": lambda fit: ["x"],
    "plot.profile": lambda fit: [fit.history.columns[1]],
}
OPTIONS = {
    "validate": {"replicates": 3},
    "learning_curve": {"shares": [0.6, 1], "folds": 2},
    "plot.learning_curve": {"folds": 2},
}
METHODS = [name for name in dir(statlr.Fit) if not name.startswith("_") and name != "plot"]
METHODS += [f"plot.{name}" for name in vars(Plots) if not name.startswith("_")]
EXTRAS = {
    'confint(method="profile")': lambda fit: fit.confint(method="profile"),
    'confint(method="bootstrap")': lambda fit: fit.confint(method=statlr.Bootstrap(5)),
    'anova(test="score")': lambda fit: fit.anova(type=1, test="score"),
    'residuals("response")': lambda fit: fit.residuals("response"),
    'residuals("quantile")': lambda fit: fit.residuals("quantile"),
    "statlr.step": statlr.step,
}
SHRUNK = {keyword for keyword in KEYWORDS if re.match("penalty=[A-Z]", keyword)}
ROBUST = {
    keyword
    for keyword in KEYWORDS
    if keyword.startswith(("vcov", "cluster", "prob_", "fractional"))
}
ON_LIKELIHOODS = {'anova(test="score")', 'confint(method="profile")', "proportional_odds"}
ON_ERRORS = {"confint", "contrasts", "anova", "test", "predict_interval", "influence", "vif"}
ON_EVENTS = {"evaluate", "validate", "learning_curve", 'residuals("quantile")'}
# The methods that each keyword rules out, and the reason that they must give.
RULED_OUT = [
    (SHRUNK, {*ON_ERRORS, 'anova(test="score")'}, "needs standard errors"),
    (SHRUNK | ROBUST, ON_LIKELIHOODS, "assumes that the likelihood is right"),
    (SHRUNK | ROBUST | {'penalty="firth"'}, {"statlr.step"}, "compares likelihoods"),
    ({*KEYWORDS, "separation"} - SHRUNK, {"penalty_path"}, "has a path"),
    ({'penalty="firth"'}, {'anova(test="score")'}, "score test is not available"),
    ({'link="probit"'}, {"odds_ratios", "contrasts"}, "not log odds ratios"),
    ({'link="probit"', "separation"}, {"proportional_odds"}, "Brant's test"),
    ({"separation"}, {"vif"}, "no variance to inflate"),
    ({"fractional=True"}, ON_EVENTS, "share"),
]


@functools.cache
def fitted(model, keyword=None, terms="x + z + g"):
    outcome, required = MODELS[model]
    fit = getattr(statlr, model)(f"{outcome} ~ {terms}", STUDY, **required)
    return fit if keyword is None else fit.update(**KEYWORDS[keyword])


def call(fit, name):
    if name in EXTRAS:
        return EXTRAS[name](fit)
    member = functools.reduce(getattr, name.split("."), fit)
    if not inspect.ismethod(member):
        return member
    return member(*ARGUMENTS.get(name, lambda fit: [])(fit), **OPTIONS.get(name, {}))


def works(action):
    try:
        result = action()
    except statlr.StatlrError as error:
        assert len(str(error).split()) > 5
        return False
    if isinstance(result, Axes):
        assert result.get_xlabel()
    return True


def has_content(result, name, keyword):
    """Tell whether a result holds a number, or is empty only where the manual says so."""
    if name in ("aic", "bic"):
        without = {*SHRUNK, "prob_weights=", 'vcov="quasi"', "fractional=True"}
        return np.isnan(result) == (keyword in without)
    if name in ("se", "vcov"):
        return np.isnan(result).all(axis=None) == (keyword in SHRUNK)
    if name in ("lam", "steps"):
        return (result is not None) == (name == "lam" and keyword in SHRUNK)
    if isinstance(result, pd.DataFrame | pd.Series):
        return np.isfinite(pd.DataFrame(result).select_dtypes("number")).any(axis=None)
    return np.isfinite(result) if isinstance(result, float) else result is not None


def manual_row(name):
    """Read the table in the manual, which lists whatever some model does not support."""
    text = (ROOT / "docs" / "models.md").read_text(encoding="utf-8").partition("## What each")[2]
    rows = ([cell.strip() for cell in line.strip("|").split("|")] for line in text.splitlines())
    listed = (row[1:] for row in rows if f"`{name}`" in row[0] and len(row) > 2)
    return next(listed, ["", *["yes"] * len(MODELS)])


def documented(model, name):
    return manual_row(name)[1 + list(MODELS).index(model)] == "yes"


@pytest.fixture(autouse=True)
def quick_and_contained(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("statlr.findings.performance._REPLICATES", 3)


@pytest.mark.filterwarnings("ignore::statlr.StatlrWarning")
@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("name", [*METHODS, *EXTRAS])
def test_each_method_works_exactly_where_the_manual_says(model, name):
    keyword = "penalty=Lasso(0.01)" if "penalty_path" in name else None
    fit = fitted(model, keyword, "x + z") if name == "plot.boundary" else fitted(model, keyword)
    assert works(lambda: call(fit, name)) == documented(model, name)


@pytest.mark.parametrize("model", MODELS)
def test_what_a_model_supports_follows_from_the_protocols_that_it_offers(model):
    fit = fitted(model, None, "x + z")
    for name in METHODS:
        needs = manual_row(name)[0].strip("`")
        offered = getattr(fit._analysis.fitted, needs) if needs else True
        assert bool(offered) == documented(model, name), name
        if not offered:
            assert offered.reason.startswith(("is not available", "has no meaning"))
            with pytest.raises(statlr.StatlrError, match=re.escape(offered.reason)):
                call(fit, name)


@pytest.mark.filterwarnings("ignore::statlr.StatlrWarning")
@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("keyword", [*KEYWORDS, "separation"])
def test_each_keyword_works_where_the_manual_says_and_rules_out_only_what_it_must(model, keyword):
    build = functools.partial(
        fitted, model, *((None, "x + z + g + flag") if keyword == "separation" else (keyword,))
    )
    assert works(build) == documented(model, keyword)
    if documented(model, keyword):
        fit = build()
        assert np.isinf(fit.coef).any() == (keyword == "separation")
        slow = ("report", "learning_curve", "statlr.step") if keyword != "separation" else ()
        for name in (*METHODS, *EXTRAS):
            if name.startswith("plot.") or name in slow or not documented(model, name):
                continue
            reasons = [why for given, names, why in RULED_OUT if keyword in given and name in names]
            if reasons:
                with pytest.raises(statlr.StatlrError, match=reasons[0]):
                    call(fit, name)
            else:
                assert has_content(call(fit, name), name, keyword), name
        close(statlr.load("model.json").predict(STUDY), fit.predict(STUDY), 1e-9)
