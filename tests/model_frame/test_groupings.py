import copy
import gc
from decimal import Decimal

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from statlr import DataError, StatlrError
from statlr.data.frames import Frame
from statlr.formula.parsing.parser import parse
from statlr.model_frame.reading import read_sample
from statlr.model_frame.request import Request
from statlr.model_frame.roles import Roles


def sample_of(terms, data):
    frame = Frame(data)
    formula = parse(f"y ~ {terms}", frame.names)
    return read_sample(Request.resolve(formula, frame.names, {}, Roles()), frame)


def new_rows(recipe, data, skip_unseen=False):
    return recipe.predictable(Frame(data).read(recipe.predictor_columns), skip_unseen)[1]


@pytest.fixture
def data():
    at = np.arange(60)
    f = np.array(["u", "v", "w"])[at % 3]
    return pd.DataFrame({"y": at % 2, "x": np.sin(at), "f": f, "g": at % 5 * 10, "h": at // 30})


def test_terms_on_one_grouping_merge_and_their_columns_follow_each_other(data):
    sample = sample_of("(1 | g:h) + (f || h) + (0 + x + I(x^2) | h:g)", data)
    cells, halves = sample.recipe.random
    assert (cells.name, cells.count, cells.blocks) == ("g:h", 10, ((0,), (1, 2)))
    assert halves.effects == ("Intercept", "f[T.v]", "f[T.w]")
    assert halves.blocks == ((0,), (1,), (2,))
    ones = np.ones(60)
    expected = [ones, data.x, data.x**2, ones, data.f == "v", data.f == "w"]
    np.testing.assert_allclose(sample.whole().rows.random, expected)


def test_new_rows_use_what_the_left_of_the_bar_learned(data):
    sample = sample_of("(scale(x) + f | g)", data)
    np.testing.assert_allclose(
        new_rows(sample.recipe, data.tail(2)).random, sample.whole().rows.random[:, -2:]
    )
    unseen = data.head(2).assign(f=["u", "new"])
    assert len(new_rows(sample.recipe, unseen, skip_unseen=True)) == 1
    with pytest.raises(DataError, match="never saw"):
        new_rows(sample.recipe, unseen)


LABELS = {
    "floats": lambda g: g / 4,
    "single": lambda g: (g / 100).astype("float32"),
    "long": lambda g: g // 10 + 2**60,
    "unsigned": lambda g: g.astype("uint64") + np.uint64(2**63),
    "negative": lambda g: (g * 6 - 120).astype("int8"),
    "nullable": lambda g: g.astype("Int64"),
    "decimal": lambda g: g.map(Decimal),
    "text": lambda g: g.map("{:03}".format),
    "unused categories": lambda g: g.astype(pd.CategoricalDtype(range(50))),
    "dates": lambda g: pd.to_datetime(g, unit="D"),
}


@pytest.mark.parametrize("kind", LABELS)
def test_labels_of_any_type_make_the_same_groups(data, kind):
    labelled = data.assign(g=LABELS[kind](data.g))
    sample = sample_of("(1 | g)", labelled)
    assert sample.recipe.random[0].count == 5
    assert (sample.whole().rows.groupings["g"] == data.g // 10).all()
    assert new_rows(sample.recipe, labelled.tail(2)).groupings["g"].tolist() == [3, 4]


CELLS = st.lists(st.tuples(st.sampled_from([-3, 0, 1, 10**12]), st.sampled_from("abc")), min_size=1)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(CELLS, CELLS)
def test_a_row_has_the_code_of_its_labels(fitted, new):
    fitted = [(0, "a"), (1, "b"), *fitted]
    data = pd.DataFrame(fitted, columns=["g", "h"]).assign(y=np.arange(len(fitted)) % 2)
    sample, known = sample_of("(1 | g:h)", data), sorted(set(fitted))
    assert sample.recipe.random[0].labels.tolist() == known
    assert sample.whole().rows.groupings["g:h"].tolist() == list(map(known.index, fitted))
    codes = new_rows(sample.recipe, pd.DataFrame(new, columns=["g", "h"])).groupings["g:h"]
    assert codes.tolist() == [known.index(cell) if cell in known else -1 for cell in new]


def test_a_missing_group_drops_a_fitted_row_but_not_a_new_one(data):
    sample = sample_of("(1 | h/g)", data.assign(g=data.g.mask(data.g == 0)))
    assert sample.accounting.missing == {"g": 12}
    assert [grouping.count for grouping in sample.recipe.random] == [2, 8]
    codes = new_rows(sample.recipe, {"h": [1.0, 1, 1, None], "g": [10, None, 0, 10]}).groupings
    assert (codes["h"].tolist(), codes["h:g"].tolist()) == ([1, 1, 1, -1], [4, -1, -1, -1])


def test_a_recipe_can_do_without_the_groups(data):
    recipe = sample_of("(x | g)", data).recipe
    assert new_rows(recipe.without_groups(), {"x": [1.0]}).groupings["g"].tolist() == [-1]
    assert recipe.without_random().predictor_columns == []


def test_a_known_group_of_another_type_does_not_pass_for_a_new_one(data):
    numbered, named = (sample_of("(1 | g)", d).recipe for d in (data, data.astype({"g": str})))
    assert new_rows(numbered, {"g": ["new"]}).groupings["g"].tolist() == [-1]
    with pytest.raises(DataError, match=r"held numbers.*'10'"):
        new_rows(numbered, {"g": ["10"]})
    with pytest.raises(DataError, match=r"held text.*'10'"):
        new_rows(named, {"g": [10]})


def test_groups_are_not_limited_as_levels_are():
    at = np.arange(50_000)
    assert sample_of("(1 | g)", {"y": at % 2, "g": at // 2 * 977}).recipe.random[0].count == 25_000


def test_groupings_that_cannot_be_meant_are_refused(data):
    with pytest.raises(DataError, match="'h' has only one group"):
        sample_of("(1 | h)", data.head(30))
    with pytest.raises(DataError, match="60 effects, and the limit is 50"):
        sample_of("(C(x) | g)", data)
    spelt = data.assign(f=data.f.replace("w", "U"))
    with pytest.raises(DataError, match="differ only in case"):
        sample_of("(1 | f)", spelt)
    assert sample_of("(1 | C(f))", spelt).recipe.random[0].count == 3


def listed(sample):
    """For each partition: its rows' labels, codes and random columns."""
    return sample.frames().total(
        lambda f: [(f.table.index, *f.rows.groupings.values(), f.rows.random)]
    )


@pytest.mark.parametrize(
    ("terms", "partitions"), [("(center(x) | g)", 4), ("(f | h:g)", 11), ("(1 | f)", 1)]
)
@pytest.mark.parametrize("as_category", [False, True])
def test_on_dask_each_group_lies_in_one_partition(
    data, terms, partitions, as_category, monkeypatch
):
    monkeypatch.setattr("statlr.data.shuffle._MOST_PIECES", 3)
    data["g"] = data.g.mask(data.index < 16)
    lazy = dd.from_pandas(data, npartitions=partitions)
    lazy = lazy.astype({"g": "category"}) if as_category else lazy
    sample, expected = sample_of(terms, lazy), sample_of(terms, data)
    assert sample.recipe.random[0].labels.equals(expected.recipe.random[0].labels)
    assert sample.accounting == expected.accounting
    index, codes, random = zip(*listed(sample), strict=True)
    assert sum(len(set(part)) for part in codes) == sample.recipe.random[0].count
    order, (whole,) = np.argsort(np.concatenate(index)), listed(expected)
    for parts, wanted in zip((index, codes, random), whole, strict=True):
        np.testing.assert_allclose(np.hstack(parts)[..., order], wanted, atol=1e-12)


def test_rows_are_shuffled_once_and_leave_no_files(data, tmp_path):
    reads = []
    lazy = dd.from_pandas(data, npartitions=3)
    lazy = lazy.map_partitions(lambda rows: reads.append(1) or rows, meta=lazy._meta)
    with dask.config.set(temporary_directory=str(tmp_path)):
        sample = sample_of("(1 | g)", lazy)
        assert sample.total(len) == 60
        before = len(reads)
        assert sample.total(len) == 60
        assert len(reads) == before
        assert len(list(tmp_path.glob("*/*"))) == 3
        twin = copy.deepcopy(sample)
        del sample
        gc.collect()
        assert not list(tmp_path.iterdir())
        assert twin.total(len) == 60


def test_on_dask_a_second_grouping_is_refused_by_name(data):
    with pytest.raises(StatlrError, match=r"more than one grouping \('h'.*'h:g'\)"):
        sample_of("(1 | h/g)", dd.from_pandas(data, npartitions=2))
