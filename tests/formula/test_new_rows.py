"""A term gives a row the same value whatever rows come with it, and however they are stored."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import statlr
from tests.support import close, same_fit

GRADES = ["low", "mid", "high"]


@pytest.fixture
def data(study):
    # Groups lie side by side, and most of the pairs are single rows.
    return study.assign(
        block=study.index // 10,
        pair=np.where(study.index.isin([120, 201]), -1, study.index),
        xm=study.x.mask(study.index == 150),
        r=pd.Categorical.from_codes(study.f % 3, GRADES, ordered=True),
        day=pd.to_datetime(study.year.astype(str)),
    )


ACROSS_ROWS = {
    "group mean": lambda d: d.x - d.x.groupby(d.block).transform("mean"),
    "group maximum": lambda d: d.x.groupby(d.block).transform("max"),
    "one pair": lambda d: d.x.groupby(d.pair).transform("mean"),
    "common maximum": lambda d: d.f / d.f.max(),
    "common minimum": lambda d: d.f - d.f.min(),
    "common median": lambda d: d.f > d.f.median(),
    "one row capped": lambda d: d.x.clip(upper=d.x.nlargest(2).min()),
    "one row filled": lambda d: d.x.where(d.x != 61.6).fillna(d.f.median()),
    "previous row": lambda d: d.x.shift(fill_value=0),
    "codes": lambda d: pd.Series(pd.factorize(d.f, sort=True)[0]),
    "count": lambda d: d.x * len(d),
}


@pytest.mark.parametrize("name", ACROSS_ROWS)
def test_a_function_that_reads_other_rows_is_found_out(data, name, tmp_path):
    def custom(x, f, block, pair):
        return ACROSS_ROWS[name](pd.DataFrame({"x": x, "f": f, "block": block, "pair": pair}))

    fit = statlr.logit("y ~ custom(x, f, block, pair)", data)
    same_fit(fit, statlr.logit("y ~ u", data.assign(u=ACROSS_ROWS[name](data))))
    with pytest.raises(statlr.DataError, match="depends on the other rows"):
        fit.predict(data[:5])
    with pytest.raises(statlr.StatlrError, match="depends on other rows"):
        fit.save(tmp_path / "model.json")


def test_groups_are_found_out_in_a_frame_too_large_to_sample_them(monkeypatch):
    def centred(x, group):
        return x - x.groupby(group).transform("mean")

    monkeypatch.setattr("statlr.model_frame.scan.spread_rows", lambda n, _: np.arange(0, n, 50))
    rows = statlr.datasets.simulate(1000).sort_values("y").reset_index(drop=True)
    parts = dd.from_pandas(rows.assign(group=rows.index // 2), npartitions=2)
    with pytest.raises(statlr.FormulaError, match="across a Dask frame"):
        statlr.logit("y ~ centred(x1, group)", parts)


@pytest.mark.parametrize(
    "term",
    [
        # No probe could tell this one, since each fitted group has one value.
        "block.groupby(block).transform('mean')",
        *("I(n in f)", "n.isin(f)", "np.isin(n, f)", "I(x * 1:300)", "I(x * weights)"),
        *("g.astype('category').cat.codes", "I(x / x.size)", "pd.cut(x, 3, labels=False)"),
    ],
)
def test_a_term_made_of_other_rows_is_not_applied_to_new_data(data, term):
    weights = np.linspace(1, 2, 300)  # noqa: F841
    with pytest.raises(statlr.DataError, match="depends on the other rows"):
        statlr.logit(f"y ~ {term}", data).predict(data[::-1])


@pytest.mark.parametrize(
    "term",
    [
        *("x.clip(40, 60)", "xm.fillna(xm.median())", "I(x / x.rank().max())", "g.str.upper()"),
        *("I((day - day.min()).dt.days)", "I((day - min(day)).dt.days)", "I(day > '2005-01-01')"),
        *(
            "r.cat.codes",
            "np.interp(x, [0, 50, 99], [0, 1, 5])",
            "n.isin([4, 5])",
            "n.astype(str) == '4'",
        ),
        *("C(g, levels=g.unique())", "I(r >= 'mid')", "as.numeric(r)", "pd.cut(x, [0, 50, 99])"),
    ],
)
def test_a_row_wise_term_predicts_rows_of_other_types(data, term):
    fit = statlr.logit(f"y ~ {term}", data)
    reordered = data.r.cat.reorder_categories(GRADES[::-1]).cat.as_unordered()
    for new in (data.astype({"r": str, "g": "category", "n": float}), data.assign(r=reordered)):
        close(fit.predict(new[150:151]), fit.predict()[150:151])
        close(fit.predict(new), fit.predict())


@pytest.mark.parametrize(
    "term", ["I(r >= 'mid')", "as.numeric(r)", "r.cat.codes", "poly(as.numeric(factor(r)), 2)"]
)
def test_a_label_with_no_place_in_the_order_is_an_unseen_level(data, term):
    fit, new = statlr.logit(f"y ~ {term}", data), data[:3].astype({"r": str})
    new.loc[1, "r"] = "top"
    with pytest.raises(statlr.DataError, match="'top', first in row 1.*unseen='nan'"):
        fit.predict(new)
    close(fit.predict(new, unseen="nan"), fit.predict()[:3].mask(new.r == "top"))


def test_a_new_label_is_merely_unequal(data):
    fit = statlr.logit("y ~ I(r == 'mid')", data)
    close(fit.predict({"r": ["top"]}), fit.predict({"r": ["low"]}))


@pytest.mark.parametrize(
    ("term", "column"), [("I(n %in% 4:6)", "n"), ("I(day > '2005')", "day"), ("I(h == 1)", "h")]
)
def test_a_column_of_another_kind_is_refused(data, term, column):
    with pytest.raises(statlr.DataError, match=f"'{column}' held .* here it holds text"):
        statlr.logit(f"y ~ {term}", data).predict(data.astype({column: str}))


@pytest.mark.parametrize(
    "term", ["I(dose > 0.1)", "I(dose == 0.3)", "cut(dose, c(0, 0.1, 0.3, 1))", "I(dose %in% 0.1)"]
)
def test_single_precision_falls_on_the_same_side_of_a_threshold(study, term):
    study["dose"] = study.f / 10
    fit, narrow = statlr.logit(f"y ~ {term}", study), study.astype({"dose": "float32"})
    same_fit(statlr.logit(f"y ~ {term}", narrow), fit)
    close(fit.predict(narrow), fit.predict())


def test_numbers_that_a_term_takes_as_labels_are_varied_as_levels(study):
    fit = statlr.logit("y ~ as.numeric(factor(f)) + x", study.assign(f=study.f**2))
    expected = statlr.logit("y ~ f + x", study).margins({"f": [1, 2, 3, 4]})
    assert list(fit.margins("f").f) == [1, 4, 9, 16]
    close(fit.margins("f").estimate, expected.estimate)


@pytest.mark.parametrize(("more", "keywords"), [("+ offset(log(t))", {}), ("", {"offset": "t"})])
def test_a_band_cannot_stand_for_a_value_in_the_offset(study, more, keywords, tmp_path):
    fit = statlr.logit(f"y ~ cut(t, [0, 1, 2]) + x {more}", study, **keywords)
    for method in (fit.margins, fit.marginal_effects):
        with pytest.raises(statlr.StatlrError, match="also in the offset"):
            method("t")
    close(
        fit.margins({"t": [0.7, 2.0]}).estimate,
        [fit.predict(study.assign(t=t)).mean() for t in (0.7, 2)],
    )
    close(fit.contrasts("t").p_value, fit.tidy().p_value[1:2])
    assert "also in the offset" in fit.report(tmp_path / "report.md").read_text()


def test_bands_have_the_same_names_when_a_partition_holds_one_value_of_each(study):
    rows = study.sort_values("f").reset_index(drop=True)
    parts = dd.from_pandas(rows, npartitions=8)
    got, want = (statlr.logit("y ~ I(f > 2)", frame).margins("f") for frame in (parts, rows))
    assert list(got.f) == list(want.f) == ["I(f > 2) = False", "I(f > 2) = True"]
