"""The rows that predictions are tested on, and how they were sampled."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from statlr.analysis.analysis import Analysis
from statlr.data.frames import Frame, Table
from statlr.data.sources import Source
from statlr.errors import DataError, StatlrError, listing
from statlr.inference.conditioning import recipe_for
from statlr.model_frame.frame import ModelFrame
from statlr.model_frame.request import Request, model_frames
from statlr.model_frame.roles import Roles
from statlr.sampling.units import Sampling, grouping_ways, tables_of, with_groups_as_clusters


class Declared(NamedTuple):
    """What the caller says of new rows. True stands for the fit's own columns."""

    weights: bool | str = True
    freq_weights: str | None = None
    prob_weights: str | None = None
    cluster: bool | str | Sequence[str] = True


class HeldOut(NamedTuple):
    frames: Source[ModelFrame]
    sampling: Sampling
    dropped: int


def rows_to_test(
    analysis: Analysis, newdata: Any, declared: Declared, random: str = "average"
) -> HeldOut:
    """Return the fitted rows, or the usable ones of new data."""
    recipe, dispersion = analysis.recipe, analysis.variance.dispersion
    reading = recipe_for(analysis, random, newdata, default="average")
    if newdata is None:
        if any(given is not default for given, default in zip(declared, Declared(), strict=True)):
            raise StatlrError(
                "The fitted rows keep their own weights and clusters; pass them as newdata to use others."
            )
        data = analysis.sample.data_for("evaluate without new data")
        return HeldOut(data.frames, Sampling.of(recipe, data.source, dispersion), 0)
    frame = Frame(newdata)
    roles, unknown_weights = _weighted(with_groups_as_clusters(recipe), declared, frame)
    roles, unknown_clusters = _clustered(roles, declared.cluster, frame)
    is_as_fitted = declared._replace(cluster=True) == Declared()
    reading = replace(
        reading, roles=roles, weight_scale=recipe.weight_scale if is_as_fitted else 1.0
    )
    frames = model_frames(frame, Request.of(reading), reading)
    groupings = grouping_ways(recipe) if declared.cluster is True and roles.cluster else ()
    sampling = Sampling.under(recipe, roles, frame, dispersion, groupings)
    dropped = frames.total(lambda piece: piece.accounting.given - piece.accounting.used)
    unknown = unknown_weights or unknown_clusters or sampling.unknown
    return HeldOut(frames, replace(sampling, unknown=unknown), dropped)


def _weighted(roles: Roles, declared: Declared, frame: Frame) -> tuple[Roles, str | None]:
    """Return the roles with the weights of new rows, and a doubt about their kind if there is one."""
    weights = declared.weights
    named = Roles.of(freq_weights=declared.freq_weights, prob_weights=declared.prob_weights)
    stated = replace(roles, freq_weights=named.freq_weights, prob_weights=named.prob_weights)
    if weights is True and not named.names:
        if absent := {roles.freq_weights, roles.prob_weights} - {None, *frame.names}:
            raise DataError(
                f"The data lack the fit's weights, {absent.pop()!r}. Pass weights=False, or a column."
            )
        return roles, None
    if isinstance(weights, bool):
        return stated, None
    if not isinstance(weights, str):
        raise StatlrError("weights= takes the name of a column, True or False.")
    if named.names:
        raise StatlrError("Name the weights once: in weights=, or by their kind.")

    def shown(table: Table) -> tuple[bool, bool]:
        values = table.numbers(weights, "weights")
        return bool((values != np.round(values)).any()), bool((values > 1).any())

    has_fractions, has_repeats = tables_of(frame, [weights], shown).total(lambda flags: flags)
    fitted = {name for name in (roles.freq_weights, roles.prob_weights) if name is not None}
    like = fitted & {weights} or fitted
    if has_fractions or like == {roles.prob_weights}:
        return replace(stated, prob_weights=weights), None
    doubt = (
        f"The whole numbers in {weights!r} may count rows or be sampling weights. Name them in "
        "freq_weights= or prob_weights=."
    )
    is_clear = like == {roles.freq_weights} or not has_repeats
    return replace(stated, freq_weights=weights), None if is_clear else doubt


def _clustered(roles: Roles, cluster: Any, frame: Frame) -> tuple[Roles, str | None]:
    """Return the roles with the clusters of new rows, and a doubt if the fit's are not there."""
    if cluster is not True:
        return replace(roles, cluster=Roles.of(None if cluster is False else cluster).cluster), None
    if absent := [name for name in roles.cluster if name not in frame.names]:
        return replace(roles, cluster=()), (
            f"The data lack the fit's clusters, {listing(absent)}. Name theirs in cluster=, or pass "
            "cluster=False if these rows are independent."
        )
    return roles, None
