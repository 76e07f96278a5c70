"""What the caller asked for, checked before any row is read."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from statlr.design.formula import Formula
from statlr.design.sample import Roles
from statlr.errors import StatlrError, check_choice
from statlr.families.links import LINKS
from statlr.solvers.base import Solver
from statlr.solvers.gradient import GradientAscent
from statlr.solvers.newton import Newton
from statlr.solvers.sgd import SGD

ModelName: TypeAlias = Literal["logit", "mnlogit"]
Method: TypeAlias = Literal["newton", "irls", "gradient", "sgd"] | Newton | GradientAscent | SGD
Penalty: TypeAlias = Literal["firth"] | None

SOLVERS: dict[str, Solver] = {
    "newton": Newton(),
    "irls": Newton(expected=True),
    "gradient": GradientAscent(),
    "sgd": SGD(),
}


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
    missing: str = "drop"

    def __post_init__(self) -> None:
        check_choice("link", self.link, LINKS)
        check_choice("missing", self.missing, ("drop", "raise"))
        if not isinstance(self.method, Newton | GradientAscent | SGD):
            check_choice("method", self.method, SOLVERS)
        check_choice("penalty", self.penalty, (None, "firth"))
        if self.is_firth and self.link != "logit":
            raise StatlrError("Firth's penalty removes bias under the logit link only.")

    @property
    def solver(self) -> Solver:
        return SOLVERS[self.method] if isinstance(self.method, str) else self.method

    @property
    def is_firth(self) -> bool:
        return self.penalty == "firth"

    @property
    def likelihood_is_valid(self) -> bool:
        """Whether likelihood ratios may be referred to the chi-squared distribution."""
        return True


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
