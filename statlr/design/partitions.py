from pathlib import Path
from typing import Any


def read_parquet_folder(path: Path) -> Any:
    raise NotImplementedError
