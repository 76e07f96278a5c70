"""Sums, products and powers of terms, which stop as soon as they pass the limit."""

from collections.abc import Iterable
from typing import TypeAlias

from statlr.errors import FormulaError
from statlr.formula.limits import MOST_COEFFICIENTS
from statlr.formula.parsing.operands import Operand

# Products whose terms mostly coincide could otherwise run for minutes below the limit.
_MOST_STEPS = 1_500_000

# An ordered set of terms. A key has a bit for each operand, and its value lists their numbers.
TermSet: TypeAlias = dict[int, tuple[int, ...]]


def _one_term(numbers: Iterable[int]) -> TermSet:
    term = tuple(dict.fromkeys(numbers))
    return {sum(1 << number for number in term): term}


class TermAlgebra:
    """Numbers the operands of one formula, and counts the work of expanding it."""

    def __init__(self) -> None:
        # By its code, each operand's number and the spelling in which it first appears.
        self.operands: dict[str, tuple[int, Operand]] = {}
        self.steps = 0

    def terms(self, written: Iterable[Iterable[Operand]]) -> TermSet:
        result: TermSet = {}
        for term in written:
            known = (self.operands.setdefault(o.code, (len(self.operands), o)) for o in term)
            self.add(result, _one_term(number for number, _ in known))
        return result

    def written(self, terms: TermSet) -> list[tuple[Operand, ...]]:
        operands = dict(self.operands.values())
        return [tuple(operands[number] for number in term) for term in terms.values()]

    def add(self, terms: TermSet, others: TermSet) -> TermSet:
        """Extend `terms` in place."""
        for key, term in others.items():
            terms.setdefault(key, term)
        self.check_limits(terms, len(others))
        return terms

    def interact(self, left: TermSet, right: TermSet) -> TermSet:
        """Return `left:right`."""
        result: TermSet = {}
        for left_key, first in left.items():
            for right_key, second in right.items():
                if (key := left_key | right_key) not in result:
                    result[key] = term = first + tuple(n for n in second if not left_key >> n & 1)
                    self.check_limits(result, len(term))
            self.check_limits(result, len(right))
        return result

    def product(self, left: TermSet, operator: str, right: TermSet) -> TermSet:
        """Return two sets of terms joined by `*`, `/`, `%in%` or `:`."""
        match operator:
            case "*":
                return self.add(self.add(dict(left), right), self.interact(left, right))
            case "/":
                return self.add(dict(left), self.interact(self._together(left), right))
        return self.interact(left, self._together(right) if operator == "%in%" else right)

    def power(self, base: TermSet, order: int) -> TermSet:
        """Return `base ^ order`."""
        result, newest = dict(base), base
        for _ in range(order - 1):
            products = self.interact(base, newest)
            newest = {key: term for key, term in products.items() if key not in result}
            self.add(result, newest)
        return result

    def _together(self, terms: TermSet) -> TermSet:
        """Return the one term that holds every operand of these terms."""
        self.check_limits(terms, sum(map(len, terms.values())))
        return _one_term(number for term in terms.values() for number in term)

    def check_limits(self, terms: TermSet, steps: int) -> None:
        """Count some steps of work, and refuse the formula if it is past either limit."""
        self.steps += steps
        if len(terms) > MOST_COEFFICIENTS:
            raise FormulaError(
                f"The formula expands to more than {MOST_COEFFICIENTS:,} terms, which is the limit "
                "of a model's coefficients. Cross fewer variables, or to a lower order."
            )
        if self.steps > _MOST_STEPS:
            raise FormulaError(
                "The formula multiplies too many terms to be expanded within the limit. "
                "Write a power of a power as one power, and cross fewer variables."
            )
