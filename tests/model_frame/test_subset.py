"""`subset=` fits the rows that meet a condition; under sampling weights they are a domain."""

import dask.dataframe as dd
import numpy as np
import pytest

import statlr
from statlr.cli.command import main
from tests.support import REFERENCE, close, every_model, from_r, repeated, same_fit

R = from_r("derived")["subsets"]


def test_a_label_may_be_picked_from_a_list(study):
    labels = ["a", "b"]
    fit = statlr.logit("y ~ x", study, subset="g != labels[0]")
    assert fit.nobs == (study.g != labels[0]).sum()


def test_missing_values_and_summaries_follow_r(study):
    gaps = study.assign(z=study.z.mask(study.index % 9 == 0))
    condition = "(z > 3 | x > median(x)) & g != 'a'"
    fit = statlr.logit("y ~ x + g", gaps, subset=condition)
    close([fit.coef, fit.se], list(R["plain"].values()), 1e-6)
    unknown = gaps.z.isna() & (gaps.x <= gaps.x.median()) & (gaps.g != "a")
    assert f"subset unknown: {unknown.sum()}" in fit.notes[0]
    with pytest.raises(statlr.DataError, match="leaves subset= open"):
        fit.update(missing="raise")


@pytest.mark.parametrize(("name", "cluster"), [("rows", None), ("clusters", "site")])
def test_under_sampling_weights_it_is_a_domain(study, name, cluster):
    keywords = {"prob_weights": "w", "cluster": cluster, "subset": "site > 12 and x > 45"}
    close(statlr.logit("y ~ x + g", study, **keywords).se, R[name]["se"], 1e-5)


@every_model
def test_everything_is_as_on_those_rows_alone(study, model, outcome):
    formula, rows = f"{outcome} ~ ns(x, df=2) + z + g", study[(study.n > 5) & (study.g != "b")]
    fit, alone = model(formula, study, subset="n > 5 & g %in% c('a', 'c')"), model(formula, rows)
    same_fit(fit, alone)
    same_fit(fit.update(". ~ . - z"), alone.update(". ~ . - z"))
    same_fit(statlr.step(fit), statlr.step(alone))
    close(fit.goodness_of_fit(), alone.goodness_of_fit())
    close(fit.predict().dropna(), alone.predict())
    assert len(fit.predict()) == len(study)


def test_another_subset_is_chosen_from_all_rows_and_the_same_keeps_its_constants(study):
    least = 50
    fit = statlr.logit("y ~ z", study, subset="x > least")
    least = 40
    assert fit.update(". ~ . + h").nobs == fit.update(data=study).nobs == (study.x > 50).sum()
    assert fit.update(subset="x <= least").nobs == (study.x <= least).sum()
    assert fit.update(subset=None).nobs == len(study)


def test_a_summary_counts_repeated_rows(study):
    weighted = statlr.logit("y ~ z", study, freq_weights="f", subset="x > quantile(x, 0.3)")
    same_fit(weighted, statlr.logit("y ~ z", repeated(study, "f"), subset="x > quantile(x, 0.3)"))


def test_dask_the_command_line_and_stored_models_keep_it(study, tmp_path, capsys):
    fit, parts = statlr.logit("y ~ z + g", study, subset="x > 50"), study.sort_values("x")
    parts = dd.from_pandas(parts, npartitions=5, sort=False)
    same_fit(spread := fit.update(data=parts), fit, 1e-6)
    assert np.isnan(spread.predict().compute()).sum() == (study.x <= 50).sum()
    with pytest.raises(statlr.FormulaError, match="cannot be learned across"):
        spread.update(subset="x > median(x)")
    stored, data = tmp_path / "fit.json", str(REFERENCE / "study.csv")
    assert main(["y ~ z + g", data, "--subset", "x > 50", "-o", str(stored)]) == 0
    assert "outside the subset" in capsys.readouterr().out
    assert str(statlr.load(stored).summary()) == str(fit.summary())
    same_fit(statlr.load(stored).update(data=study), fit)


@pytest.mark.parametrize(
    ("subset", "message"),
    [
        ("x", "true or false"),
        ("g", "true or false"),
        ("xx > 3", "no column 'xx'"),
        ("x > 500", "outside the subset in 300"),
        ([True] * 300, "takes a condition as text"),
        ("g = 'a'", "operator = is not supported"),
    ],
)
def test_a_bad_subset_says_why(study, subset, message):
    with pytest.raises(statlr.StatlrError, match=message):
        statlr.logit("y ~ z", study, subset=subset)


@pytest.mark.parametrize(
    ("subset", "message"),
    [
        ("group != 3", "compares 'group' with a number"),
        ("!(g %in% c(3, 4))", "compares 'g' with a number"),
        ("flag != 'TRUE'", "never equal"),
        ("word >= 'mid'", "by the alphabet"),
    ],
)
def test_a_comparison_that_would_choose_the_wrong_rows_is_refused(study, subset, message):
    order = ["low", "mid", "high"]
    flag = (study.x > 50).astype("boolean").mask(study.index < 5)
    data = study.assign(group=study.g.astype("category"), flag=flag, word=order * 100)
    with pytest.raises(statlr.StatlrError, match=message):
        statlr.ologit("word ~ z", data, order=order, subset=subset)
