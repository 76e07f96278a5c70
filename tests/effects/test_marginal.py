import numpy as np
import pytest
import statsmodels.formula.api as smf

import statlr
from tests.support import (
    BIRTH_FORMULA,
    close,
    every_unconditional_model,
    from_r,
    repeated,
    separated,
)

R = from_r("inference")
TERMS = "ns(x, df=3) + z * h + I(z^2) + g"
REQUESTS = {
    "x": lambda fit: fit.marginal_effects("x"),
    "z": lambda fit: fit.marginal_effects("z"),
    "h": lambda fit: fit.marginal_effects("h"),
    "h_ratio": lambda fit: fit.marginal_effects("h", scale="ratio"),
    "z_at_h_in_b": lambda fit: fit.marginal_effects("z", at={"h": 1}, by="g").query("g == 'b'"),
    "risk_at_x": lambda fit: fit.margins(at={"x": 60}),
}


@pytest.mark.parametrize(("name", "outcome"), [("logit", "y"), ("mnlogit", "m")])
@pytest.mark.parametrize("request_name", REQUESTS)
def test_effects_through_splines_squares_and_interactions_agree_with_r(
    study, name, outcome, request_name
):
    table = REQUESTS[request_name](getattr(statlr, name)(f"{outcome} ~ {TERMS}", study))
    for column, expected in R["effects"][name][request_name].items():
        close(table[column], expected, 1e-6)


def test_birthwt_effects(births, birth_fit):
    table = birth_fit.marginal_effects()
    assert list(table)[:3] == ["variable", "contrast", "estimate"]
    assert list(table.contrast[:5]) == [
        "slope",
        "slope",
        "black vs white",
        "other vs white",
        "1 vs 0",
    ]
    close(table.estimate[4], 0.1924888, 1e-6)
    close(birth_fit.marginal_effects("smoke", scale="ratio").estimate, 1.8081102, 1e-6)
    close(birth_fit.margins("smoke").estimate.diff()[1], 0.1924888, 1e-6)
    reference = (
        smf.logit(BIRTH_FORMULA, births).fit(disp=False, tol=1e-13).get_margeff().summary_frame()
    )
    close(table.iloc[:2, 2:6], reference.loc[["age", "lwt"]].iloc[:, :4], 1e-6)


@every_unconditional_model
def test_effects_do_not_depend_on_how_the_model_is_written(study, model, outcome):
    one = model(f"{outcome} ~ x + I(x^2) + g * z + h", study).marginal_effects()
    shifted = study.assign(x=study.x + 1e6)
    other = model(
        f"{outcome} ~ poly(x, 2) + C(g, Sum) * standardize(z) + C(h)", shifted
    ).marginal_effects()
    close(one[["estimate", "std_error"]], other[["estimate", "std_error"]], 1e-6)


@every_unconditional_model
def test_weights_equal_repeated_rows_and_the_fits_covariance_is_used(study, model, outcome):
    fit = model(f"{outcome} ~ x + g", study, freq_weights="f", cluster="site")
    expected = model(f"{outcome} ~ x + g", repeated(study, "f"), cluster="site")
    numbers = ["estimate", "std_error"]
    close(fit.marginal_effects(by="h")[numbers], expected.marginal_effects(by="h")[numbers])
    plain = expected.update(cluster=None).marginal_effects()
    assert (fit.marginal_effects().std_error > plain.std_error).all()


def test_multinomial_effects_sum_to_zero_and_risks_to_one(study):
    fit = statlr.mnlogit(f"m ~ {TERMS}", study)
    close(
        fit.marginal_effects().groupby(["variable", "contrast"]).estimate.sum(), 0, absolute=1e-14
    )
    close(fit.margins("g").groupby("g").estimate.sum(), 1)


def test_chosen_changes_equal_differences_of_predictions(study):
    fit = statlr.logit(f"y ~ {TERMS}", study, offset="t")
    table = fit.marginal_effects({"x": 10, "z": (1, 4), "g": ("c", "b")})
    pairs = [("x", study.x, study.x + 10), ("z", 1, 4), ("g", "c", "b")]
    risks = [[fit.predict(study.assign(**{name: v})).mean() for v in ends] for name, *ends in pairs]
    close(table.estimate, np.diff(risks)[:, 0])
    assert list(table.contrast) == ["+10", "4 vs 1", "b vs c"]


def test_steps_logarithms_and_jumps(study):
    stepped = statlr.logit("y ~ I(n > 6)", study).marginal_effects()
    close(stepped.estimate, study.y.groupby(study.n > 6).mean().diff().iloc[1])
    study["tiny"] = np.exp(-4 * study.z)
    fit = statlr.logit("y ~ log(tiny) + ifelse(n > 6, n, 0)", study)
    density = fit.predict() * (1 - fit.predict())
    expected = [(density / study.tiny).mean(), (density * (study.n > 6)).mean()] * fit.coef[1:]
    close(fit.marginal_effects().estimate, expected, 1e-6)


def test_effects_that_the_data_cannot_give_are_nan_with_a_warning(study, iris):
    twice = statlr.logit("y ~ x + double + h", study.assign(double=2 * study.x))
    with pytest.warns(statlr.StatlrWarning, match="aliased"):
        assert list(twice.marginal_effects().estimate.isna()) == [True, True, False]
    with pytest.warns(statlr.StatlrWarning, match="separating boundary"):
        table = separated(statlr.logit, "Species ~ Petal.Length", iris[:100]).marginal_effects()
    assert table.estimate.isna().all()


def test_prediction_intervals_agree_with_r(births, birth_fit, study):
    close(birth_fit.predict_interval(births[:5]), R["interval"], 1e-6)
    table = statlr.mnlogit("m ~ x + z + g", study).predict_interval()
    for column, expected in R["multinomial"]["first_row"].items():
        close(table[column].iloc[0], expected, 1e-6)
    assert (
        ((table.conf_low > 0) & (table.conf_low < table.estimate) & (table.conf_high < 1))
        .all()
        .all()
    )


@every_unconditional_model
def test_prediction_intervals_keep_missing_rows_in_place(study, model, outcome):
    table = model(f"{outcome} ~ x", study).predict_interval({"x": [-500, np.nan, 500]})
    assert list(table.isna().all(axis=1)) == [False, True, False]
    assert table.conf_low.min(axis=None) >= 0
    assert table.conf_high.max(axis=None) <= 1


@pytest.mark.parametrize(
    "term", ["ifelse(n > 6, 1, 0)", "floor(n / 4)", "sqrt(n - 3)", "n + offset(log(n))"]
)
def test_a_variable_with_no_slope_is_refused_not_reported_as_zero(study, term):
    fit = statlr.logit(f"y ~ {term}", study)
    with pytest.raises(statlr.StatlrError, match="no slope"):
        fit.marginal_effects()
    expected = (fit.predict(study.assign(n=study.n + 1)) - fit.predict()).mean()
    close(fit.marginal_effects({"n": 1}).estimate, expected)


def test_bands_are_named_as_bands_and_missingness_is_not_a_level(study):
    fit = statlr.logit("y ~ z * I(x > 50)", study)
    assert list(fit.margins("x").x) == ["I(x > 50) = False", "I(x > 50) = True"]
    assert "z at I(x > 50) = True" in fit.odds_ratios(units={"z": 2}).index
    study.loc[:50, "g"] = None
    with pytest.raises(statlr.StatlrError, match="being missing"):
        statlr.logit("y ~ is.na(g)", study).marginal_effects()


def test_an_effect_that_rests_on_an_infinite_coefficient_has_no_interval(endometrial):
    fit = separated(statlr.logit, "HG ~ NV + EH", endometrial)
    for scale in ("difference", "ratio"):
        table = fit.marginal_effects(scale=scale).set_index("variable")
        assert np.isfinite(table.estimate).all()
        assert table.loc["NV", ["std_error", "p_value", "conf_low", "conf_high"]].isna().all()
        assert table.loc["EH"].notna().all()
    assert list(fit.margins("NV").std_error.isna()) == [False, True]
    assert list(fit.marginal_effects("EH", by="NV").std_error.isna()) == [False, True]
