import numpy as np
import pandas as pd
import patsy
import pytest
from scipy.optimize import linprog
from sklearn.datasets import load_breast_cancer

import statlr
from benchmarks.workloads import Workload, simulate
from tests.invariance.designs import quietly, random_frame
from tests.support import close, every_model, from_r, separated


def test_endometrial_is_the_limit_of_the_likelihood(endometrial):
    fit = separated(statlr.logit, "HG ~ NV + PI + EH", endometrial)
    expected, table = from_r("fitting")["endometrial_limit"], fit.tidy()
    close(fit.coef.drop("NV"), expected["coef"])
    close(fit.se.drop("NV"), expected["se"])
    close(fit.deviance, expected["deviance"])
    close(table.loc["NV"], [np.inf, np.nan, 3.059026, 0.002220575, 1.284112, np.inf], 1e-6)
    close(table.loc["EH", ["conf_low", "conf_high"]], expected["profile"], 1e-6)
    assert table.attrs["method"] == "profile"
    assert (fit.predict()[endometrial.NV == 1] == 1).all()
    assert (fit.predict(type="link")[endometrial.NV == 1] == np.inf).all()
    for words in ("13 of 79 rows", "'NV'", 'penalty="firth"'):
        assert words in " ".join(str(fit.summary()).split())


@pytest.mark.parametrize("terms", ["Petal.Length", "Sepal.Length + Sepal.Width", "."])
def test_setosa_against_versicolor_classifies_every_iris(iris, terms):
    fit = separated(statlr.logit, f"Species ~ {terms}", iris[:100])
    assert np.isinf(fit.coef).all()
    assert fit.deviance == 0
    assert list(fit.predict(iris[:100], type="class")) == list(iris.Species[:100])


def test_the_boundary_lies_midway_and_the_profile_is_one_sided(iris):
    fit = separated(statlr.logit, "Species ~ Petal.Length", iris[:100])
    assert list(fit.predict({"Petal.Length": [2.44, 2.46]})) == [0, 1]
    low, high = fit.confint().loc["Petal.Length"]
    held = statlr.logit("Species ~ 1", iris[:100].assign(o=low * iris["Petal.Length"]), offset="o")
    close([held.deviance, high], [3.841458820694124, np.inf], 1e-6)


def test_three_species_keep_the_overlapping_pair_finite(iris):
    pair = statlr.logit("Species ~ .", iris[50:])
    fit = separated(statlr.mnlogit, "Species ~ .", iris, reference="versicolor")
    assert np.isinf(fit.coef["setosa"]).all()
    close(fit.tidy().loc["virginica"], pair.tidy(method="profile"), 1e-6)
    from_setosa = separated(statlr.mnlogit, "Species ~ .", iris)
    close(from_setosa.deviance, pair.deviance)
    close(from_setosa.predict(), fit.predict(), absolute=1e-9)
    close(fit.predict()["virginica"][50:], pair.predict(), absolute=1e-9)


def test_breast_cancer_with_all_thirty_predictors():
    data = load_breast_cancer(as_frame=True).frame
    fit = separated(statlr.logit, "target ~ .", data)
    assert np.isinf(fit.coef).all()
    assert list(fit.predict(data)) == list(data.target)


@pytest.mark.parametrize(("rows", "level"), [(400, "L0002"), (400, "L0000"), (1_000_000, "L0002")])
def test_a_level_with_no_events(rows, level):
    formula, data = simulate(Workload(rows, 3, (8,)))
    empty = data.g0 == level
    data.loc[empty, "y"] = 0
    fit, rest = separated(statlr.logit, formula, data), statlr.logit(formula, data[~empty])
    finite = fit.coef.index[np.isfinite(fit.coef)]
    if level == "L0000":
        assert (list(finite), fit.coef["Intercept"]) == (["x0", "x1", "x2"], -np.inf)
    else:
        assert list(fit.coef.drop(finite).items()) == [("g0[T.L0002]", -np.inf)]
    close(fit.coef[finite], rest.coef[finite])
    close(fit.se[finite], rest.se[finite])
    close(fit.predict(), rest.predict().reindex(data.index, fill_value=0))
    assert f"{empty.sum():,} of" in fit.notes[0]


@every_model
def test_a_level_with_one_outcome_in_every_model(study, model, outcome):
    study.loc[study.g == "c", outcome] = study[outcome].max()
    fit = separated(model, f"{outcome} ~ x + g", study)
    rest = model(f"{outcome} ~ x + g", study[study.g != "c"])
    close(fit.loglik, rest.loglik)
    close(fit.coef[rest.coef.index], rest.coef)


def test_large_data_that_are_completely_separated():
    data = statlr.datasets.simulate(60_000, separable=True)
    assert separated(statlr.logit, "y ~ x1 + x2", data).predict(type="class").equals(data.y)


def test_counts_separate_too():
    data = pd.DataFrame({"dose": [0, 1, 2, 3], "dead": [0, 0, 3, 5], "n": 5})
    fit = separated(statlr.logit, "dead ~ dose", data, trials="n")
    close(fit.predict(), [0, 0, 0.6, 1])


@pytest.mark.parametrize("overlap", [1e-2, 1e-6])
def test_a_large_but_finite_coefficient_is_not_separation(overlap):
    x = np.r_[np.linspace(-1, -0.02, 30), overlap, -overlap, np.linspace(0.02, 1, 30)]
    fit = statlr.logit("y ~ x", {"x": x, "y": np.arange(62) > 30})
    assert 50 < fit.coef["x"] < np.inf


def test_one_wild_value_is_not_separation(study):
    expected = statlr.logit("y ~ x", study[1:])
    study.loc[0, ["x", "y"]] = [9999999999.0, 1]
    close(statlr.logit("y ~ x", study).coef, expected.coef, 1e-6)


@pytest.mark.parametrize("seed", range(60))
def test_the_separated_rows_are_those_of_one_plain_linear_program(seed):
    data = random_frame(np.random.default_rng(seed), 24, 2)
    signed = np.asarray(patsy.dmatrix("x + g + b + k", data)) * (2 * data[["y"]].to_numpy() - 1)
    rows, width = signed.shape
    program = linprog(
        np.r_[np.zeros(width), -np.ones(rows)],
        np.c_[-signed, np.eye(rows)],
        np.zeros(rows),
        bounds=[(None, None)] * width + [(0, 1)] * rows,
    )
    fit = quietly("logit", "y ~ x + g + b + k", data)
    certain = np.isinf(fit.predict(type="link"))
    assert list(certain) == list(program.x[width:] > 0.5)
    assert (fit.predict()[certain] == data.y[certain]).all()


def test_an_ordinary_fit_runs_no_linear_program(births, monkeypatch):
    monkeypatch.setattr("statlr.estimators.maximiser.find_separation", None)
    assert statlr.logit("low ~ age + race * smoke", births).converged


@pytest.mark.parametrize("seed", [0, 1])
def test_complete_separation_by_a_narrow_margin_among_many_rows(seed):
    data = statlr.datasets.simulate(60_000, [0, 1, 1], separable=True, seed=seed)
    fit = separated(statlr.logit, "y ~ x1 + x2 + g", data.assign(g=list("abcdefghij") * 6000))
    assert np.isinf(fit.coef).all()
    assert (fit.predict() == data.y).all()


def test_rows_on_a_narrow_boundary_keep_their_overlap():
    data = statlr.datasets.simulate(100_000, [0, 1, 1], separable=True, seed=5)
    data.loc[:99, "x2"], data.loc[:99, "y"] = -data.x1[:100], np.arange(100) % 2
    fit = separated(statlr.logit, "y ~ x1 + x2", data)
    close(fit.loglik, statlr.logit("y ~ x1", data[:100]).loglik)
