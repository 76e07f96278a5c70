"""The functions that fit a model."""

import sys
from collections import ChainMap
from collections.abc import Mapping
from typing import Any

from statlr.design.formula import parse
from statlr.design.frames import Frame
from statlr.design.sample import Roles
from statlr.errors import FormulaError, warn
from statlr.estimation.pipeline import analyse
from statlr.estimation.specification import (
    Method,
    ModelName,
    Penalty,
    Specification,
    checked_roles,
)
from statlr.fit import Fit
from statlr.inference.notes import warnings_for


def logit(
    formula: str,
    data: Any,
    *,
    event: Any = None,
    trials: str | None = None,
    method: Method = "newton",
    penalty: Penalty = None,
    freq_weights: str | None = None,
    offset: str | None = None,
    missing: str = "drop",
) -> Fit:
    """Fit a binary outcome, or events out of trials."""
    roles = checked_roles(trials=trials, freq_weights=freq_weights, offset=offset)
    return _fit(
        "logit", formula, data, roles, chosen=event, method=method, penalty=penalty, missing=missing
    )


def mnlogit(
    formula: str,
    data: Any,
    *,
    reference: Any = None,
    method: Method = "newton",
    penalty: Penalty = None,
    freq_weights: str | None = None,
    offset: str | None = None,
    missing: str = "drop",
) -> Fit:
    """Fit an unordered outcome."""
    roles = checked_roles(freq_weights=freq_weights, offset=offset)
    return _fit(
        "mnlogit",
        formula,
        data,
        roles,
        chosen=reference,
        method=method,
        penalty=penalty,
        missing=missing,
    )


def _fit(model: ModelName, formula: str, data: Any, roles: Roles, **options: Any) -> Fit:
    if not isinstance(formula, str):
        raise FormulaError("The formula comes first, as text: logit('y ~ x', data).")
    frame = Frame(data, snapshot=True)
    specification = Specification(model, parse(formula, frame.names, roles.names), roles, **options)
    analysis = analyse(specification, frame, _callers_names())
    for message in warnings_for(analysis):
        warn(message)
    return Fit(analysis)


def _callers_names() -> Mapping[str, Any]:
    frame = sys._getframe(3)
    return ChainMap(frame.f_locals, frame.f_globals)
