"""Each group's own effects."""

from typing import Any

import numpy as np
import pandas as pd

from statlr.analysis.analysis import Analysis
from statlr.analysis.fitted import require
from statlr.inference.distributions import critical_value
from statlr.inference.estimates import labelled_table


def group_labels(analysis: Analysis, group: str) -> "pd.Index[Any]":
    """Return a grouping's labels, as tuples if it has several columns."""
    (labels,) = (grouping.labels for grouping in analysis.recipe.random if grouping.name == group)
    assert labels is not None
    return labels.to_flat_index() if isinstance(labels, pd.MultiIndex) else labels


def random_effects(analysis: Analysis, level: float) -> pd.DataFrame:
    random, critical = (
        require(analysis.fitted.random_effects, "random_effects"),
        critical_value(level),
    )
    effects, (values, sds) = random.effects, random.modes()
    labels = {group: group_labels(analysis, group) for group in {e.group for e in effects}}
    levels = [labels[effect.group] for effect in effects]
    # Left to itself, pandas would turn whole numbers into floats beside another grouping's floats.
    if len({part.dtype for part in levels}) > 1:
        levels = [part.astype(object) for part in levels]
    counts, estimate, error = list(map(len, values)), np.concatenate(values), np.concatenate(sds)

    def named(part: str) -> "pd.Index[Any]":
        names: pd.Index[Any] = pd.Index([getattr(effect, part) for effect in effects])
        return names.repeat(counts)

    columns = {
        "group": named("group"),
        "level": pd.Series(np.concatenate([part.to_numpy() for part in levels])),
        **({} if effects[0].outcome is None else {"outcome": named("outcome")}),
        "term": named("term"),
        "estimate": estimate,
        "std_error": error,
        "conf_low": estimate - critical * error,
        "conf_high": estimate + critical * error,
    }
    return labelled_table(columns, None, level, "conditional")
