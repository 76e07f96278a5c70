"""Opening a file, which may be compressed."""

import bz2
import gzip
import io
import lzma
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import BinaryIO

from statlr.errors import DataError, listing
from statlr.io.readers.options import File


def _from_zstd(packed: bytes) -> bytes:
    import pyarrow

    return bytes(pyarrow.input_stream(pyarrow.py_buffer(packed), "zstd").read())


_UNPACK: dict[str, Callable[[bytes], bytes]] = {
    ".gz": gzip.decompress,
    ".bz2": bz2.decompress,
    ".xz": lzma.decompress,
    ".zst": _from_zstd,
}
_UNREAD = (".tar", ".tgz", ".7z", ".rar", ".rds", ".rda", ".rdata", ".feather", ".json", ".numbers")


@contextmanager
def opened(path: Path) -> Iterator[File]:
    name = path.name
    content: BinaryIO
    if unpack := _UNPACK.get(path.suffix.lower()):
        name, content = path.stem, io.BytesIO(unpack(path.read_bytes()))
    elif path.suffix.lower() == ".zip":
        name, content = _only_member(path)
    else:
        # A pipe can be read only once.
        content = path.open("rb") if path.is_file() else io.BytesIO(path.read_bytes())
    with content:
        if (suffix := Path(name).suffix.lower()) in _UNREAD:
            raise DataError(
                f"statlr does not read {suffix} files; save the table as CSV or Parquet."
            )
        yield File(path, suffix, content)


def _only_member(path: Path) -> tuple[str, BinaryIO]:
    with zipfile.ZipFile(path) as archive:
        files = [member.filename for member in archive.infolist() if not member.is_dir()]
        # macOS adds hidden files to an archive.
        names = [name for name in files if not PurePosixPath(name).name.startswith(".")]
        if len(names) != 1:
            held = listing(names) or "no files"
            raise DataError(f"{path} holds {held}; unpack it, and name one.")
        return names[0], io.BytesIO(archive.read(names[0]))
