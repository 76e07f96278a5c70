import numpy as np
import pytest

import statlr
from statlr import SGD, GradientAscent, Newton
from tests.support import BIRTH_FORMULA, close, every_model, same_fit, separated


def test_irls_takes_newtons_steps_under_the_logit_link(births, birth_fit):
    close(statlr.logit(BIRTH_FORMULA, births, method="irls").history, birth_fit.history)


@every_model
@pytest.mark.parametrize("method", ["irls", "gradient"])
def test_untuned_solvers_reach_newton_on_unscaled_data(study, model, outcome, method):
    formula = f"{outcome} ~ I(1000 * x) + year + g * z"
    same_fit(model(formula, study, method=method), model(formula, study), 1e-6)


@every_model
@pytest.mark.parametrize("method", ["newton", "gradient"])
def test_history_climbs_to_the_estimate(study, model, outcome, method):
    fit = model(f"{outcome} ~ x + g", study, method=method)
    history = fit.history
    assert len(history) == fit.n_iter + 1
    assert (history.loglik.diff()[1:] > -1e-9).all()
    close(history.iloc[-1], [fit.loglik, *fit.coef])
    close(fit.loglik_at(history.iloc[1, 1:].to_numpy()), history.loglik[1])


def test_a_learning_rate_gives_the_textbook_steps(study):
    solver = GradientAscent(learning_rate=1e-3, max_iter=25)
    with pytest.warns(statlr.StatlrWarning, match="Not converged"):
        fit = statlr.logit("y ~ z + h", study, method=solver)
    x, coef = np.column_stack([np.ones(300), study.z, study.h]), np.zeros(3)
    for _ in range(25):
        coef += 1e-3 * x.T @ (study.y - 1 / (1 + np.exp(-x @ coef)))
    close(fit.coef, coef)
    patient = statlr.logit("y ~ z + h", study, method=GradientAscent(learning_rate=1e-3))
    same_fit(patient, statlr.logit("y ~ z + h", study), 1e-6)


def test_the_textbook_method_shows_its_finite_steps_on_separable_data():
    data = statlr.datasets.simulate(50, separable=True)
    with pytest.warns(statlr.StatlrWarning, match="Not converged"):
        fit = statlr.logit("y ~ x1 + x2", data, method=GradientAscent(0.1, max_iter=100))
    assert np.isfinite(fit.history).all().all()


@every_model
@pytest.mark.parametrize("batch_size", [None, 1, 100])
def test_sgd_stops_within_its_stated_distance(study, model, outcome, batch_size):
    formula = f"{outcome} ~ x + year + h"
    fit, best = (
        model(formula, study[:150], method=SGD(batch_size=batch_size)),
        model(formula, study[:150]),
    )
    assert 0 < (abs(fit.coef - best.coef) / best.se).max() < 0.05


def test_sgd_depends_on_its_seed_alone(births):
    first, again, other = (
        statlr.logit(BIRTH_FORMULA, births, method=SGD(seed=s)) for s in (1, 1, 2)
    )
    assert first.history.equals(again.history)
    assert not first.coef.equals(other.coef)


@pytest.mark.parametrize("solver", [Newton, GradientAscent, SGD])
def test_the_callers_own_limit_gives_an_unconverged_fit_that_says_so(births, solver):
    with pytest.warns(statlr.StatlrWarning, match="max_iter=2") as caught:
        fit = statlr.logit(BIRTH_FORMULA, births, method=solver(max_iter=2))
    assert caught[0].filename == __file__
    assert (fit.converged, fit.n_iter) == (False, 2)
    assert "NOT CONVERGED" in str(fit.summary())
    with pytest.raises(statlr.StatlrError, match="converged"):
        fit.confint(method="profile")


@pytest.mark.parametrize(("method", "module"), [("newton",) * 2, ("gradient",) * 2, ("sgd",) * 2])
def test_not_converging_under_defaults_is_an_error(births, monkeypatch, method, module):
    monkeypatch.setattr(f"statlr.solvers.{module}._DEFAULT_LIMIT", 2)
    if method == "newton":
        monkeypatch.setattr("statlr.solvers.weighted_qr._LIMIT", 1)
    with pytest.raises(statlr.ConvergenceError, match="did not converge"):
        statlr.logit(BIRTH_FORMULA, births, method=method)


@pytest.mark.parametrize("method", ["irls", "gradient", "sgd"])
def test_every_solver_reports_separation(endometrial, method):
    fit = separated(statlr.logit, "HG ~ NV + PI + EH", endometrial, method=method)
    assert fit.coef["NV"] == np.inf
    assert abs(fit.coef["EH"] + 2.9026056) < 0.05 * 0.8455516
    close(fit.confint().loc["NV", "conf_low"], 1.284112, 1e-6)


def test_the_line_search_copes_with_a_hopeless_start(study):
    fit = statlr.logit("y ~ x", study.assign(t=40 * (study.x - 50)), offset="t")
    close(fit.coef["x"], statlr.logit("y ~ x", study).coef["x"] - 40)


def test_rare_multinomial_classes_converge():
    data = statlr.datasets.simulate(40_000, [[0, 1, 1], [-9, 2, 0], [-8, 0, -1.5]])
    fit = statlr.mnlogit("y ~ x1 + x2", data)
    assert data.y.value_counts().min() < 30
    assert (abs(fit.score_at(fit.coef) * fit.se) < 1e-8).all()


@pytest.mark.parametrize(
    "build", [lambda: Newton(max_iter=0), lambda: SGD(batch_size=1.5), lambda: GradientAscent(-1)]
)
def test_impossible_settings_are_refused(build):
    with pytest.raises(statlr.StatlrError, match="positive"):
        build()
