"""Data files for the command line, as people save them."""

from pathlib import Path
from typing import Any

from statlr.errors import DataError
from statlr.readers.cells import tidied
from statlr.readers.excel import from_excel
from statlr.readers.options import Reading
from statlr.readers.text import from_text
from statlr.readers.typed import PARQUET, from_parquet, from_stata, masked

__all__ = ["Reading", "masked", "read"]

_EXCEL = (".xlsx", ".xlsm", ".xls", ".ods")
_COMPRESSED = (".gz", ".zip", ".bz2", ".xz", ".zst")


def read(path: Path, how: Reading) -> Any:
    """Return a file as a pandas frame, or a folder as a Dask one."""
    suffix = path.suffix.lower()
    try:
        if path.is_dir() or suffix in PARQUET:
            return from_parquet(path, how)
        if suffix == ".dta":
            return from_stata(path, how)
        if suffix in _COMPRESSED:
            raise DataError(f"{path} is compressed; unpack it first.")
        frame, decimal = (from_excel if suffix in _EXCEL else from_text)(path, how)
    except (DataError, OSError):
        raise
    except UnicodeError:
        raise DataError(
            f"{path} is not {how.encoding or 'UTF-8'} text. Give its --encoding: cp1252 for a CSV "
            "from Excel on Windows, or utf-16 for Excel's Unicode text."
        ) from None
    except Exception as error:  # Each reader has its own types for a file that it cannot read.
        raise DataError(f"{path} cannot be read: {' '.join(str(error).split())}") from error
    return tidied(frame, decimal, how)
