"""The groups over which effects vary."""

from dataclasses import dataclass
from typing import Any

import pandas as pd


@dataclass(frozen=True, eq=False)
class Grouping:
    """One way of grouping the rows, with the effects that each of its groups has."""

    # Such as "school" or "school:class". The rows' codes are in `Rows.groupings` under this name.
    name: str
    # The names of its columns in `Rows.random`, which holds those of every grouping in turn.
    effects: tuple[str, ...]
    # The effects, by their places in `effects`, that are correlated with each other.
    blocks: tuple[tuple[int, ...], ...]
    count: int
    # In the order of their codes. None in a model that was stored without them.
    labels: "pd.Index[Any] | None"
