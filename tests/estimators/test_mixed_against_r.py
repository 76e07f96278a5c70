"""Random effects agree with glmmTMB, glmer and clmm, and with integration over a grid."""

import numpy as np
import pytest

from tests.support import close, from_r, mixed_fit

MIXED = from_r("mixed")
# For estimates and for standard errors. The default fit stops adding nodes once they hardly matter.
TOLERANCES = {
    "glmmTMB": (1e-5, 1e-5),
    "glmer": (1e-4, 1e-4),
    "clmm": (1e-4, 2e-4),
    "grid": (1e-3, 2e-3),
}


def having(key):
    cases = [(source, name) for source in TOLERANCES for name in MIXED[source]]
    return pytest.mark.parametrize(
        ("source", "name"), [case for case in cases if key in MIXED[case[0]][case[1]]]
    )


def components(fit, kind, **keywords):
    table = fit.variance_components(**keywords)
    return table[table.kind == kind]


@having("loglik")
def test_the_maximum_and_its_errors(source, name):
    fit, expected = mixed_fit(source, name), MIXED[source][name]
    tolerance, for_errors = TOLERANCES[source]
    assert fit.converged
    close(fit.loglik, expected["loglik"], 0, tolerance)
    close(fit.coef, expected["coef"], tolerance, tolerance)
    close(fit.se, expected["se"], for_errors)
    close(components(fit, "sd", method="wald").estimate, expected["sd"], tolerance, tolerance)
    correlations = components(fit, "correlation", method="wald").estimate
    close(correlations, np.ravel(expected.get("correlation", [])), 0, tolerance)


@having("log_sd_se")
def test_wald_intervals_of_the_components_use_the_full_information(source, name):
    fit, expected, tolerance = mixed_fit(source, name), MIXED[source][name], TOLERANCES[source][1]
    for kind, scale, key in (
        ("sd", np.log, "log_sd_se"),
        ("correlation", np.arctanh, "fisher_z_se"),
    ):
        table = components(fit, kind, method="wald")
        errors = (scale(table.conf_high) - scale(table.conf_low)) / 2 / 1.959963985
        close(errors, np.ravel(expected.get(key, [])), 10 * tolerance)


@having("modes")
def test_the_modes_and_their_spread(source, name):
    effects, expected = mixed_fit(source, name).random_effects(), MIXED[source][name]
    first, tolerance = effects.groupby(["group", "term"], sort=False).head(6), TOLERANCES[source][0]
    close(first.estimate, np.ravel(expected["modes"]), 0, 10 * tolerance)
    close(first.std_error, np.ravel(expected["mode_sds"]), 10 * tolerance)


@having("sd_limits")
def test_profile_limits_of_the_components(source, name):
    fit, expected, limits = mixed_fit(source, name), MIXED[source][name], ["conf_low", "conf_high"]
    tolerance = max(1e-4, TOLERANCES[source][0])
    # Where R profiled only some of the SDs, those are the last.
    sds = components(fit, "sd").tail(len(expected["sd_limits"]))
    close(sds[limits], expected["sd_limits"], tolerance)
    correlations = components(fit, "correlation")[limits].to_numpy().ravel()
    close(correlations, expected.get("correlation_limits", []), 0, tolerance)


@having("coef_limits")
def test_profile_limits_of_the_coefficients(source, name):
    limits, expected = mixed_fit(source, name).confint(method="profile"), MIXED[source][name]
    tolerance = max(1e-4, TOLERANCES[source][0])
    close(limits.iloc[expected["profiled"]], expected["coef_limits"], 0, tolerance)


def test_likelihood_ratios_of_terms_keep_the_random_effects():
    table = mixed_fit("glmmTMB", "intercept").anova()
    assert table.df.tolist() == [1, 1]
    close(table.statistic, MIXED["anova"]["statistic"], 1e-5)
    close(table.p_value, MIXED["anova"]["p_value"], 1e-5)
