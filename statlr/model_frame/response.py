"""The outcome: which values it has, which is the event, and its codes on any rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from statlr.arrays import Array
from statlr.data.columns import Column, Label, plain_label
from statlr.data.frames import Table
from statlr.errors import DataError, StatlrError, listing
from statlr.formula.evaluation.expression import Expression
from statlr.formula.factors import (
    as_columns,
    check_defined,
    check_distinct_labels,
    numbers_of,
    ordered_levels,
)
from statlr.formula.functions.builtins import Counts
from statlr.formula.functions.levels import DeclaredFactor, in_given_order

Scale = Literal["binary", "nominal", "ordinal"]
MOST_OUTCOMES = {"nominal": 200, "ordinal": 1000}
# What single precision, or a file with six decimals, may change in a proportion.
_ROUNDING = 1e-6
_EVENT_AND_OTHER = {
    ("yes", "no"),
    ("true", "false"),
    ("case", "control"),
    ("success", "failure"),
    ("positive", "negative"),
}


@dataclass(frozen=True, eq=False)
class Response:
    """An outcome. For a binary one, `labels` are the non-event and the event."""

    expression: Expression
    scale: Scale
    labels: tuple[Label, ...] = ()
    reference: int = 0
    # Events out of trials: from `cbind`, or with the trials in a column.
    is_counts: bool = False
    trials: str | None = None
    # Whether the outcome gives the events' share of those trials; None until rows have shown it.
    is_proportion: bool | None = None
    # A share with no trials, which is read as one trial that partly succeeded.
    fractional: bool = False

    @property
    def label(self) -> str:
        return self.expression.label

    @property
    def predictors(self) -> int:
        """How many linear predictors have coefficients of their own."""
        return len(self.labels) - 1 if self.scale == "nominal" else 1

    @property
    def is_binary(self) -> bool:
        return self.scale == "binary"

    @property
    def reported(self) -> slice:
        """The outcomes that tables show: all, or of a binary outcome the event alone."""
        return slice(self.is_binary, None)

    def encode(self, table: Table, value: Any = None) -> tuple[Array, Array | None]:
        """Return each row's outcome code or share of events, and its trials if it has them."""
        value = self.expression.evaluate(table) if value is None else value
        if self.fractional:
            return self._shares(value, table), np.ones(len(table))
        if self.is_counts:
            events, trials = self._counts(value, table)
            return events / np.maximum(trials, 1), trials
        column = _outcome_column(value, self.label, table)
        codes = column.codes_in(self.labels)
        if codes.min(initial=0) < 0:
            raise DataError(
                f"The outcome {self.label!r} has {listing(column.take(codes < 0).coded().levels)} "
                f"in {table.row_label(codes < 0)}; the fit knows {listing(self.labels)}."
            )
        return codes, None

    def as_counts(self, value: Any) -> "Response | None":
        """Return this outcome as events out of trials, if its value or a keyword makes it that."""
        if self.scale != "binary" or not (
            isinstance(value, Counts) or self.trials or self.fractional
        ):
            return None
        if isinstance(value, Counts) and (self.trials or self.fractional):
            raise StatlrError("cbind gives the trials itself: drop trials= and fractional=.")
        return replace(self, labels=("failure", "success"), is_counts=True)

    def shows_proportions(self, table: Table, value: Any = None) -> bool:
        """Tell whether an outcome with a column of trials is a share of them, not a count."""
        if self.is_proportion is not None:
            return self.is_proportion
        values = self._numbers(self.expression.evaluate(table) if value is None else value, table)
        is_between = (values > 1e-12) & (values < 1 - _ROUNDING)
        return bool(is_between.any() and values.max() <= 1 + _ROUNDING)

    def _numbers(self, value: Any, table: Table) -> Array:
        column = as_columns(value, self.label, table)[0]
        return numbers_of(column, self.label, table).astype(np.float64)

    def _shares(self, value: Any, table: Table) -> Array:
        shares = self._numbers(value, table)
        # Shares that were summed or divided may miss an end by rounding alone.
        if (bad := np.abs(shares - 0.5) > 0.5 + _ROUNDING).any():
            raise DataError(
                f"{self.label!r} is {shares[bad][0]:g} in {table.row_label(bad)}, and a share "
                "lies between 0 and 1. Divide percentages by 100."
            )
        return np.clip(shares, 0, 1)

    def _counts(self, value: Any, table: Table) -> tuple[Array, Array]:
        slack: Array | float = _ROUNDING
        if self.trials is None:
            events = self._numbers(value.events, table)
            trials = events + self._numbers(value.failures, table)
        else:
            events, trials = self._numbers(value, table), table.numbers(self.trials, "trials")
            if self.shows_proportions(table, value):
                events, slack = events * trials, _ROUNDING * np.maximum(trials, 1)
        whole_events, whole_trials = np.round(events), np.round(trials)
        problems = {
            "whole numbers": (np.abs(events - whole_events) > slack)
            | (np.abs(trials - whole_trials) > _ROUNDING),
            "between 0 and the trials": (whole_events < 0) | (whole_events > whole_trials),
        }
        for requirement, bad in problems.items():
            if bad.any():
                raise DataError(
                    f"{self.label!r} gives {events[bad][0]:g} events out of {trials[bad][0]:g} "
                    f"trials in {table.row_label(bad)}. Events must be {requirement}; "
                    "cbind takes events and failures, and trials= the total."
                )
        return whole_events, whole_trials


def learn_response(
    blank: Response, table: Table, weights: Array | None, chosen: Any
) -> tuple[Response, Array, Array | None]:
    """Learn the outcome from the fitted rows. `chosen` is the event, the reference or the order."""
    expression, value = blank.expression.learn(table, weights)
    response = replace(blank, expression=expression)
    if counts := response.as_counts(value):
        if chosen is not None:
            raise StatlrError("Counts and shares are always those of the event: drop event=.")
        if counts.trials:
            counts = replace(counts, is_proportion=counts.shows_proportions(table, value))
        return counts, *counts.encode(table, value)
    column = _outcome_column(value, response.label, table)
    labels = ordered_levels(value, column.levels, response.label)
    if len(labels) < 2:
        raise DataError(
            f"The outcome {response.label!r} is {labels[0]!r} in every row used, so there is "
            "nothing to model. Check the rows that were selected or dropped."
        )
    if column.kind == "text" and not isinstance(value, DeclaredFactor):
        check_distinct_labels(labels, response.label)
        labels = tuple(sorted(labels, key=lambda label: str(label).casefold()))
    if blank.scale == "binary":
        response = replace(response, labels=_event_last(labels, chosen, response.label))
    elif len(labels) > MOST_OUTCOMES[blank.scale]:
        raise DataError(
            f"The outcome {response.label!r} has {len(labels):,} values, and this model takes at "
            f"most {MOST_OUTCOMES[blank.scale]:,}. Group or round them."
        )
    elif blank.scale == "nominal":
        reference = 0 if chosen is None else _position(chosen, labels, "reference")
        response = replace(response, labels=labels, reference=reference)
    else:
        is_ordered = column.kind == "ordered" or (
            isinstance(value, DeclaredFactor) and value.levels is not None
        )
        response = replace(response, labels=_in_order(labels, chosen, is_ordered, response.label))
    return response, column.codes_in(response.labels), None


def _outcome_column(value: Any, label: str, table: Table) -> Column:
    column, *others = as_columns(value, label, table)
    if others:
        raise DataError(f"The outcome {label!r} has several columns; for counts, use cbind(s, f).")
    if not column.is_coded:
        numbers_of(column, label, table)
    check_defined(column, label, table)
    return column.coded()


def _position(label: Any, labels: Sequence[Label], keyword: str) -> int:
    if plain_label(label) not in labels:
        raise DataError(
            f"{keyword}={label!r} is not among the outcome's values, {listing(labels)}."
        )
    return labels.index(plain_label(label))


def _event_last(labels: tuple[Label, ...], event: Any, name: str) -> tuple[Label, ...]:
    if len(labels) > 2 or any(isinstance(label, float) and 0 < label < 1 for label in labels):
        counts = "For counts or proportions, give trials=, or fractional=True if there are none. "
        counts *= not isinstance(labels[0], str)
        raise DataError(
            f"logit needs an outcome with two values, but {name!r} has {listing(labels)}. {counts}"
            f"For categories, use mnlogit or ologit, or name one: I({name} == {labels[-1]!r}) ~ ..."
        )
    if event is not None:
        event_is_first = _position(event, labels, "event") == 0
    else:
        event_is_first = tuple(str(label).strip().lower() for label in labels) in _EVENT_AND_OTHER
    return labels[::-1] if event_is_first else labels


def _in_order(
    labels: tuple[Label, ...], order: Any, is_ordered: bool, name: str
) -> tuple[Label, ...]:
    if order is not None:
        return in_given_order(labels, order, "order=")
    if is_ordered:
        return labels
    if any(isinstance(label, str) for label in labels):
        raise DataError(
            f"The outcome {name!r} has the labels {listing(labels)}, whose order is unknown. "
            "List them from lowest to highest in order=[...]."
        )
    return tuple(sorted(labels))
