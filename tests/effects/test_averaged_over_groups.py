"""Risks and effects under random effects, against integration and the delta method in R."""

import functools

import numpy as np
import pytest

import statlr
from tests.support import close, from_r, mixed_table, separated

CASES = {
    "slope": (statlr.logit, "y ~ x + t + (1 + x | a)", "pupils", {"quadrature": 1}),
    "slope_alone": (
        statlr.logit,
        "y ~ t + (0 + x | a)",
        "pupils",
        {"quadrature": 1, "link": "probit"},
    ),
    "crossed": (
        statlr.logit,
        "y ~ x + t + offset(shift) + (1 | a) + (1 | h)",
        "pupils",
        {"link": "cloglog"},
    ),
    "counts": (
        statlr.logit,
        "cbind(incidence, size - incidence) ~ period + (1 | herd)",
        "cbpp",
        {"quadrature": 1},
    ),
    "ordinal": (statlr.ologit, "rating ~ temp + contact + (1 | judge)", "wine", {"quadrature": 15}),
    "multinomial": (statlr.mnlogit, "m ~ x + (1 | g)", "visits", {}),
}
TABLES = {
    "rows": lambda fit, rows: fit.predict_interval(rows.head(), random="average"),
    "overall": lambda fit, rows: fit.margins(),
    "margins": lambda fit, rows: fit.margins("t" if "t" in rows else "temp"),
    "difference": lambda fit, rows: fit.marginal_effects("t" if "t" in rows else "temp"),
    "log_ratio": lambda fit, rows: fit.marginal_effects(
        "t" if "t" in rows else "temp", scale="ratio"
    ),
    "slope": lambda fit, rows: fit.marginal_effects("x"),
    "step": lambda fit, rows: fit.marginal_effects({"x": 1}),
    "compared": lambda fit, rows: fit.marginal_effects("x", at={"t": [0, 1]}, compare="reference"),
}
REFERENCE = from_r("mixed_predictions")["effects"]


@functools.cache
def fitted(case):
    model, formula, table, keywords = CASES[case]
    return model(formula, rows := mixed_table(table), **keywords), rows


@pytest.mark.xdist_group("averaged")
@pytest.mark.parametrize(("case", "name"), [(c, name) for c in CASES for name in REFERENCE[c]])
def test_estimates_and_errors_agree_with_integration(case, name):
    table, wanted = TABLES[name](*fitted(case)), REFERENCE[case][name]
    estimate, error = (table[column].to_numpy().ravel() for column in ("estimate", "std_error"))
    if name == "log_ratio":
        estimate, error = np.log(estimate), error / estimate
    tolerance = 1e-3 if case in ("ordinal", "multinomial") else 1e-5
    close(estimate, wanted["estimate"], tolerance / 10, tolerance / 100)
    close(error, wanted["std_error"], tolerance)


@pytest.mark.parametrize(
    ("model", "formula"),
    [(statlr.ologit, "m ~ x + (1 + I(x**2) || g)"), (statlr.mnlogit, "m ~ x + (0 + x | g)")],
)
def test_a_slope_is_the_limit_of_a_step_through_a_random_slope(model, formula):
    keywords = {"order": ["b", "a", "c"]} if model is statlr.ologit else {}
    fit = model(formula, mixed_table("visits"), quadrature=1, **keywords)
    columns = ["estimate", "std_error"]
    step = fit.marginal_effects({"x": (0.699, 0.701)})[columns] / 0.002
    close(fit.marginal_effects("x", at={"x": 0.7})[columns], step, 1e-5)


@pytest.mark.xdist_group("averaged")
def test_groups_of_rows_are_averaged_over_the_effects_too():
    fit, rows = fitted("slope")
    wanted = fit.predict(random="average").groupby(rows["a"]).mean()
    close(fit.margins(by="a")["estimate"], wanted)


@pytest.mark.xdist_group("averaged")
def test_tables_say_whether_they_are_within_groups_or_averaged():
    fit, _ = fitted("counts")
    assert fit.odds_ratios().columns.name == "95% Wald, within-group"
    assert fit.contrasts("period").columns.name.endswith("tukey, within-group")
    for table in (fit.margins(), fit.marginal_effects(), fit.margins("period", compare="pairwise")):
        assert table.columns.name == "95% Wald, averaged over groups"


def test_a_variable_that_is_only_in_a_random_slope_has_an_effect_but_no_odds_ratio():
    fit = statlr.logit("y ~ t + (0 + x | a)", mixed_table("pupils"), quadrature=1)
    assert fit.marginal_effects()["variable"].tolist() == ["t", "x"]
    with pytest.raises(statlr.StatlrError, match="'x' is in no fixed term"):
        fit.odds_ratios(units={"x": 2})


def test_aliased_and_separated_terms_behave_as_without_random_effects():
    rows = mixed_table("pupils").assign(twice=lambda d: 2 * d.x)
    aliased = statlr.logit("y ~ x + twice + t + (1 | a)", rows)
    with pytest.warns(statlr.StatlrWarning, match="aliased"):
        effects = aliased.marginal_effects().set_index("variable")[["estimate", "std_error"]]
    plain = statlr.logit("y ~ x + t + (1 | a)", rows).marginal_effects("t")
    close(effects.loc[["t"]], plain[["estimate", "std_error"]], 1e-6)
    assert effects.loc[["x", "twice"]].isna().all(axis=None)
    rows["sure"] = (rows.y * (rows.index % 20 == 0)).astype(int)
    risks = separated(statlr.logit, "y ~ x + sure + (1 | a)", rows).margins(by="sure")
    others = statlr.logit("y ~ x + (1 | a)", rows[rows.sure == 0]).margins()
    close(risks["estimate"], [others["estimate"][0], 1], 1e-5)
    close(risks["std_error"], [others["std_error"][0], np.nan], 1e-4)
