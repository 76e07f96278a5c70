"""The random effects of a stored model. The groups' labels and effects are there only on request."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from statlr.analysis.analysis import Analysis
from statlr.analysis.fitted import require
from statlr.data.groups import Labels, as_labels
from statlr.errors import StatlrError
from statlr.estimators.mixed.estimate import MixedEstimate, Modes
from statlr.estimators.mixed.fit import MixedFit
from statlr.formula.design import Design
from statlr.formula.parsing.operands import Operand
from statlr.formula.parsing.random_terms import RandomTerm
from statlr.io.storage import consistency
from statlr.io.storage.encoding import Document
from statlr.likelihood.mixed.layout import RandomLayout
from statlr.model_frame.groupings import Grouping
from statlr.model_frame.recipe import Recipe


def written(analysis: Analysis, with_groups: bool) -> Document | None:
    fitted, recipe = analysis.fitted, analysis.recipe
    # First, since it refuses a fit that has none, or that was loaded without them.
    modes = require(fitted.random_effects, "random_effects=True").modes() if with_groups else None
    if not isinstance(fitted, MixedFit):
        return None
    if not with_groups:
        _check_terms_hold_no_labels(recipe)
    estimate, groupings = (
        fitted.estimate,
        (recipe if with_groups else recipe.without_groups()).random,
    )
    return {
        "groupings": [{**vars(g), "labels": _by_column(g.labels)} for g in groupings],
        "to_design": estimate.layout.to_design,
        "axes": estimate.layout.axes,
        "nodes": estimate.nodes,
        "movement": estimate.movement,
        "modes": modes,
    }


def _by_column(labels: "Labels | None") -> list[Any] | None:
    if labels is None:
        return None
    return [labels.get_level_values(at).to_numpy() for at in range(labels.nlevels)]


def _check_terms_hold_no_labels(recipe: Recipe) -> None:
    """Refuse where a term has learned a grouping's labels, and cannot do without them."""
    grouped = {grouping.columns[0] for grouping in recipe.random if len(grouping.columns) == 1}
    coded = {f.expression for design in recipe.designs for f in design.factors if f.levels}
    for term in (recipe.response.expression, *recipe.predictor_expressions):
        for name in grouped.intersection(term.columns):
            is_factor = name in term.labelled or (term.is_column and term in coded)
            if is_factor or (name in term.types and term.types[name].levels):
                raise StatlrError(
                    f"The term {term.label} holds the labels of {name!r}, so the file cannot leave "
                    "them out. Save with random_effects=True, or compute the term as a column."
                )


def term(intercept: bool, terms: list[Any], by: list[Any], correlated: bool) -> RandomTerm:
    effects = tuple(tuple(map(Operand._make, effect)) for effect in terms)
    return RandomTerm(intercept, effects, tuple(map(Operand._make, by)), correlated)


def grouping(stored: Document, designs: tuple[Design, ...]) -> Grouping:
    columns, labels = tuple(stored["columns"]), stored["labels"]
    if labels is not None:
        parts = [as_labels(part).rename(name) for part, name in zip(labels, columns, strict=True)]
        labels = parts[0] if len(parts) == 1 else pd.MultiIndex.from_arrays(parts)
    effects, blocks = tuple(stored["effects"]), tuple(map(tuple, stored["blocks"]))
    return Grouping(stored["name"], effects, blocks, stored["count"], labels, columns, designs)


def layout(stored: Document, recipe: Recipe) -> RandomLayout:
    columns = sum(len(grouping.effects) for grouping in recipe.random)
    plain = RandomLayout.of(recipe.random, recipe.response.predictors, np.eye(columns))
    to_design = consistency.sized(stored["to_design"], *plain.to_design.shape)
    return replace(
        plain, to_design=to_design, axes=consistency.sized(stored["axes"], *plain.axes.shape)
    )


def modes(stored: Document, recipe: Recipe, estimate: MixedEstimate) -> Modes | None:
    is_absent = {grouping.labels is None for grouping in recipe.random}
    consistency.require(is_absent == {stored["modes"] is None}, "the groups and their effects")
    if stored["modes"] is None:
        return None
    counts = [recipe.random[number].count for number in estimate.layout.grouping]
    values, sds = (
        [consistency.sized(*pair) for pair in zip(part, counts, strict=True)]
        for part in stored["modes"]
    )
    return Modes(values, sds)
