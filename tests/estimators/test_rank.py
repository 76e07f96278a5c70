import numpy as np
import pytest

import statlr
from benchmarks.workloads import Workload, simulate
from tests.support import close, every_model, from_r, same_fit, separated


@pytest.fixture
def holed(study):
    return study[~((study.g == "c") & (study.h == 1))].assign(total=lambda d: d.x + 2 * d.z, one=1)


@pytest.mark.parametrize("formula", from_r("fitting")["aliased"])
def test_aliased_columns_are_those_that_r_drops(holed, formula):
    expected, fit = from_r("fitting")["aliased"][formula], statlr.logit(formula, holed)
    assert list(fit.coef.notna()) == expected["kept"]
    close(fit.coef.dropna(), expected["coef"])
    close(fit.se.dropna(), expected["se"])
    close([fit.deviance, fit.aic], [expected["deviance"], expected["aic"]])
    assert repr(fit.coef.index[fit.coef.isna()][0]) in fit.notes[0]
    assert "aliased" in str(fit.summary())


@every_model
def test_aliasing_leaves_the_rest_as_it_was(holed, model, outcome):
    fit, expected = (
        model(f"{outcome} ~ x + z{extra} + h", holed) for extra in (" + total + one", "")
    )
    close(fit.tidy(method="profile").dropna(), expected.tidy(method="profile"), 1e-6)
    close(fit.predict(holed), expected.predict())


def test_collinearity_is_found_through_a_large_origin_and_rounding(study):
    study["far"] = study.z + 1e9
    study["constant"] = np.where(study.h, 0.1 + 0.2, 0.3)
    fit = statlr.logit("y ~ far + I(far / 3) + constant + x", study)
    assert list(fit.coef.isna()) == [False, False, True, True, False]


def test_more_columns_than_rows():
    formula, data = simulate(Workload(12, 30))
    fit = separated(statlr.logit, formula, data)
    assert list(fit.coef.notna()) == [True] * 12 + [False] * 19


def test_a_raw_cubic_in_calendar_year_agrees_with_r(study):
    fit, expected = (
        statlr.logit("y ~ year + I(year^2) + I(year^3)", study),
        from_r("fitting")["cubic"],
    )
    close(fit.deviance, expected["deviance"], 1e-6)
    close(fit.predict(), expected["fitted"], 1e-6)
    orthogonal = statlr.logit("y ~ poly(year, 3)", study)
    close(fit.tidy().iloc[3, 2:4], orthogonal.tidy().iloc[3, 2:4], 1e-6)


def test_a_level_that_the_pilot_misses_is_not_aliased():
    formula, data = simulate(Workload(60_000, 2, (10,)))
    data.loc[[1, 2, 3], ["g0", "y"]] = [["rare", 0], ["rare", 1], ["rare", 1]]
    fit = statlr.logit(formula, data)
    assert np.isfinite(fit.coef).all()
    same_fit(fit, statlr.logit(formula, data[::-1]))


def test_a_prediction_that_aliasing_leaves_undetermined_is_nan(study, holed):
    fit = statlr.logit("y ~ g * h", holed)
    with pytest.warns(statlr.StatlrWarning, match="aliased"):
        predicted = fit.predict(study)
    assert predicted.isna().equals((study.g == "c") & (study.h == 1))


@pytest.fixture
def wild_fit(study):
    """Two outcomes share the wild rows, which pin down only the difference of their slopes."""
    is_wild = study.index < 10
    study["m"] = np.where(is_wild | (study.z > 3), 1 + study.index % 2, study.index % 3)
    return lambda size, **keywords: statlr.mnlogit(
        "m ~ x + z", study.assign(z=study.z.mask(is_wild, size)), **keywords
    )


def test_a_weighted_qr_gives_the_errors_that_the_information_has_lost(wild_fit):
    mild, wild = wild_fit(1e5), wild_fit(1e7)
    close(wild.se, mild.se, 1e-4)
    close(wild.tidy(method="profile"), mild.tidy(method="profile"), 1e-3)
    assert not wild.notes


def test_a_robust_error_that_rounding_would_decide_is_withheld(wild_fit):
    mild, wild = (wild_fit(size, vcov="HC0") for size in (1e5, 1e7))
    assert mild.se.notna().all()
    assert wild.se.xs("z", level="term").isna().all()
    close(wild.se.xs("x", level="term"), mild.se.xs("x", level="term"), 1e-5)
    assert "No standard error is given" in wild.notes[0]


@every_model
@pytest.mark.parametrize("terms", ["0 + g + year {} + h * year", "year + I(year^2) {} + I(year^3)"])
def test_an_aliased_column_among_nearly_collinear_ones(study, model, outcome, terms):
    data = study.assign(since=study.year - 2000, bend=(study.year - 2005) ** 2)
    extra = "+ since" if terms.startswith("0") else "+ bend + since"
    fit, expected = (model(f"{outcome} ~ {terms.format(added)}", data) for added in (extra, ""))
    close(fit.coef.dropna(), expected.coef, 1e-5)
    close(fit.se.dropna(), expected.se, 1e-5)
    close(fit.loglik_at(fit.coef), fit.loglik, 1e-7)


def test_coefficients_that_do_not_give_the_fit_are_never_returned(study, monkeypatch):
    monkeypatch.setattr("statlr.matrix.basis.Basis.without_aliased", lambda basis: basis)
    data = study.assign(year=2015 + study.year % 5, since=study.year % 5)
    with pytest.raises(statlr.ConvergenceError, match="cannot be told from rounding"):
        statlr.logit("y ~ 0 + g + year + since + h * year", data)
