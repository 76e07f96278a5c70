"""What a reader is told."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Reading:
    # Names that the model may use, by which the header is found; and whether a dot takes the rest.
    wanted: Collection[str]
    wants_all: bool
    # The columns whose values only tell groups apart.
    labels: Collection[str]

    # How to read the file, where it does not say itself.
    sep: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    skip_rows: int | None = None
    sheet: str | None = None
    na: Sequence[str] = ()
    text: Sequence[str] = ()

    @property
    def missing_texts(self) -> list[str]:
        """What means missing in a format that has no mark of its own for it."""
        return ["", *(self.na or ["NA"])]

    def uses(self, name: object) -> bool:
        return self.wants_all or name in self.wanted
