"""Data that are read by adding a function over their pieces: one in memory, or many on Dask."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from statlr.arrays import Array
from statlr.parallel import add_all

T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)
R = TypeVar("R")
# Batches of rows, each with an index that gives every row's key.
KeyedRows = Iterable[tuple[Any, Array]]


class Source(ABC, Generic[T_co]):
    """Data that are read by adding up a function over their pieces."""

    in_memory = False

    @abstractmethod
    def total(self, function: Callable[[T_co], R]) -> R:
        """Add `function(piece)` over all pieces, as `parallel.add` does."""

    @abstractmethod
    def total_by_key(self, keyed: Callable[[T_co], KeyedRows], function: Callable[[Array], R]) -> R:
        """Add up the rows that share a key, then add `function(rows)` over batches of those sums.

        `keyed(piece)` yields batches of keys and rows, and never repeats a key within a piece.
        """

    @abstractmethod
    def map(self, function: Callable[[T_co], R]) -> "Source[R]":
        """Return the source whose pieces are `function(piece)`."""

    @abstractmethod
    def whole(self, purpose: str = "This") -> T_co:
        """Return all rows at once, or raise an error saying that `purpose` needs them."""

    def beside(self, other: "Source[R]", purpose: str) -> "Source[tuple[T_co, R]]":
        """Return the source whose pieces pair this one's with another's."""
        return InMemory((self.whole(purpose), other.whole(purpose)))


@dataclass(frozen=True, eq=False)
class InMemory(Source[T]):
    """A source of one piece."""

    piece: T

    in_memory = True

    def total(self, function: Callable[[T], R]) -> R:
        return function(self.piece)

    def total_by_key(self, keyed: Callable[[T], KeyedRows], function: Callable[[Array], R]) -> R:
        return add_all(function(rows) for _, rows in keyed(self.piece))

    def map(self, function: Callable[[T], R]) -> Source[R]:
        return InMemory(function(self.piece))

    def whole(self, purpose: str = "This") -> T:
        return self.piece
