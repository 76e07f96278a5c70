"""How a report's tables name a variable's changes, and set them out in rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from statlr.effects import variables
from statlr.effects.variables import Variable
from statlr.report.document import Row
from statlr.report.numbers import exact
from statlr.report.subject import Subject


def change_label(subject: Subject, own: Variable, low: Any, high: Any) -> str:
    """Say what is compared, without the variable's name."""
    if own.levels is not None:
        return subject.names.level(
            own.name, next(label for label, value in own.levels.items() if value == high)
        )
    change = subject.changes[own.name]
    is_step = not np.ndim(change) and variables.is_linear(subject.analysis.recipe.design, own.name)
    return step_label(change) if is_step else f"{exact(high)} against {exact(low)}"


def step_label(step: Any) -> str:
    return f"per {'unit' if step == 1 else exact(step)}"


def variable_rows(
    subject: Subject, own: Variable, lines: Sequence[tuple[str, list[str]]], last: list[str]
) -> list[Row]:
    """Lay out one variable: on one line if it has one, else beneath its name and reference level."""
    name, width = subject.names.column(own.name), len(lines[0][1])
    if own.levels is None and len(lines) == 1:
        return [Row([f"{name}, {lines[0][0]}", *lines[0][1], *last])]
    if own.levels is not None:
        lines = [
            (subject.names.level(own.name, next(iter(own.levels))), ["reference"] * width),
            *lines,
        ]
    return [
        Row([name, *[""] * width, *last]),
        *(Row([label, *cells, *[""] * len(last)], "indented") for label, cells in lines),
    ]
