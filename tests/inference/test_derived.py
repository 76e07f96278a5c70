"""Functions of the coefficients agree with car::deltaMethod, and their tests with a Wald test."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import statlr
from tests.support import close, from_r, separated

R = from_r("derived")["derived"]
FITS = {
    "logit": (statlr.logit, "y", {}, ("x", "z", "g[T.b]")),
    "robust": (statlr.logit, "y", {"vcov": "HC1"}, ("x", "z", "g[T.b]")),
    "mnlogit": (statlr.mnlogit, "m", {}, ("car:x", "walk:z", "walk:g[T.b]")),
    "ologit": (statlr.ologit, "o", {}, ("x", "z", "2|3")),
    "clogit": (statlr.clogit, "y", {"strata": "wave"}, ("x", "z", "g[T.b]")),
}
BIRTHS = statlr.logit("low ~ age + lwt + smoke", statlr.datasets.load("birthwt"))


@pytest.mark.parametrize("name", FITS)
def test_the_delta_method_and_non_linear_tests_agree_with_r(study, name, tmp_path):
    model, outcome, keywords, (a, b, c) = FITS[name]
    fit = model(f"{outcome} ~ x + z + g", study, **keywords)
    quantities = {
        "ratio": f"{a} / {b}",
        "mixed": f"exp({a} + 2 * {c}) / (1 + {b}^2) - sqrt({a}**2 + 1) * log({c}^2)",
        "risk": f"pnorm({a} - `{c}`)",
    }
    table = fit.derive(quantities)
    assert list(table.index) == list(quantities)
    assert list(table.columns) == list(fit.tidy().columns)
    close(table.drop(columns=["statistic", "p_value"]), [R[name][key] for key in quantities], 2e-5)
    joint = fit.test(f"{a} / {b} = 2, exp({c}) = 1").iloc[0]
    close(joint[["df", "statistic"]], [2, R[name]["wald"]], 2e-5)
    close(statlr.load(fit.save(tmp_path / "fit.json")).derive(quantities), table)


@pytest.mark.parametrize("keywords", [{}, {"prob_weights": "w", "cluster": "site"}])
def test_a_coefficient_derives_to_itself_and_one_hypothesis_is_its_row(study, keywords):
    fit = statlr.logit("y ~ x + z", study, **keywords)
    close(fit.derive(["x", "z"], level=0.9), fit.tidy(level=0.9)[1:])
    row, tested = fit.derive("x / z - 3").iloc[0], fit.test("x / z = 3").iloc[0]
    shared = ["estimate", "std_error", "p_value", "conf_low", "conf_high"]
    close(tested[shared], row[shared])


LEAVES = st.sampled_from(["age", "lwt", "smoke", "(age + 0.5)", "(2 * smoke)"])
FORMS = ["({} + {})", "({} - {})", "({} * {})", "({} / (2 + ({})**2))", "(2 + ({})**2)**plogis({})"]
FORMS += [
    f"{name}(plogis({{}}) / 2 + plogis({{}}) / 4)"
    for name in ("log", "log1p", "log2", "log10", "sqrt", "qlogis", "exp", "expm1", "pnorm")
]


@settings(max_examples=60)
@given(
    st.recursive(
        LEAVES,
        lambda inner: st.builds(str.format, st.sampled_from(FORMS), inner, inner),
        max_leaves=5,
    )
)
def test_any_expression_has_the_error_that_differences_give(text):
    from scipy import special

    functions = vars(np) | {"plogis": special.expit, "qlogis": special.logit, "pnorm": special.ndtr}
    text = f"{text} + Intercept"

    def value(coef):
        return eval(text, functions | coef.to_dict())

    steps = 1e-6 * np.eye(4)
    gradient = np.array([value(BIRTHS.coef + h) - value(BIRTHS.coef - h) for h in steps]) / 2e-6
    expected = [value(BIRTHS.coef), np.sqrt(gradient @ BIRTHS.vcov.to_numpy() @ gradient)]
    close(BIRTHS.derive(text).iloc[0, :2], expected, 1e-6)


def test_a_name_that_looks_like_a_function_is_the_coefficient_however_spaced(study):
    fit = statlr.logit("y ~ z + log(z+1)", study)
    close(fit.derive(["log(z + 1)", "log( z+1 )"]).estimate, fit.coef.iloc[2])
    close(fit.derive("log((z) + 1)").estimate, np.log1p(fit.coef["z"]))


def test_names_that_could_be_arithmetic_or_each_other_are_read_exactly():
    generator = np.random.default_rng(0)
    data = pd.DataFrame(generator.normal(size=(300, 4)), columns=["a", "b", "a-b", "2"])
    data["g"] = generator.choice(["0", "1-2", "1 - 2"], 300)
    data["y"] = generator.choice([-1, 0, 1], 300)
    fit = statlr.logit("y > 0 ~ a + b + `a-b` + `2` + g + `a-b`:b", data)
    coef = fit.coef
    expected = {
        **{name: coef[name] for name in coef.index if name != "2"},
        "`a-b`": coef["a-b"],
        "`a-b`:b": coef["a-b:b"],
        "a - b": coef["a"] - coef["b"],
        "`a`-`b`": coef["a"] - coef["b"],
        "`2` * 2e0": 2 * coef["2"],
    }
    close(fit.derive(list(expected))["estimate"], list(expected.values()))
    with pytest.raises(statlr.FormulaError, match="2 may be a number or a coefficient"):
        fit.derive("a^2")
    fit = statlr.mnlogit("y ~ a", data, reference=0)
    close(fit.derive(["-1:a", "- 1:a"])["estimate"], [fit.coef[-1, "a"], -fit.coef[1, "a"]])


@pytest.mark.parametrize("curve", ["plogis(Intercept + 400 * lwt) - 0.5", "sqrt(-age) - 0.01"])
def test_joint_hypotheses_far_along_a_curve_are_tested(curve):
    parts = BIRTHS.derive([curve, "lwt", f"{curve} + lwt"])
    first, second, both = parts["std_error"] ** 2
    between, values = (both - first - second) / 2, parts["estimate"].to_numpy()[:2]
    expected = values @ np.linalg.solve([[first, between], [between, second]], values)
    close(BIRTHS.test(f"{curve} = 0, lwt = 0")["statistic"], [expected])


def test_what_aliasing_and_separation_leave_determined_is_derived(study):
    aliased = statlr.logit("y ~ x + I(2 * x) + z", study)
    plain = statlr.logit("y ~ x + z", study)
    close(aliased.derive("(x + 2 * I(2 * x)) / z"), plain.derive("x / z"))
    with pytest.raises(statlr.StatlrError, match="aliased"):
        aliased.derive("x / z")
    data = study.assign(flag=(study.y == 1) & (study.n > 11))
    limit = separated(statlr.logit, "y ~ x + z + flag", data)
    close(limit.derive("x / z"), plain.update(data=data[~data.flag]).derive("x / z"), 1e-6)
    with pytest.raises(statlr.StatlrError, match="separation makes infinite"):
        limit.derive("x / flag[T.True]")


def test_a_shrunk_fit_derives_a_value_and_no_error(study):
    fit = statlr.logit("y ~ x + z", study, penalty=statlr.Ridge(0.1))
    row = fit.derive("x / z").iloc[0]
    close(row.estimate, fit.coef["x"] / fit.coef["z"])
    assert row[1:].isna().all()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fit: fit.derive("age / lwtt"), "Did you mean 'lwt'"),
        (lambda fit: fit.derive("age = lwt"), "not one quantity"),
        (lambda fit: fit.derive("age, lwt"), "not one quantity"),
        (lambda fit: fit.derive("log(age)"), "is undefined"),
        (lambda fit: fit.derive("age / (lwt - lwt)"), "is undefined"),
        (lambda fit: fit.derive("exp(3)"), "depends on no coefficient"),
        (lambda fit: fit.derive("age.real"), "cannot be read"),
        (lambda fit: fit.derive("__import__('os')"), "cannot be read"),
        (lambda fit: fit.derive("(" * 500 + "age" + ")" * 500), "cannot be read"),
        (lambda fit: fit.derive(lambda b: b), "takes text"),
        (lambda fit: fit.test({"age": 1}), "takes text"),
        (lambda fit: fit.derive("exp(10000 * age)"), "flat or too steep"),
        (lambda fit: fit.test("age / age = 1"), "flat or too steep"),
        (lambda fit: fit.test("age = 0, age = 1e-10"), "contradict each other"),
        (lambda fit: fit.test("age / lwt = 2", test="lr"), "not available .* not linear"),
        (lambda fit: fit.test("age / lwt = 2, age = 2 * lwt"), "repeat or contradict"),
        (lambda fit: fit.test("exp(age) = 1, exp(age) = 2"), "repeat or contradict"),
    ],
)
def test_what_cannot_be_derived_says_why(call, message):
    with pytest.raises(statlr.StatlrError, match=message):
        call(BIRTHS)
