"""Numbers that are held as text, and their decimal mark."""

import re
from collections.abc import Collection, Mapping
from typing import Any

from statlr.errors import DataError, listing

_GAPS = " \xa0\u202f\u2009'’"
_CURRENCIES = "$€£¥₹"
_DIGITS = {
    ".": rf"\d*\.?\d+|\d+\.|[1-9]\d{{0,2}}([,{_GAPS}]\d{{3}})+(\.\d+)?",
    ",": rf"\d*,?\d+|[1-9]\d{{0,2}}([.{_GAPS}]\d{{3}})+(,\d+)?",
}
_UNIT = rf"([{_GAPS}]?[{_CURRENCIES}][{_GAPS}]?)?"
# Accountants write -5 as (5), and Excel marks a number as text with an apostrophe.
_FORMS = r"'?{unit}([-+−]?{unit}({digits})([eE][-+]?\d+)?|\({unit}({digits}){unit}\)){unit}"
_NUMBER = {
    # The usual form comes first, for speed.
    mark: re.compile(rf"-?\d+(?:[{mark}]\d+)?|" + _FORMS.format(unit=_UNIT, digits=digits))
    for mark, digits in _DIGITS.items()
}
_TO_PLAIN = {
    ".": str.maketrans("−(", "--", f",){_GAPS}{_CURRENCIES}"),
    ",": str.maketrans("−(,", "--.", f".){_GAPS}{_CURRENCIES}"),
}
# These mean "missing" in a column of numbers. In a column of labels, they are labels.
_NO_NUMBER = ("n/a", "nan", "null", "none", ".", "<na>", r"\n")


def parse_number(text: str, decimal: str | None) -> int | float | None:
    """Return the number that text spells, if any. Without a known mark, a comma makes it text."""
    if not _NUMBER[decimal or "."].fullmatch(text) or (decimal is None and "," in text):
        return None
    plain = text.translate(_TO_PLAIN[decimal or "."])
    return int(plain) if plain.lstrip("+-").isdigit() else float(plain)


def as_numbers(cells: list[Any], decimal: str | None) -> list[Any]:
    """Read a column's distinct cells as numbers, if all of them are, in one currency at most."""
    values = []
    for cell in cells:
        value = parse_number(cell, decimal) if isinstance(cell, str) else cell
        if value is None and cell is not None and cell.lower() not in _NO_NUMBER:
            return cells
        values.append(value)
    texts = _texts(cells)
    # Without a plain number among them, (1) and (2) are labels.
    is_all_text = len(texts) == len(cells) - cells.count(None)
    is_labels = is_all_text and all(text.startswith("(") for text in texts)
    if is_labels or len(set("".join(texts)).intersection(_CURRENCIES)) > 1:
        return cells
    return values if any(isinstance(value, int | float) for value in values) else cells


def _texts(cells: Collection[Any]) -> list[str]:
    return [cell for cell in cells if isinstance(cell, str) and cell.lower() not in _NO_NUMBER]


def decimal_mark(columns: Mapping[str, Collection[Any]], sep: str | None) -> str | None:
    """Return the mark that these columns' distinct cells show, or None if they need none."""
    shown, doubtful = {}, []
    for name, cells in columns.items():
        texts = _texts(cells)
        marked = [text for text in texts if "," in text or "." in text]
        marks = [mark for mark, pattern in _NUMBER.items() if all(map(pattern.fullmatch, texts))]
        if not marks:
            _check_not_nearly_numbers(name, cells)
        elif marked and len(marks) == 1:
            other = _NUMBER["." if marks == [","] else ","]
            shown[marks[0]] = next(text for text in marked if not other.fullmatch(text))
        else:
            doubtful += marked
    if len(shown) > 1:
        raise DataError(
            f"The numbers use both decimal marks, as in {listing(shown.values())}. Correct them, "
            "or give --decimal, or name a column of labels in --text."
        )
    mark = next(iter(shown), None)
    for text in doubtful:
        # Between commas, 1.234 is hardly ever a thousand; between semicolons, it may well be.
        if (sep == ";" or "," in text) if mark is None else (mark == sep and "." in text):
            raise DataError(
                f"{text!r} could be a decimal or have a thousands separator. Give "
                "--decimal , or --decimal ."
            )
    return mark


def _check_not_nearly_numbers(name: str, cells: Collection[Any]) -> None:
    """Name what spoils a column of numbers, where it would later pass for a factor or be unclear."""
    texts = _texts(cells)
    dashed = [text for text in texts if text.endswith("-")]
    if 0 < len(dashed) < sum(cell is not None for cell in cells) and any(
        all(pattern.fullmatch(text.removesuffix("-")) for text in texts)
        for pattern in _NUMBER.values()
    ):
        raise DataError(
            f"{name!r} has {dashed[0]!r}, which could be a negative number or a label. Put the "
            f"minus sign first; or, if the column is a factor, write C({name})."
        )
    if not any("," in text for text in texts):
        return
    misfits = ([text for text in texts if not form.fullmatch(text)] for form in _NUMBER.values())
    if 2 * len(strays := min(misfits, key=len)) < len(texts):
        raise DataError(
            f"{name!r} holds numbers, except for {listing(strays, 5)}. Correct that, or name it in "
            f"--na if it means missing; or, if the column is a factor, write C({name})."
        )
