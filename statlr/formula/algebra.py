"""Sums, products and powers of terms, which stop as soon as they pass the limit."""

from collections.abc import Hashable, Iterable
from typing import TypeAlias

from statlr.errors import FormulaError

MOST_COEFFICIENTS = 20_000
# Products whose terms mostly coincide could otherwise run for minutes below the limit.
_MOST_STEPS = 1_500_000

# Terms in their order. The key has a bit for each variable; the value lists their numbers.
Terms: TypeAlias = dict[int, tuple[int, ...]]


class Algebra:
    """Numbers the variables of one formula, and counts the work of expanding it."""

    def __init__(self) -> None:
        self.numbers: dict[Hashable, int] = {}
        self.steps = 0

    def terms(self, listed: Iterable[Iterable[Hashable]]) -> Terms:
        result: Terms = {}
        for term in listed:
            own = tuple(dict.fromkeys(self.numbers.setdefault(v, len(self.numbers)) for v in term))
            self.add(result, {sum(1 << number for number in own): own})
        return result

    def add(self, terms: Terms, others: Terms) -> Terms:
        """Extend `terms` in place."""
        for key, term in others.items():
            terms.setdefault(key, term)
        self.charge(terms, len(others))
        return terms

    def interact(self, left: Terms, right: Terms) -> Terms:
        result: Terms = {}
        for left_key, first in left.items():
            for right_key, second in right.items():
                if (key := left_key | right_key) not in result:
                    result[key] = term = first + tuple(n for n in second if not left_key >> n & 1)
                    self.charge(result, len(term))
            self.charge(result, len(right))
        return result

    def cross(self, left: Terms, right: Terms) -> Terms:
        return self.add(self.add(dict(left), right), self.interact(left, right))

    def nest(self, outer: Terms, inner: Terms) -> Terms:
        return self.add(dict(outer), self.interact(self._together(outer), inner))

    def within(self, inner: Terms, outer: Terms) -> Terms:
        return self.interact(inner, self._together(outer))

    def power(self, base: Terms, order: int) -> Terms:
        result, newest = dict(base), base
        for _ in range(order - 1):
            products = self.interact(base, newest)
            newest = {key: term for key, term in products.items() if key not in result}
            self.add(result, newest)
        return result

    def _together(self, terms: Terms) -> Terms:
        numbers = tuple(dict.fromkeys(number for term in terms.values() for number in term))
        self.charge(terms, sum(map(len, terms.values())))
        return {sum(1 << number for number in numbers): numbers}

    def charge(self, terms: Terms, steps: int) -> None:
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
