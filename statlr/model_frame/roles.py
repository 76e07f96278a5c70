"""The columns that a fit's keywords name."""

from collections.abc import Sequence
from dataclasses import dataclass

from statlr.errors import StatlrError

ROLE_KEYWORDS = ("trials", "freq_weights", "prob_weights", "offset", "strata", "cluster")


@dataclass(frozen=True)
class Roles:
    trials: str | None = None
    freq_weights: str | None = None
    prob_weights: str | None = None
    offset: str | None = None
    # From clogit's strata=.
    matched_sets: str | None = None
    cluster: tuple[str, ...] = ()

    @classmethod
    def of(cls, cluster: str | Sequence[str] | None = None, **single: str | None) -> "Roles":
        """Check and collect the keywords of `ROLE_KEYWORDS`."""
        clusters = cluster if isinstance(cluster, list | tuple) else [cluster]
        for keyword, name in [*single.items(), *(("cluster", name) for name in clusters)]:
            if name is not None and not isinstance(name, str):
                raise StatlrError(
                    f"{keyword}= takes the name of a column, not {type(name).__name__}. "
                    "Add the values to the data as a column, and name that."
                )
        if len(clusters) > 2:
            raise StatlrError("cluster= takes one column or two.")
        names = () if cluster is None else tuple(map(str, clusters))
        return cls(matched_sets=single.pop("strata", None), cluster=names, **single)

    @property
    def names(self) -> tuple[str, ...]:
        single = (self.trials, self.freq_weights, self.prob_weights, self.offset, self.matched_sets)
        return (*(name for name in single if name is not None), *self.cluster)

    @property
    def groups(self) -> tuple[str, ...]:
        """The columns within which rows may depend on each other."""
        return self.cluster or ((self.matched_sets,) if self.matched_sets else ())

    @property
    def is_simple(self) -> bool:
        """Whether the rows are declared to be independent and sampled with equal chances."""
        return not self.cluster and self.prob_weights is None
