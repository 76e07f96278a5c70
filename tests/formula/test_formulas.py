import math

import numpy as np
import pandas as pd
import pytest

import statlr
from statlr.formula.parsing.parser import parse
from tests.support import close, every_model, from_r, same_fit


@pytest.mark.parametrize("formula", from_r("fitting")["habits"])
def test_r_formulas_give_r_answers_on_fitted_and_new_rows(study, formula):
    expected = from_r("fitting")["habits"][formula]
    fit = statlr.logit(formula, study)
    for name in ("coef", "se", "deviance", "null_deviance", "aic", "bic", "df_resid"):
        close(getattr(fit, name), expected[name], 1e-7)
    close(fit.predict()[:20], expected["fitted"])
    close(fit.predict(from_r("fitting")["fresh"], type="link"), expected["fresh"], 1e-7)


@every_model
def test_a_dot_is_every_column_that_has_no_other_role(study, model, outcome):
    data = study[[outcome, "x", "g", "site", "f", "t", "w", "wave"]]
    keywords = {"freq_weights": "f", "offset": "t"}
    fit = model(f"{outcome} ~ . - site - wave + offset(log(w))", data, **keywords)
    same_fit(fit, model(f"{outcome} ~ x + g + offset(log(w))", data, **keywords))


def test_a_dot_leaves_out_the_counts_and_can_be_crossed(study):
    data = study[["s", "n", "x", "h"]]
    expected = statlr.logit("s ~ x * h", data, trials="n")
    same_fit(statlr.logit("s ~ .^2", data, trials="n"), expected)
    same_fit(statlr.logit("cbind(s, n - s) ~ (.)^2", data), expected)


@pytest.mark.parametrize(
    ("name", "spelling"),
    [
        *[("birth weight", "`birth weight`"), ("Sepal.Length", "Sepal.Length"), ("C", "C")],
        *[("I", "I"), ("class", "`class`"), ("log", "log"), ("größe", "größe"), ("a+b", "`a+b`")],
        *[("Q", "Q"), ("2nd", "Q('2nd')"), ("µg", "µg")],
    ],
)
def test_awkward_column_names_work_alone_and_inside_calls(study, name, spelling):
    data = study.rename(columns={"x": name})
    fit = statlr.logit(f"y ~ {spelling} + I(log({spelling})^2) + C(h):{spelling}", data)
    same_fit(fit, statlr.logit("y ~ x + I(log(x)^2) + C(h):x", study))
    assert fit.coef.index[1] == (spelling if spelling.startswith("Q(") else name)
    close(fit.predict(data[:2]), fit.predict()[:2])


def test_two_thousand_terms():
    names = [f"v{j}" for j in range(2000)]
    assert len(parse("y ~ " + " + ".join(names), ("y", *names)).terms) == 2000
    rng = np.random.default_rng(0)
    data = pd.DataFrame(np.tile(rng.normal(size=(60, 2)), 1000), columns=names)
    fit = statlr.logit("y ~ " + " + ".join(names), data.assign(y=rng.integers(2, size=60)))
    assert fit.coef.notna().sum() == 3


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ x + 1 | g", "brackets of its own"),
        ("y ~ x + yaer", r"Did you mean 'year'\?\n    y ~ x \+ yaer\n {12}\^{4}$"),
        ("y ~ log(yaer)", "no column 'yaer'"),
        ("y ~ . - sight", "no column 'sight'"),
        ("y ~ lgo(x)", "no function 'lgo'. Did you mean 'log'"),
        ("y ~ x^2", r"I\(x\^2\)"),
        ("y ~ log(x", "never closed"),
        ("y ~ x +", "must follow"),
        ("y ~ x z", "backticks"),
        ("y ~ x * * z", "cannot be read"),
        ("x + z", "outcome ~ predictors"),
        ("~ x", "outcome ~ predictors"),
        ("y ~ y + x", "also among the predictors"),
        ("y ~ log(g)", "'g' holds text"),
        ("y ~ I(h == '1')", "different types"),
        ("y ~ mean(x)", "one value for each"),
        ("y ~ x:offset(t)", "by itself"),
    ],
)
def test_a_bad_formula_says_what_is_wrong(study, formula, message):
    with pytest.raises(statlr.FormulaError, match=message):
        statlr.logit(formula, study)


def test_the_callers_functions_and_constants_are_used_and_frozen(study):
    knots = [45.0, 55.0]

    def scale(values):
        return values / 10

    log = math.log  # noqa: F841 - the built-in must win over a function of one number
    fit = statlr.logit("y ~ bs(x, knots=knots) + scale(z) + log(t)", study)
    same_fit(fit, statlr.logit("y ~ bs(x, knots=[45, 55]) + I(z / 10) + np.log(t)", study))
    knots.append(60.0)
    close(fit.predict(study), fit.predict())


def test_a_callers_variable_does_not_stand_in_for_a_column(study):
    dose = study.x  # noqa: F841
    for formula in ("y ~ dose", "y ~ I(z * dose)"):
        with pytest.raises(statlr.FormulaError, match="'dose'"):
            statlr.logit(formula, study)


@pytest.mark.parametrize("term", ["I(x - x.mean())", "I(x / np.std(x))", "I(x > median(x))"])
def test_a_summary_of_a_column_keeps_its_fitted_value(study, term):
    fit = statlr.logit(f"y ~ {term}", study)
    close(fit.predict(study[:3]), fit.predict()[:3])


@pytest.mark.parametrize("term", ["x.rank()", "pd.qcut(x, 3, labels=False)"])
def test_a_function_of_other_rows_is_not_applied_to_new_data(study, term):
    fit = statlr.logit(f"y ~ {term}", study)
    assert fit.predict().notna().all()
    with pytest.raises(statlr.DataError, match="depends on the other rows"):
        fit.predict(study[:30])


def test_relevel_and_cut(study):
    fit = statlr.logit("y ~ relevel(g, ref='c') + cut(x, c(0, 50, Inf))", study)
    same_fit(fit, statlr.logit("y ~ C(g, Treatment('c')) + I(x > 50)", study))


def test_a_term_is_found_by_its_exact_label_before_a_like_one(births):
    rows = births.assign(**{"a b": births.age, "ab": births.lwt}, visits=births.ftv.clip(0, 2))
    fit = statlr.ologit("visits ~ `a b` + ab", rows, nonproportional=["ab"])
    close(fit.loglik, statlr.ologit("visits ~ age + lwt", rows, nonproportional=["lwt"]).loglik)
