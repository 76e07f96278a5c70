"""The groups of a Dask frame: finding them all, and model frames that hold each one whole."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from statlr.arrays import Array
from statlr.data.categories import concatenated
from statlr.data.frames import Frame
from statlr.data.groups import code_groups
from statlr.data.partitions import Partitions
from statlr.data.selection import Selection
from statlr.data.shuffle import CodedRows, by_group
from statlr.errors import DataError, StatlrError, listing
from statlr.model_frame.frame import ModelFrame
from statlr.model_frame.groupings import Grouped, learn_groups
from statlr.model_frame.recipe import Recipe, with_trials
from statlr.model_frame.request import Request


def check_one_grouping(request: Request) -> None:
    names = {frozenset(t.written.columns): ":".join(t.written.columns) for t in request.random}
    if len(names) > 1:
        raise StatlrError(
            f"Random effects over more than one grouping ({listing(names.values())}) are not "
            "available on a Dask frame. Fit them in memory."
        )


@dataclass(frozen=True, eq=False)
class SeenGroups:
    """The grouping columns, in one row for each group. It adds across partitions."""

    rows: pd.DataFrame

    @classmethod
    def of(cls, request: Request, frame: Frame, selection: Selection) -> "SeenGroups":
        codes, labels = code_groups(selection.table, names := request.group_columns)
        example = np.zeros(len(labels), dtype=np.intp)
        example[codes] = _places(selection)
        columns = frame.native[list(frame.keys_of(names).values())]
        return cls(columns.iloc[example].reset_index(drop=True))

    def __add__(self, other: "SeenGroups") -> "SeenGroups":
        return SeenGroups(concatenated([self.rows, other.rows]).drop_duplicates(ignore_index=True))

    def taught(self, request: Request, recipe: Recipe) -> Recipe:
        """Give a recipe that was learned from some rows the groups of all."""
        _, labels = learn_groups(request.random, Frame(self.rows).read(request.group_columns))
        return replace(
            recipe, random=(replace(recipe.random[0], count=len(labels), labels=labels),)
        )


def grouped_frames(
    pieces: Partitions[Frame], request: Request, recipe: Recipe
) -> Partitions[ModelFrame]:
    """Return model frames that share no group. The codes are those of the recipe's labels."""
    (grouping,), columns = recipe.random, request.columns
    name, unlabelled = grouping.name, recipe.without_groups()
    in_terms = {column for expression in request.expressions for column in expression.columns}

    def coded(piece: Frame) -> CodedRows | None:
        selection = with_trials(recipe.response, request.usable(piece.read(columns)))
        if not len(selection.table):
            return None
        rows = piece.rows(_places(selection)).copy(deep=False)
        # Every slice of a categorical would carry the list of all groups.
        for key in piece.keys_of(set(grouping.columns) - in_terms).values():
            if isinstance(rows[key].dtype, pd.CategoricalDtype):
                rows[key] = np.asarray(rows[key])
        if (codes := grouping.codes(selection.table)).min() < 0:
            raise DataError(
                f"The group of {selection.table.row_label(codes < 0)} was not in {name!r} when it "
                "was first read. Give it one type in all partitions, and leave the files unchanged."
            )
        return CodedRows(rows, codes)

    # This goes to the workers on every pass, so it holds no labels.
    def applied(rows: CodedRows) -> ModelFrame:
        piece = Frame(rows.frame)
        table = piece.read(columns)
        grouped = Grouped.of(unlabelled.random, table)._replace(codes={name: rows.codes})
        return unlabelled.model_frame(piece, Selection.of(table), grouped=grouped)

    return by_group(pieces.map(coded), grouping.count).map(applied)  # type: ignore[arg-type]


def _places(selection: Selection) -> Array:
    return np.arange(len(selection.table)) if selection.positions is None else selection.positions
