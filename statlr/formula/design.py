"""What a formula's right side learned from the fitted rows, as plain data."""

import functools
import itertools
import math
from collections.abc import Iterable, Iterator, KeysView, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy

from statlr.arrays import Array
from statlr.caching import cached_property
from statlr.data.columns import joint_codes
from statlr.data.frames import Table
from statlr.errors import DataError, StatlrError, suggestion
from statlr.formula.evaluation.expression import Expression
from statlr.formula.factors import Factor, learn_factor
from statlr.formula.functions.contrasts import Coding, SubtermPlan, code_levels, plan_subterms
from statlr.formula.limits import MOST_COEFFICIENTS
from statlr.matrix.matrix import Matrix
from statlr.matrix.parts import MOST_EXPANDED_COLUMNS, Part
from statlr.parallel import THREADED_ROWS, gather

INTERCEPT = "Intercept"
# On so few rows, a factor is quicker to expand than to keep as codes.
_FEW_ROWS, _FEW_CELLS = 1000, 64

# For each factor, its columns of numbers or its one array of codes.
FactorValues = Sequence[list[Array]]


@dataclass(frozen=True, eq=False)
class Subterm:
    """A product of factors, with a coding for each categorical one. The first varies fastest."""

    factors: tuple[int, ...]
    codings: tuple[Coding | None, ...]


@dataclass(frozen=True, eq=False)
class Term:
    """A term of the formula, split into the subterms that give its columns without redundancy."""

    label: str
    factors: tuple[int, ...]
    subterms: tuple[Subterm, ...]


@dataclass(frozen=True, eq=False)
class Design:
    """Factors and terms. The intercept, if there is one, is the first term and has no factors."""

    factors: tuple[Factor, ...]
    terms: tuple[Term, ...]

    @property
    def has_intercept(self) -> bool:
        return bool(self.terms) and not self.terms[0].factors

    @cached_property
    def variables(self) -> tuple[str, ...]:
        """The data columns that the terms read."""
        return tuple(self.variables_of(range(len(self.factors))))

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(
            ":".join(self.factors[number].label + suffix for number, suffix in parts) or INTERCEPT
            for parts in self.column_parts()
        )

    @property
    def subterms(self) -> list[Subterm]:
        return [subterm for term in self.terms for subterm in term.subterms]

    def column_parts(self) -> Iterator[tuple[tuple[int, str], ...]]:
        """Yield for each column its factors' numbers, each with a suffix such as '[T.black]'."""
        for subterm in self.subterms:
            choices = []
            for number, coding in zip(subterm.factors, subterm.codings, strict=True):
                width = self.factors[number].width
                numbered = [f"[{j}]" for j in range(width)] if width > 1 else [""]
                suffixes = coding.suffixes if coding else numbered
                choices.append([(number, suffix) for suffix in suffixes])
            yield from (parts[::-1] for parts in itertools.product(*reversed(choices)))

    @cached_property
    def term_columns(self) -> tuple[range, ...]:
        """The columns of each term."""
        widths = [sum(math.prod(self.shape(s)) for s in term.subterms) for term in self.terms]
        ends = itertools.accumulate(widths)
        return tuple(range(end - width, end) for end, width in zip(ends, widths, strict=True))

    @property
    def baseline_columns(self) -> range:
        """Without an intercept, the columns of the first term of factors alone, which takes its place."""
        for term, columns in zip(self.terms, self.term_columns, strict=True):
            if all(self.factors[number].levels is not None for number in term.factors):
                return columns
        return range(0)

    def term_number(self, label: str) -> int:
        """Find a term by its label, whatever the spacing or the order of its factors."""

        def key(text: str) -> frozenset[str]:
            return frozenset("".join(text.replace("`", "").split()).split(":"))

        known = [term.label for term in self.terms]
        if str(label) in known:
            return known.index(str(label))
        for number, term in enumerate(known):
            if key(term) == key(str(label)):
                return number
        raise StatlrError(f"The model has no term {label!r}.{suggestion(label, known)}")

    def columns_of(self, label: str) -> range:
        return self.term_columns[self.term_number(label)]

    def variables_of(self, factors: Iterable[int]) -> KeysView[str]:
        """Return the columns of the data that some factors read, as an ordered set."""
        names = (name for at in factors for name in self.factors[at].expression.columns)
        return dict.fromkeys(names).keys()

    def shape(self, subterm: Subterm) -> list[int]:
        """Return how many columns each of a subterm's factors has."""
        pairs = zip(subterm.factors, subterm.codings, strict=True)
        return [len(coding.suffixes) if coding else self.factors[f].width for f, coding in pairs]

    def values(self, table: Table) -> FactorValues:
        """Evaluate every factor on rows that have no missing value."""
        return [factor.evaluate(table) for factor in self.factors]

    def known_values(self, table: Table) -> FactorValues:
        """Evaluate every factor, refusing a level that the fit never saw."""
        values = self.values(table)
        for factor, unseen in self.unseen(values):
            raise factor.unseen_error(table, unseen)
        return values

    def unseen(self, values: FactorValues) -> Iterator[tuple[Factor, Array]]:
        """Yield each factor that has a level the fit never saw, with the rows that have it."""
        for factor, arrays in zip(self.factors, values, strict=True):
            if (rows := factor.unseen(arrays)) is not None:
                yield factor, rows

    def matrix(self, values: FactorValues, rows: int) -> Matrix:
        """Return the design matrix of rows whose factors have these values."""
        parts: list[Part] = []
        start = 0
        for subterm in self.subterms:
            shape = self.shape(subterm)
            positions = np.arange(start, start + math.prod(shape)).reshape(shape, order="F")
            parts += self._parts(subterm, positions, values, rows)
            start += positions.size
        return Matrix.of(rows, parts)

    def _parts(
        self, subterm: Subterm, positions: Array, values: FactorValues, rows: int
    ) -> Iterator[Part]:
        """Yield one part for each product of the subterm's numeric columns."""
        pairs = list(zip(subterm.factors, subterm.codings, strict=True))
        coded = [(values[f][0], len(self.factors[f].levels or ()), c) for f, c in pairs if c]
        codes, contrast = _cross(coded, rows) if coded else (None, None)
        choices: list[list[tuple[Any, Any]]] = [
            [(slice(None), None)] if c else list(enumerate(values[f])) for f, c in pairs
        ]
        for choice in itertools.product(*choices):
            columns = positions[tuple(at for at, _ in choice)].reshape(-1, order="F")
            yield Part(columns, tuple(x for _, x in choice if x is not None), codes, contrast)


def _cross(coded: Sequence[tuple[Array, int, Coding]], rows: int) -> tuple[Array, Any]:
    """Return the codes and the contrast of the cells that several factors make."""
    codes, cells = joint_codes([(codes, levels) for codes, levels, _ in coded])
    codings = [coding for _, _, coding in reversed(coded)]
    columns = math.prod(len(coding.suffixes) for coding in codings)
    if columns <= MOST_EXPANDED_COLUMNS or (rows <= _FEW_ROWS and cells <= _FEW_CELLS):
        return codes, functools.reduce(np.kron, [coding.to_matrix() for coding in codings])
    identity = functools.partial(scipy.sparse.identity, format="csr")
    contrasts = [scipy.sparse.csr_array(coding.to_matrix(identity)) for coding in codings]
    return codes, scipy.sparse.csr_array(functools.reduce(scipy.sparse.kron, contrasts))


def learn_design(
    terms: Sequence[Sequence[Expression]],
    intercept: bool,
    table: Table,
    weights: Array | None,
    predictors: int = 1,
) -> tuple[Design, FactorValues]:
    """Learn levels, transforms and contrasts from complete rows; return the factors' values too."""
    by_code = {expression.operand.code: expression for term in terms for expression in term}
    expressions, number = list(by_code.values()), {code: at for at, code in enumerate(by_code)}
    numbered = tuple(tuple(number[e.operand.code] for e in term) for term in terms)
    numbered = ((), *numbered) if intercept else numbered
    labels = [expression.label for expression in expressions]
    if max(widths := [e.least_width for e in expressions], default=1) > 1:
        _check_before_coding(labels, numbered, frozenset(), widths, predictors)
    threaded = len(table) > THREADED_ROWS and not all(e.is_column for e in expressions)
    # A caller's function may not be safe on another thread.
    threaded = threaded and not any(e.captured for e in expressions)
    learned = gather(lambda e: learn_factor(e, table, weights), expressions, threaded=threaded)
    factors, values, contrasts = zip(*learned, strict=True) if learned else ((), (), ())
    categorical = frozenset(at for at, factor in enumerate(factors) if factor.levels is not None)

    @functools.cache
    def coding(at: int, full: bool) -> Coding | None:
        levels = factors[at].levels
        return None if levels is None else code_levels(contrasts[at], levels, full, labels[at])

    def width(at: int) -> int:
        """Count a factor's columns where it is not coded in full."""
        reduced = coding(at, False) if len(factors[at].levels or ()) > 1 else None
        return len(reduced.suffixes) if reduced else int(factors[at].width)

    def term_of(numbers: tuple[int, ...], plans: Sequence[SubtermPlan]) -> Term:
        subterms = tuple(
            Subterm(tuple(at for at, _ in plan), tuple(coding(at, full) for at, full in plan))
            for plan in plans
        )
        return Term(":".join(labels[at] for at in numbers) or INTERCEPT, numbers, subterms)

    _check_before_coding(labels, numbered, categorical, [*map(width, number.values())], predictors)
    design = Design(factors, tuple(map(term_of, numbered, plan_subterms(numbered, categorical))))
    check_size(design, predictors)
    return design, list(values)


def _check_before_coding(
    labels: Sequence[str],
    terms: Sequence[tuple[int, ...]],
    categorical: frozenset[int],
    widths: Sequence[int],
    predictors: int,
) -> None:
    """Refuse too many coefficients, from the factors' widths alone.

    A term brings the columns of each of its margins that no earlier term has brought.
    """
    counted: set[frozenset[int]] = set()
    total, largest = 0, (0, terms[0] if terms else ())
    for term in terms:
        before, pending = total, [frozenset(term)]
        while pending and total <= MOST_COEFFICIENTS:
            if (margin := pending.pop()) not in counted:
                counted.add(margin)
                total += predictors * math.prod(widths[at] for at in margin)
                pending += [margin - {at} for at in margin & categorical]
        largest = max(largest, (total - before, term))
        if total > MOST_COEFFICIENTS:
            label = ":".join(labels[at] for at in largest[1])
            raise DataError(
                f"The model would have more than {MOST_COEFFICIENTS:,} coefficients, which is the "
                f"limit. Cross fewer terms, or remove {label!r} or merge its levels."
            )


def check_size(design: Design, predictors: int) -> None:
    """Refuse a design that, with this many linear predictors, has too many coefficients."""
    widths = [columns.stop - columns.start for columns in design.term_columns]
    if sum(widths) * predictors > MOST_COEFFICIENTS:
        largest = design.terms[widths.index(max(widths))].label
        raise DataError(
            f"The model would have {sum(widths) * predictors:,} coefficients, and the limit is "
            f"{MOST_COEFFICIENTS:,}. The largest term is {largest!r}, with "
            f"{max(widths) * predictors:,}: remove it or merge its levels."
        )
