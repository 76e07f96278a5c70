"""The shrinkage penalties, on glmnet's scale."""

from dataclasses import KW_ONLY, dataclass, field

from statlr.errors import check_choice, check_fraction, check_positive
from statlr.sampling.folds import check_fold_count


@dataclass(frozen=True)
class ElasticNet:
    """Maximise the mean log-likelihood less `lam * sum(l1_ratio * |b| + (1 - l1_ratio) * b**2 / 2)`.

    Here b are the slopes of columns standardised to variance one. Intercepts and cut points are
    free, and coefficients are reported on the columns' own scales.

    Parameters
    ----------
    lam
        The strength. If None, it is chosen by cross-validating the log loss.
    l1_ratio
        The share of the lasso in the penalty: glmnet's alpha.
    folds
        How many folds to cross-validate on.
    rule
        "min" takes the best `lam`; "1se" the largest within one standard error of it.
    seed
        Fixes the folds.
    """

    lam: float | None = None
    _: KW_ONLY
    l1_ratio: float = 0.5
    folds: int = 10
    rule: str = "min"
    seed: int = 0

    def __post_init__(self) -> None:
        if self.lam is not None:
            check_positive("lam", self.lam)
        check_fraction("l1_ratio", self.l1_ratio, closed=True)
        check_choice("rule", self.rule, ("min", "1se"))
        check_fold_count(self.folds)

    @property
    def name(self) -> str:
        return {0.0: "ridge", 1.0: "lasso"}.get(self.l1_ratio, "elastic-net")


@dataclass(frozen=True)
class Ridge(ElasticNet):
    """Shrink every slope towards zero: an `ElasticNet` with `l1_ratio=0`."""

    l1_ratio: float = field(default=0.0, init=False, repr=False)


@dataclass(frozen=True)
class Lasso(ElasticNet):
    """Shrink slopes, setting some to exactly zero: an `ElasticNet` with `l1_ratio=1`."""

    l1_ratio: float = field(default=1.0, init=False, repr=False)
