"""What the caller asked for, checked before any row is read."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias, get_args

from statlr.errors import StatlrError, check_choice, check_positive, listing
from statlr.estimators.penalties import ElasticNet
from statlr.families.links import LINKS
from statlr.formula.parser import Formula
from statlr.model_frame.recipe import Roles
from statlr.solvers.base import Solver
from statlr.solvers.gradient import GradientAscent
from statlr.solvers.newton import Newton
from statlr.solvers.sgd import SGD

ModelName: TypeAlias = Literal["logit", "mnlogit", "ologit", "clogit"]
Method: TypeAlias = Literal["newton", "irls", "gradient", "sgd"] | Newton | GradientAscent | SGD
Penalty: TypeAlias = Literal["firth"] | ElasticNet | None

SOLVERS: dict[str, Solver] = {
    "newton": Newton(),
    "irls": Newton(expected=True),
    "gradient": GradientAscent(),
    "sgd": SGD(),
}


@dataclass(frozen=True)
class Bootstrap:
    """Resample rows, or whole clusters or strata. Pass it as `vcov=`, or as `method=` of a table."""

    replicates: int = 1000
    seed: int = 0

    def __post_init__(self) -> None:
        check_positive("replicates", self.replicates, whole=True)
        if self.replicates < 2:
            raise StatlrError("The bootstrap needs at least two replicates.")


VcovName: TypeAlias = Literal["model", "HC0", "HC1", "HC2", "HC3", "quasi", "bootstrap"]
Vcov: TypeAlias = VcovName | Bootstrap | None
COVARIANCES = get_args(VcovName)


@dataclass(frozen=True)
class Specification:
    model: ModelName
    formula: Formula
    roles: Roles
    # The event, the reference outcome or the order of outcomes, as the model takes.
    chosen: Any = None
    link: str = "logit"
    method: Method = "newton"
    penalty: Penalty = None
    vcov: Vcov = None
    missing: str = "drop"
    nonproportional: tuple[str, ...] = ()
    fractional: bool = False

    def __post_init__(self) -> None:
        check_choice("link", self.link, LINKS)
        check_choice("missing", self.missing, ("drop", "raise"))
        check_choice("fractional", self.fractional, (False, True))
        if self.fractional and self.roles.trials:
            raise StatlrError(
                "fractional=True is for shares with no trials. Give trials= alone, or weight the "
                "shares with prob_weights=."
            )
        if not isinstance(self.method, Newton | GradientAscent | SGD):
            check_choice("method", self.method, SOLVERS)
        if self.penalty not in (None, "firth") and not self.is_shrunk:
            raise StatlrError(
                f"penalty={self.penalty!r} is not 'firth', or a Ridge(...), Lasso(...) or ElasticNet(...)."
            )
        if self.is_shrunk and self._refused_by_shrinkage:
            raise StatlrError(
                "A shrunk fit has its own solver and no standard errors, so it takes no method=, "
                "vcov= or cluster=. To keep groups together, use validate(groups=...)."
            )
        if self.is_firth and self._against_firth:
            raise StatlrError(self._against_firth)
        if self.model == "clogit" and self.roles.strata is None:
            raise StatlrError("clogit needs strata=, the column that identifies the matched sets.")
        self._check_covariance()

    @property
    def _against_firth(self) -> str | None:
        if self.link != "logit" or self.model not in ("logit", "mnlogit"):
            return "Firth's penalty removes bias only in logit and mnlogit, under the logit link."
        if self.roles.prob_weights or self.fractional:
            return (
                "Firth's penalty needs a true likelihood, so it cannot take prob_weights or "
                "fractional=True."
            )
        return None

    @property
    def remedy(self) -> str:
        """Advice that leads to finite estimates, and that this model will not then refuse."""
        penalty = "penalty=Ridge()" if self._against_firth else 'penalty="firth"'
        # Either penalty would refuse some of the other keywords.
        changes = self._refused_by_shrinkage if self._against_firth else []
        changes += ["method="] * (not self._against_firth and isinstance(self.solver, SGD))
        without = f" without {' and '.join(changes)}" if changes else ""
        return f"use {penalty}{without}"

    @property
    def _refused_by_shrinkage(self) -> list[str]:
        given = {
            "method=": self.method != "newton",
            "vcov=": self.vcov not in (None, "model"),
            "cluster=": bool(self.roles.cluster),
        }
        return [keyword for keyword, is_given in given.items() if is_given]

    def _check_covariance(self) -> None:
        robust: tuple[str, ...] = (
            ("HC0", "HC1") if self.roles.groups else ("HC0", "HC1", "HC2", "HC3")
        )
        if isinstance(self.vcov, Bootstrap):
            return
        check_choice("vcov", self.vcov, (None, *COVARIANCES))
        implied = bool(self.roles.cluster or self.roles.prob_weights)
        possible = (
            *robust,
            "bootstrap",
            *["model"] * (not implied and not self.fractional),
            *["quasi"] * (not implied and not self.roles.strata),
        )
        if self.vcov is not None and self.vcov not in possible:
            raise StatlrError(
                f"vcov={self.vcov!r} has no meaning with the clusters, strata, sampling weights "
                f"or shares given here. Leave it out, or use one of {listing(possible)}."
            )

    @property
    def covariance_kind(self) -> str | Bootstrap:
        if self.is_shrunk:
            return "none"
        if self.vcov is None:
            is_robust = self.roles.cluster or self.roles.prob_weights or self.fractional
            return "HC0" if is_robust else "model"
        return Bootstrap() if self.vcov == "bootstrap" else self.vcov

    def for_refits(self) -> "Specification":
        """Return this with the default solver, since a refit is wanted at its maximum."""
        return replace(self, method="newton")

    @property
    def solver(self) -> Solver:
        return SOLVERS[self.method] if isinstance(self.method, str) else self.method

    @property
    def is_firth(self) -> bool:
        return self.penalty == "firth"

    @property
    def is_shrunk(self) -> bool:
        return isinstance(self.penalty, ElasticNet)

    @property
    def folds_sampled_rows(self) -> bool:
        """Whether folds are dealt rows of unequal weight, which then may not be merged."""
        is_tuned = isinstance(self.penalty, ElasticNet) and self.penalty.lam is None
        return is_tuned and self.roles.prob_weights is not None

    @property
    def likelihood_is_valid(self) -> bool:
        """Whether likelihood ratios may be referred to the chi-squared distribution."""
        return self.covariance_kind == "model"

    @property
    def has_criteria(self) -> bool:
        """Whether AIC and BIC are defined."""
        is_quasi = self.vcov == "quasi" or self.fractional or self.roles.prob_weights is not None
        return not (is_quasi or self.is_shrunk)


def checked_roles(cluster: str | Sequence[str] | None = None, **single: str | None) -> Roles:
    """Collect the keywords that name columns."""
    clusters = (
        tuple(cluster) if isinstance(cluster, list | tuple) else (cluster,) * (cluster is not None)
    )
    for keyword, name in [*single.items(), *(("cluster", name) for name in clusters)]:
        if name is not None and not isinstance(name, str):
            raise StatlrError(
                f"{keyword}= takes the name of a column, not {type(name).__name__}. "
                "Add the values to the data as a column, and name that."
            )
    if len(clusters) > 2:
        raise StatlrError("cluster= takes one column or two.")
    return Roles(cluster=tuple(map(str, clusters)), **single)
