"""From a model function's keywords to a `Specification`, checked before any row is read."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Literal, TypeAlias

from statlr.analysis.specification import Specification
from statlr.arrays import as_list
from statlr.errors import StatlrError, check_choice, check_positive
from statlr.estimators.firth import BiasReduced
from statlr.estimators.kinds import KINDS
from statlr.estimators.maximum_likelihood import MaximumLikelihood
from statlr.estimators.mixed.fit import Mixed
from statlr.estimators.penalised import Penalised
from statlr.estimators.penalties import ElasticNet
from statlr.families.links import LINKS
from statlr.formula.parsing.parser import Formula
from statlr.model_frame.roles import ROLE_KEYWORDS, Roles
from statlr.sampling.bootstrap import Bootstrap
from statlr.solvers.base import Solver
from statlr.solvers.gradient import GradientAscent
from statlr.solvers.newton import Newton
from statlr.solvers.sgd import SGD
from statlr.variance.base import NoVariance
from statlr.variance.choice import choose_variance

Method: TypeAlias = Literal["newton", "irls", "gradient", "sgd"] | Newton | GradientAscent | SGD
Penalty: TypeAlias = Literal["firth"] | ElasticNet | None

SOLVERS: dict[str, Solver] = {
    "newton": Newton(),
    "irls": Newton(expected=True),
    "gradient": GradientAscent(),
    "sgd": SGD(),
}
SHARED_KEYWORDS = (
    *("method", "penalty", "freq_weights", "prob_weights"),
    *("offset", "cluster", "vcov", "missing", "subset"),
)
# Any other keyword is None by default.
DEFAULTS: dict[str, Any] = {
    "link": "logit",
    "method": "newton",
    "missing": "drop",
    "nonproportional": (),
    "fractional": False,
    "quadrature": None,
}
_MIXED_REMEDY = "merge the levels or drop the terms that predict perfectly"


def roles_in(given: Mapping[str, Any]) -> Roles:
    """Collect the keywords that name columns."""
    return Roles.of(**{role: given[role] for role in ROLE_KEYWORDS if role in given})


def specify(model: str, formula: Formula, given: Mapping[str, Any]) -> Specification:
    roles, options = roles_in(given), DEFAULTS | dict(given)
    options["nonproportional"] = tuple(as_list(options["nonproportional"] or ()))
    options["cluster"] = roles.cluster
    method, penalty, fractional = options["method"], options.get("penalty"), options["fractional"]
    check_choice("link", options["link"], LINKS)
    check_choice("missing", options["missing"], ("drop", "raise"))
    check_choice("fractional", fractional, (False, True))
    if fractional and roles.trials:
        raise StatlrError(
            "fractional=True is for shares with no trials. Give trials= alone, or weight the "
            "shares with prob_weights=."
        )
    if not isinstance(method, Newton | GradientAscent | SGD):
        check_choice("method", method, SOLVERS)
    solver = SOLVERS[method] if isinstance(method, str) else options["method"]
    kind = KINDS[model](options["link"], options["nonproportional"])
    estimator = MaximumLikelihood(kind, solver)
    if formula.random:
        _check_with_random_effects(model, options, solver)
        estimator = Mixed(kind, solver, options["quadrature"])
    elif options["quadrature"] is not None:
        raise StatlrError("quadrature= is for a formula with random effects, such as (1 | group).")
    elif isinstance(penalty, ElasticNet):
        if _refused_by_shrinkage(options):
            raise StatlrError(
                "A shrunk fit has its own solver and no standard errors, so it takes no method=, "
                "vcov= or cluster=. To keep groups together, use validate(groups=...)."
            )
        estimator = Penalised(kind, solver, penalty)
    elif penalty == "firth":
        if obstacle := _against_firth(model, options):
            raise StatlrError(obstacle)
        estimator = BiasReduced(kind, solver)
    elif penalty is not None:
        raise StatlrError(
            f"penalty={penalty!r} is not 'firth', or a Ridge(...), Lasso(...) or ElasticNet(...)."
        )
    if "strata" in kind.keywords and roles.matched_sets is None:
        raise StatlrError("clogit needs strata=, the column that identifies the matched sets.")
    variance = choose_variance(options.get("vcov"), roles, bool(fractional))
    link = LINKS[options["link"]]
    return Specification(
        model,
        {keyword: options.get(keyword) for keyword in (*kind.keywords, *SHARED_KEYWORDS)},
        replace(formula, intercept=True) if kind.implies_intercept else formula,
        ("fractional " if fractional else "") + kind.title.format(link.title),
        kind.scale,
        options.get(kind.keywords[0]),
        roles,
        link,
        estimator,
        NoVariance if isinstance(penalty, ElasticNet) else variance,
        _MIXED_REMEDY if formula.random else _remedy(model, options, solver),
    )


def _check_with_random_effects(model: str, options: Mapping[str, Any], solver: Solver) -> None:
    if model == "clogit":
        raise StatlrError(
            "Random effects are not available in clogit. Its strata already absorb any intercept "
            "that they share; for groups of strata, use cluster=."
        )
    if isinstance(options["quadrature"], bool):
        raise StatlrError(
            "quadrature= is a number of nodes, not True or False. Leave it out for adaptive "
            "quadrature wherever that is possible, or give 1 for Laplace's approximation."
        )
    if options["quadrature"] is not None:
        check_positive("quadrature", options["quadrature"], whole=True)
    vcov = options.get("vcov")
    given = {
        "penalty=": options.get("penalty") is not None,
        "prob_weights=": options.get("prob_weights"),
        "cluster=": options["cluster"],
        f"vcov={vcov!r}": not isinstance(vcov, Bootstrap)
        and vcov not in (None, "model", "bootstrap"),
        "fractional=True": options["fractional"],
        "nonproportional=": options["nonproportional"],
        "A method= other than Newton's": not isinstance(solver, Newton) or solver.expected,
    }
    for keyword, is_given in given.items():
        if is_given:
            raise StatlrError(
                f"{keyword} is not available with random effects. Leave it out, or leave out the "
                "random terms."
            )


def _against_firth(model: str, options: Mapping[str, Any]) -> str | None:
    if options["link"] != "logit" or model not in ("logit", "mnlogit"):
        return (
            "Firth's penalty is not available here: statlr has it for logit and mnlogit, under "
            "the logit link."
        )
    if options.get("prob_weights") or options["fractional"]:
        return (
            "Firth's penalty needs a true likelihood, so it cannot take prob_weights or "
            "fractional=True."
        )
    return None


def _refused_by_shrinkage(options: Mapping[str, Any]) -> list[str]:
    given = {
        "method=": options["method"] != "newton",
        "vcov=": options.get("vcov") not in (None, "model"),
        "cluster=": bool(options["cluster"]),
    }
    return [keyword for keyword, is_given in given.items() if is_given]


def _remedy(model: str, options: Mapping[str, Any], solver: Solver) -> str:
    """Name a penalty that the model takes, and the keywords that it would refuse."""
    if _against_firth(model, options):
        penalty, refused = "Ridge()", _refused_by_shrinkage(options)
    else:
        penalty, refused = '"firth"', ["method="] if isinstance(solver, SGD) else []
    return f"use penalty={penalty}" + (f" without {' and '.join(refused)}" if refused else "")
