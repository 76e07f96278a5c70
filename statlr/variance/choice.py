"""Which variance `vcov=` asks for, given how the rows were sampled."""

from functools import partial
from typing import Literal, TypeAlias, get_args

from statlr.analysis.specification import VarianceMaker
from statlr.errors import StatlrError, check_choice, listing
from statlr.model_frame.roles import Roles
from statlr.sampling.bootstrap import Bootstrap
from statlr.variance.base import ModelBased
from statlr.variance.quasi import Quasi
from statlr.variance.replicates import Resampled
from statlr.variance.sandwich import Clustered, Sandwich

VcovName: TypeAlias = Literal["model", "HC0", "HC1", "HC2", "HC3", "quasi", "bootstrap"]
Vcov: TypeAlias = VcovName | Bootstrap | None
COVARIANCES = get_args(VcovName)


def choose_variance(vcov: Vcov, roles: Roles, fractional: bool) -> VarianceMaker:
    if isinstance(vcov, Bootstrap):
        return partial(Resampled, bootstrap=vcov)
    check_choice("vcov", vcov, (None, *COVARIANCES))
    sandwich = Clustered if roles.groups else Sandwich
    kinds = ("HC0", "HC1") if roles.groups else ("HC0", "HC1", "HC2", "HC3")
    possible: dict[str, VarianceMaker] = {kind: partial(sandwich, kind=kind) for kind in kinds}
    possible["bootstrap"] = partial(Resampled, bootstrap=Bootstrap())
    if roles.is_simple and not fractional:
        possible["model"] = ModelBased
    if roles.is_simple and not roles.matched_sets:
        possible["quasi"] = Quasi
    if vcov is None:
        return possible.get("model", partial(sandwich, kind=None))
    if vcov not in possible:
        raise StatlrError(
            f"vcov={vcov!r} is not available with the clusters, strata, sampling weights or "
            f"shares given here. Leave it out, or use one of {listing(possible)}."
        )
    return possible[vcov]
