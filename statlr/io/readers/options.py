"""What a reader is told, and what it returns."""

import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from statlr.errors import DataError, suggestion
from statlr.model_frame.request import Request


class File(NamedTuple):
    """An open file, already decompressed."""

    path: Path
    # The extension that tells the format: `.csv` for `births.CSV.gz`.
    suffix: str
    content: BinaryIO


def cell_text(cell: object) -> str:
    """Return a cell as text without outer spaces, or "" if it is missing."""
    return "" if cell is None or cell != cell else unicodedata.normalize("NFC", str(cell)).strip()


@dataclass(frozen=True)
class ReadOptions:
    """What the model needs from a file, and the command line's options for reading it."""

    # Words that may name columns, by which the header is found.
    wanted: Collection[str]
    # What the model asks of a file with these columns.
    request: Callable[[Sequence[str]], Request]
    # The columns whose values only tell groups apart, and those that must hold numbers.
    groups: Collection[str]
    amounts: Collection[str]
    # Those of `groups` over which effects vary.
    random: Collection[str] = ()

    # How to read the file, where it does not say itself.
    sep: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    skip_rows: int | None = None
    sheet: str | None = None
    catalog: Path | None = None
    na: Sequence[str] = ()
    text: Sequence[str] = ()
    codes: Sequence[str] = ()

    @property
    def missing_texts(self) -> list[str]:
        """What means missing in a format that has no mark of its own for it."""
        return ["", *(self.na or ["NA"])]

    def names(self, header: Iterable[object]) -> list[str]:
        """Return the file's names, in the caller's letter case where that leaves no doubt."""
        names = [cell_text(name) for name in header]
        absent = {word.casefold(): word for word in sorted({*self.wanted, *self.text} - {*names})}
        spellings = Counter(name.casefold() for name in names)
        certain = {folded: word for folded, word in absent.items() if spellings[folded] == 1}
        return [n if n in self.wanted else certain.get(n.casefold(), n) for n in names]

    def columns(self, header: Iterable[object]) -> dict[int, str]:
        """Return the name of each column that the model reads, by its position."""
        names = self.names(header)
        if not any(names):
            raise DataError("The file has no header row; its first row must name the columns.")
        for option, given in (("--text", self.text), ("--codes", self.codes)):
            for name in set(given) - set(names):
                raise DataError(
                    f"{option} names {name!r}, which is not a column.{suggestion(name, names)}"
                )
        used = self.request(names).columns
        return {at: name for at, name in enumerate(names) if name in used}

    def renamed(self, header: Sequence[Any]) -> dict[Any, str]:
        """Return the name of each column that the model reads, by its spelling in the file."""
        return {header[at]: name for at, name in self.columns(header).items()}


@dataclass(frozen=True)
class Dataset:
    """The columns that the model reads, and what the file says about them."""

    frame: Any
    # Every name in the file.
    names: Sequence[str]
    labels: Mapping[str, str] = field(default_factory=dict)
    # For a column with value labels, the label of each code.
    value_labels: Mapping[str, Mapping[Any, str]] = field(default_factory=dict)
