"""What a prediction takes the random effects to be: the meaning of `random=`."""

from collections.abc import Callable
from functools import partial
from typing import Any

import pandas as pd

from statlr.analysis.analysis import Analysis
from statlr.analysis.fitted import Risks, require
from statlr.data.frames import Frame
from statlr.errors import DataError, StatlrError, check_choice
from statlr.model_frame.recipe import Recipe
from statlr.model_frame.rows import Rows

_HEADINGS = {"average": "averaged over groups", "within": "within-group"}


def recipe_for(analysis: Analysis, random: str, newdata: Any, default: str = "fitted") -> Recipe:
    """Check `random=`, and return the recipe that reads no more of new rows than it needs."""
    check_choice("random", random, ("fitted", "average", "zero"))
    recipe = analysis.recipe
    if not recipe.random:
        if random != default:
            raise StatlrError(
                f"random={random!r} is for a fit with random effects, such as (1 | g)."
            )
        return recipe
    if random != "fitted":
        return recipe.without_groups() if random == "average" else recipe.without_random()
    if any(grouping.labels is None for grouping in recipe.random):
        raise StatlrError(
            "This model was stored without its groups' effects. Pass random='average' for a new "
            "group or random='zero' for the median one, or save it with random_effects=True."
        )
    if newdata is not None and (absent := set(recipe.group_columns) - set(Frame(newdata).names)):
        raise DataError(
            f"The data have no column {min(absent)!r} to find each row's group by. Add it, or pass "
            "random='average' or random='zero'."
        )
    return recipe


def risks_for(analysis: Analysis, random: str, purpose: str) -> Callable[[Rows], Risks]:
    risks, effects = require(analysis.fitted.risks, purpose), analysis.fitted.random_effects
    return partial(effects.risks, random=random) if effects and random != "average" else risks


def labelled(analysis: Analysis, table: pd.DataFrame, random: str) -> pd.DataFrame:
    """Say in a table's heading whether its effects are "within" groups or their "average"."""
    if analysis.recipe.random:
        table.columns = table.columns.rename(f"{table.columns.name}, {_HEADINGS[random]}")
        table.attrs["random"] = random
    return table
