"""The middle of the sandwich: the variance of the score, estimated from rows or from clusters."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from statlr.arrays import Array
from statlr.data.columns import joint_codes
from statlr.errors import DataError
from statlr.estimators.analysis import Analysis
from statlr.estimators.maximum import Maximum
from statlr.inference.row_statistics import leverage_of
from statlr.inference.units import units_drawn, ways_of
from statlr.likelihood.model import gram_pieces
from statlr.matrix.block import Block, Indicators
from statlr.matrix.matrix import Matrix
from statlr.model_frame.recipe import ModelFrame
from statlr.model_frame.rows import Rows

_VALUES_AT_ONCE = 2**19


def row_meat(analysis: Analysis, leverage_power: float) -> Array:
    """Sum each row's score times itself, after inflating it for its leverage."""
    estimate = analysis.estimate
    model, count = estimate.model, estimate.model.family.predictors

    def meat(rows: Rows) -> Array:
        frequency = rows.each_frequency
        if leverage_power:
            leverage = leverage_of(estimate, rows)
            scores = rows.matrix.map_blocks(
                lambda block, at: leverage(block, at).inflated_score(leverage_power),
                count,
                count**2,
            )
        else:
            scores = model.row_scores(rows, estimate.theta) / frequency
        if np.isnan(scores).any():
            raise DataError("A row has leverage 1, so HC2 and HC3 are undefined. Use HC0 or HC1.")

        def visit(block: Block, at: slice) -> dict[tuple[int, int], Any]:
            own = scores[:, at]
            together = (own != 0).astype(np.float32)
            pairs = np.argwhere(np.triu(together @ together.T)).tolist()
            return gram_pieces(block, ((a, b, own[a] * own[b] * frequency[at]) for a, b in pairs))

        return model.assemble(rows.matrix, rows.matrix.sum_blocks(visit, count))

    return analysis.working_rows("A robust covariance").total(meat)


def clustered_meat(analysis: Analysis) -> tuple[Array, list[int]]:
    """Return the meat, with G / (G - 1) for each way of clustering, and the clusters used."""
    estimate, names = analysis.estimate, analysis.recipe.roles.groups
    samples = analysis.rows_for("A clustered covariance").samples

    def one_way(by: tuple[str, ...]) -> tuple[Array, int]:
        outer, count = samples.total_by_key(
            lambda sample: _cluster_scores(estimate, sample, by),
            lambda sums: (sums.T @ sums, len(sums)),
        )
        if count < 2:
            raise DataError(f"Clustered errors need at least two clusters, and {by[0]!r} has one.")
        drawn = units_drawn(analysis, by, count)
        return outer * drawn / (drawn - 1), count

    ways, signs = zip(*ways_of(names), strict=True)
    meats, counts = zip(*map(one_way, ways), strict=True)
    return np.tensordot(signs, meats, 1), list(counts[: len(names)])


def _cluster_scores(
    estimate: Maximum, sample: ModelFrame, names: tuple[str, ...]
) -> Iterator[tuple["pd.Index[Any]", Array]]:
    """Yield the labels and summed scores of a batch of clusters at a time."""
    rows, layout = estimate.working_rows(sample.rows), estimate.model.layout
    columns = [sample.table[name].coded() for name in names]
    joint, _ = joint_codes([(column.values, len(column.levels)) for column in columns])
    codes, cells = pd.factorize(joint)
    scores = estimate.model.row_scores(rows, estimate.theta)
    batch = max(_VALUES_AT_ONCE // (len(scores) * max(rows.matrix.wide.spans[-1].stop, 1)), 1)
    order = np.argsort(codes, kind="stable") if len(cells) > batch else None
    edges = np.r_[0, np.cumsum(np.bincount(codes))]
    levels = [pd.Index(column.levels) for column in columns]
    for first in range(0, len(cells), batch):
        own = cells[first : first + batch].astype(np.int64)
        at = slice(None) if order is None else order[edges[first] : edges[first + len(own)]]
        matrix = rows.matrix if isinstance(at, slice) else rows.matrix.take(at)
        sums = _sums_by_group(matrix, Indicators(codes[at] - first, len(own)), scores[:, at])
        places = np.unravel_index(own, [len(column.levels) for column in columns], order="F")
        labels = [index[place] for index, place in zip(levels, places, strict=True)]
        yield pd.MultiIndex.from_arrays(labels) if len(labels) > 1 else labels[0], layout.pull(sums)


def _sums_by_group(matrix: Matrix, groups: Indicators, scores: Array) -> Array:
    """Return groups by predictors by columns."""

    def visit(block: Block, at: slice) -> Array:
        own = Indicators(groups.codes[at], groups.levels)
        return np.array([block.grouped(own, weights[at]) for weights in scores])

    return np.stack([matrix.wide.narrow(wide) for wide in matrix.sum_blocks(visit)], axis=1)
