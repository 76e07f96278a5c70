from scipy import stats

import statlr
from benchmarks.workloads import Workload, simulate
from tests.support import close, from_r


def test_limits_equal_roots_found_in_r(birth_fit):
    close(birth_fit.confint(method="profile"), from_r("fitting")["birthwt"]["profile"], 1e-6)


def test_the_deviance_at_a_limit_is_the_critical_value_on_many_rows():
    formula, data = simulate(Workload(40_000, 3))
    fit = statlr.logit(formula, data)
    for limit in fit.confint(level=0.99, method="profile").loc["x0"]:
        held = statlr.logit("y ~ x1 + x2", data.assign(held=limit * data.x0), offset="held")
        close(held.deviance - fit.deviance, stats.chi2.ppf(0.99, 1), 1e-6)


def test_a_single_coefficient(births):
    low, high = statlr.logit("low ~ 1", births).confint(method="profile").iloc[0]
    for limit in (low, high):
        held = statlr.logit("low ~ 0", births.assign(held=limit), offset="held")
        close(
            held.deviance - statlr.logit("low ~ 1", births).deviance, stats.chi2.ppf(0.95, 1), 1e-6
        )
