"""Which factors each term codes in full, and the contrast matrices. Patsy decides both."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import patsy

from statlr.arrays import Array
from statlr.data.columns import Label
from statlr.errors import DataError, FormulaError, listing
from statlr.formula.functions.arguments import whole_number

# Contrasts other than treatment are dense, levels by levels.
_MOST_DENSE_LEVELS = 2_000
# For one subterm: its factors, each with whether it is coded in full.
SubtermPlan = tuple[tuple[int, bool], ...]


@dataclass(frozen=True, eq=False)
class Coding:
    """A contrast matrix, levels by columns. Without `matrix`, indicators of all but `omitted`."""

    suffixes: tuple[str, ...]
    omitted: int | None = None
    matrix: Array | None = None

    @classmethod
    def treatment(cls, levels: Sequence[Label], omitted: int | None) -> "Coding":
        prefix = "" if omitted is None else "T."
        shown = (level for at, level in enumerate(levels) if at != omitted)
        return cls(tuple(f"[{prefix}{level}]" for level in shown), omitted)

    def to_matrix(self, identity: Callable[[int], Any] = np.eye) -> Any:
        """Return the matrix. Indicators are cut from `identity(levels)`, which may be sparse."""
        if self.matrix is not None:
            return self.matrix
        levels = len(self.suffixes) + (self.omitted is not None)
        return identity(levels)[:, [at for at in range(levels) if at != self.omitted]]


@dataclass(frozen=True)
class RContrast:
    """One of R's `contr.` functions. Unlike patsy's, it gives indicators to a factor coded in full."""

    coding: Any
    count: int | None = None

    def __call__(self, n: Any, base: Any = None) -> "RContrast":
        count = whole_number(n, "n", 2, _MOST_DENSE_LEVELS)
        if base is None:
            return replace(self, count=count)
        if self.coding != 0:
            raise TypeError("only contr.treatment takes a base")
        return RContrast(whole_number(base, "base", 1, count) - 1, count)

    def for_levels(self, levels: Sequence[Label], full: bool, label: str) -> Any:
        if self.count not in (None, len(levels)):
            raise FormulaError(
                f"The contrast in {label} needs a row for each of {listing(levels)}."
            )
        if isinstance(self.coding, int):
            return patsy.Treatment(levels[self.coding])
        return None if full else self.coding


# A number is the place of the reference level.
R_CONTRASTS = {
    "contr.treatment": RContrast(0),
    "contr.SAS": RContrast(-1),
    "contr.sum": RContrast(patsy.Sum),
    "contr.helmert": RContrast(patsy.Helmert),
    "contr.poly": RContrast(patsy.Poly),
}


def code_levels(contrast: Any, levels: Sequence[Label], full: bool, label: str) -> Coding:
    """Return the coding that `C(x, contrast)` asks for."""
    if len(levels) < 2 and not full:
        raise DataError(
            f"{label!r} has the single value {levels[0]!r} in the rows used, so its effect cannot "
            "be estimated. Remove it from the formula."
        )
    if isinstance(contrast, RContrast):
        contrast = contrast.for_levels(levels, full, label)
    if isinstance(contrast, type):
        contrast = contrast()
    if contrast is None or type(contrast) is patsy.Treatment:
        # Patsy's dense matrix would be 3 GB at 20,000 levels.
        omitted = _place_omitted(getattr(contrast, "reference", None), levels, label)
        return Coding.treatment(levels, None if full else omitted)
    if len(levels) > _MOST_DENSE_LEVELS:
        raise DataError(f"{label} has over {_MOST_DENSE_LEVELS:,} levels; use treatment contrasts.")
    try:
        if hasattr(contrast, "code_with_intercept"):
            code = contrast.code_with_intercept if full else contrast.code_without_intercept
            contrast = code(list(levels))
        elif callable(contrast) or hasattr(contrast, "learn"):
            raise TypeError(f"write a matrix, or one of {', '.join(R_CONTRASTS)}")
        elif not isinstance(contrast, patsy.ContrastMatrix):
            suffixes = [f"[custom{j}]" for j in range(np.shape(contrast)[1])]
            contrast = patsy.ContrastMatrix(contrast, suffixes)
        matrix = np.array(contrast.matrix, dtype=np.float64)
    except (patsy.PatsyError, IndexError, TypeError, ValueError) as error:
        raise FormulaError(f"The contrast in {label} cannot be used: {error}") from error
    if len(matrix) != len(levels) or not np.isfinite(matrix).all():
        raise FormulaError(
            f"The contrast in {label} needs a finite row for each of {listing(levels)}."
        )
    return Coding(tuple(contrast.column_suffixes), matrix=matrix)


def _place_omitted(reference: Any, levels: Sequence[Label], label: str) -> int:
    if reference is None or reference in levels:
        return 0 if reference is None else levels.index(reference)
    may_be_position = isinstance(reference, int) and isinstance(levels[0], str)
    if may_be_position and -len(levels) <= reference < len(levels):
        return int(reference % len(levels))
    raise DataError(f"The reference {reference!r} in {label} is not among {listing(levels)}.")


@functools.lru_cache(maxsize=256)
def plan_subterms(
    terms: tuple[tuple[int, ...], ...], categorical: frozenset[int]
) -> tuple[tuple[SubtermPlan, ...], ...]:
    """Split each term, given as factor numbers, into the subterms that avoid redundancy.

    Patsy is shown a two-level stand-in for each factor, and only the terms whose coding can
    depend on others: those that share their numeric factors with a term that lacks a margin.
    """
    present = set(map(frozenset, terms))
    lacking = (t for t in present if any(t - {factor} not in present for factor in t & categorical))
    groups = {term - categorical for term in lacking}
    shown = {
        term: patsy.Term([patsy.LookupFactor(str(factor)) for factor in term])
        for term in terms
        if frozenset(term) - categorical in groups
    }
    factors = {factor for term in shown for factor in term}
    stand_ins = {str(f): ["a", "b"] if f in categorical else np.zeros(2) for f in factors}
    (info,) = patsy.design_matrix_builders(
        [list(shown.values())], lambda: iter([stand_ins]), patsy.EvalEnvironment([{}])
    )

    def plan(subterm: Any) -> SubtermPlan:
        full = {f for f, coded in subterm.contrast_matrices.items() if coded.matrix.shape[1] == 2}
        return tuple((int(factor.name()), factor in full) for factor in subterm.factors)

    plans = {term: tuple(map(plan, info.term_codings[shown[term]])) for term in shown}
    return tuple(plans.get(term, (tuple((factor, False) for factor in term),)) for term in terms)
