"""Errors that give statlr's spelling of what statsmodels, scikit-learn or R spell otherwise."""

from collections.abc import Callable, Collection, Iterable
from difflib import get_close_matches
from functools import wraps
from inspect import signature
from typing import ParamSpec, TypeVar

from statlr.errors import StatlrError, listing, suggestion

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")

# Other packages' attributes, and their keywords with an equals sign, and what to do in their place.
HINTS = {
    "fit": "the model is already fitted, so leave out .fit(); fit.update() refits with changes",
    "fit_regularized C= alpha=": "pass penalty=statlr.Lasso(lam), or a Ridge or an ElasticNet",
    "params coef_ intercept_ coefficients": "use fit.coef",
    "bse": "use fit.se",
    "pvalues": "use fit.tidy()['p_value']",
    "tvalues": "use fit.tidy()['statistic']",
    "conf_int": "use fit.confint(level=0.95)",
    "cov_params": "use fit.vcov",
    "llf logLik": "use fit.loglik",
    "llr llr_pvalue df_model": "see statistic, p_value and df_model in fit.glance()",
    "prsquared pseudo_rsquared": "use fit.pseudo_r2['mcfadden']",
    "summary2": "use fit.summary() to print, or fit.tidy() for a table",
    "get_margeff": "use fit.marginal_effects()",
    "fitted fittedvalues predict_proba": "use fit.predict(), or fit.predict(type='link') for log odds",
    "get_prediction": "use fit.predict_interval()",
    "resid resid_dev resid_deviance resid_pearson resid_response": "use fit.residuals(kind=...)",
    "get_influence": "use fit.influence()",
    "t_test f_test wald_test wald_test_terms": "use fit.test('a = b'), or fit.anova() for terms",
    "score pred_table": "use fit.evaluate().accuracy or fit.evaluate().confusion",
    "ranef": "use fit.random_effects()",
    "fixef fe_params": "use fit.coef",
    "VarCorr cov_re vcomp": "use fit.variance_components()",
    "isSingular": "see fit.notes, which names a variance or a correlation at its boundary",
    "nAGQ= intpoints=": "pass quadrature=, the number of nodes; 1 is Laplace's approximation",
    "re_formula= vc_formula= vc_formulas= random=": (
        "write random effects in the formula, as in 'y ~ x + (1 + x | group)'"
    ),
    "REML= reml=": "random effects are always fitted by maximum likelihood, so leave it out",
    "classes_": "use fit.outcomes",
    "weights= var_weights= sample_weight=": (
        "say what the weights are: freq_weights='column' for repeated rows, prob_weights='column' "
        "for sampling weights, or logit's trials='column' for the trials behind a proportion"
    ),
    "cov_type= cov_kwds=": "pass vcov='HC0' to 'HC3' for robust errors, or cluster='column'",
    "family=": (
        "the function sets the family. logit is binomial; pass link='probit' for another link, "
        "or vcov='quasi' for the quasi-binomial"
    ),
    "groups=": (
        "add (1 | column) to the formula for random effects; or pass cluster='column' for "
        "correlated rows, or clogit's strata='column' for matched sets"
    ),
    "exposure=": "add offset(log(column)) to the formula",
    "na_action= na.action=": "pass missing='drop' or missing='raise'",
    "fit_intercept=": "there is an intercept unless the formula has '- 1'",
    "max_iter= maxiter= tol= solver=": "pass method=statlr.Newton(max_iter=..., tol=...)",
}
_HINT_FOR = {name: hint for names, hint in HINTS.items() for name in names.split()}


class UnknownAttributeError(StatlrError, AttributeError):
    """A fit has no such attribute."""


class UnknownKeywordError(StatlrError, TypeError):
    """A model takes no such keyword."""


def _if_misspelt(name: str, known: Iterable[str]) -> str:
    """Suggest only a very near public name, as an unknown one is often no misspelling."""
    public = [candidate for candidate in known if not candidate.startswith("_")]
    return suggestion(name, get_close_matches(name.lower(), public, cutoff=0.75))


def unknown_attribute(name: str, known: Iterable[str]) -> UnknownAttributeError:
    advice = f"; {_HINT_FOR[name]}." if name in _HINT_FOR else f".{_if_misspelt(name, known)}"
    # An error with no name gets no second suggestion from Python.
    return UnknownAttributeError(f"A Fit has no attribute {name!r}{advice}", name=None)


def check_keywords(model: str, given: Iterable[str], accepted: Collection[str]) -> None:
    for keyword in given:
        if keyword not in accepted:
            choices = f"it takes {listing(accepted, 20)}.{_if_misspelt(keyword, accepted)}"
            advice = f"{hint}." if (hint := _HINT_FOR.get(f"{keyword}=")) else choices
            raise UnknownKeywordError(f"{model} has no keyword {keyword!r}; {advice}")


def with_hints(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """Check a model function's keywords before Python does, keeping its signature."""
    accepted = signature(function).parameters

    @wraps(function)
    def checked(*arguments: _Arguments.args, **keywords: _Arguments.kwargs) -> _Result:
        check_keywords(function.__name__, keywords, accepted)
        return function(*arguments, **keywords)

    return checked
