"""Reading data files for the command line, as people save them.

`read` opens a file and hands it to the reader of its format: `delimited`, `excel`, `parquet` or
`spss_sas_stata`. The first two give a grid of cells, in which `data_rows` finds the header and the
data, and whose cells `typed_columns` reads. The others give typed columns already.
"""

from pathlib import Path

from statlr.errors import DataError, StatlrError
from statlr.io.readers.compression import opened
from statlr.io.readers.delimited import from_text
from statlr.io.readers.excel import EXCEL, from_excel
from statlr.io.readers.options import Dataset, ReadOptions
from statlr.io.readers.parquet import PARQUET, from_folder, from_parquet
from statlr.io.readers.spss_sas_stata import LABELLED, from_labelled
from statlr.io.readers.typed_columns import from_frame

__all__ = ["Dataset", "ReadOptions", "from_frame", "read"]

_READERS = {
    **dict.fromkeys(EXCEL, from_excel),
    **dict.fromkeys(LABELLED, from_labelled),
    **dict.fromkeys(PARQUET, from_parquet),
}


def read(path: Path, options: ReadOptions) -> Dataset:
    """Read a file into a pandas frame, or a folder into a Dask one."""
    try:
        if path.is_dir():
            return from_folder(path, options)
        with opened(path) as file:
            return _READERS.get(file.suffix, from_text)(file, options)
    except StatlrError:
        raise
    except UnicodeError:
        raise DataError(
            f"{path} is not {options.encoding or 'UTF-8'} text. Give its --encoding: cp1252 for a CSV "
            "from Excel on Windows, or utf-16 for Excel's Unicode text."
        ) from None
    except Exception as error:  # Each reader has its own types for a file that it cannot read.
        raise DataError(f"{path} cannot be read: {' '.join(str(error).split())}") from error
