import copy
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import optimize

import statlr
from benchmarks.workloads import Workload, simulate
from tests.support import BIRTH_FORMULA, close, every_model, from_r, repeated


def test_birthwt_is_as_in_r(birth_fit):
    expected = from_r("fitting")["birthwt"]
    for name in ("coef", "se", "deviance", "null_deviance", "aic", "bic", "df_resid"):
        close(getattr(birth_fit, name), expected[name])
    close([birth_fit.coef["ht"], birth_fit.se["ht"]], [1.85761692, 0.68885258], 1e-4)


def test_tables_have_the_documented_shape(birth_fit):
    names = ["Intercept", "age", "lwt", "race[T.black]", "race[T.other]", "smoke", "ht", "ui"]
    tidy, ratios = birth_fit.tidy(), birth_fit.odds_ratios()
    assert list(tidy.index) == names
    assert list(tidy) == ["estimate", "std_error", "statistic", "p_value", "conf_low", "conf_high"]
    assert list(ratios) == ["odds_ratio", "conf_low", "conf_high", "p_value"]
    close(ratios.iloc[:, :3], np.exp(tidy[["estimate", "conf_low", "conf_high"]][1:]))
    assert ratios.attrs["method"] == "wald"
    assert len(birth_fit.glance()) == 1


def test_interactions_follow_main_effects_in_written_order(study):
    names = statlr.logit("y ~ x:h + z + g + x", study).coef.index
    assert list(names) == ["Intercept", "z", "g[T.b]", "g[T.c]", "x", "x:h"]


def test_multinomial_with_an_offset_is_as_in_vgam(study):
    fit, expected = (
        statlr.mnlogit("m ~ x + z + g", study, offset="t"),
        from_r("fitting")["multinomial"],
    )
    for name, values in expected.items():
        close(getattr(fit, name), values, 1e-6)


@every_model
def test_changing_the_frame_or_a_table_changes_nothing(study, model, outcome):
    fit = model(f"{outcome} ~ x + g", study)
    untouched = model(f"{outcome} ~ x + g", study.copy())
    study.loc[:, "x"] = 0.0
    study.iloc[:50, study.columns.get_loc("g")] = "a"
    del study[outcome]
    for table in (fit.coef, fit.se, fit.vcov, fit.tidy()):
        table.iloc[0] = 99.0
    assert fit.tidy(method="profile").equals(untouched.tidy(method="profile"))
    assert fit.predict().equals(untouched.predict())
    with pytest.raises(AttributeError):
        fit.coef = 0


def test_changing_a_dict_of_arrays_changes_nothing(study):
    arrays = {name: study[name].to_numpy().copy() for name in ("x", "y")}
    fit = statlr.logit("y ~ x", arrays)
    arrays["x"][:] = 0
    close(fit.predict(), fit.predict(study))


@every_model
def test_frequency_weights_equal_repeated_rows(study, model, outcome):
    formula = f"{outcome} ~ ns(x, df=3) + poly(z, 2) + standardize(t) + I(w > mean(w)) + g"
    study.loc[:9, "f"] = 0
    fit, expected = model(formula, study, freq_weights="f"), model(formula, repeated(study, "f"))
    close(fit.tidy(method="profile"), expected.tidy(method="profile"), 1e-6)
    close(fit.glance().iloc[0, :-1], expected.glance().iloc[0, :-1])


@every_model
def test_a_general_optimiser_finds_the_same_maximum(study, model, outcome):
    fit = model(f"{outcome} ~ z + h", study)
    result = optimize.minimize(
        lambda b: -fit.loglik_at(b),
        fit.history.iloc[0, 1:].to_numpy(),
        jac=lambda b: -fit.score_at(b),
        tol=1e-9,
    )
    close(result.x, fit.coef, 1e-5, absolute=1e-6)
    close(fit.loglik_at(fit.coef[::-1]), fit.loglik)
    with pytest.raises(statlr.StatlrError, match="one value for each"):
        fit.loglik_at([1.0])


def test_the_number_of_threads_does_not_change_a_bit(monkeypatch):
    formula, data = simulate(Workload(150_000, 4, (12,)))
    results = []
    for threads in "135":
        monkeypatch.setenv("STATLR_NUM_THREADS", threads)
        results.append(statlr.logit(formula, data).tidy())
    assert results[0].equals(results[1])
    assert results[0].equals(results[2])


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda fit: pickle.loads(pickle.dumps(fit))])
def test_a_fit_pickles_and_copies(births, clone):
    fit = statlr.logit("low ~ np.log(lwt) + bs(age, df=4) + C(race, Sum)", births)
    assert str(clone(fit).summary()) == str(fit.summary())
    pd.testing.assert_series_equal(clone(fit).predict(births), fit.predict())


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"method": "bfgs"}, "'newton'"),
        ({"missing": "keep"}, "'drop'"),
        ({"penalty": "l2"}, "'firth'"),
        ({"offset": np.zeros(189)}, "name of a column"),
        ({"freq_weights": "count"}, "no column 'count'"),
    ],
)
def test_a_bad_keyword_names_the_way_out(births, keywords, message):
    with pytest.raises(statlr.StatlrError, match=message):
        statlr.logit(BIRTH_FORMULA, births, **keywords)


def test_a_first_fit_loads_no_heavy_module():
    program = (
        "import sys, statlr; str(statlr.logit('low ~ age + race', statlr.datasets.load('birthwt'))"
        ".summary()); print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    heavy = {
        "matplotlib",
        "sklearn",
        "dask",
        "statsmodels",
        "scipy.stats",
        "scipy.optimize",
    }
    assert not heavy.intersection(loaded)


def test_odds_are_not_reported_as_odds_ratios(births):
    assert list(statlr.logit("low ~ 0 + race + age", births).odds_ratios().index) == ["age"]


def test_a_new_role_takes_a_column_out_of_the_dot(study):
    assert list(
        statlr.logit("y ~ .", study[["y", "x", "f"]]).update(freq_weights="f").coef.index
    ) == ["Intercept", "x"]


def test_few_clusters_get_a_note(study):
    assert "only 3 clusters" in statlr.logit("y ~ x", study, cluster="g").notes[-1]


@pytest.mark.parametrize(
    "call",
    [
        lambda fit, data: fit.contrasts(["race", "smoke"]),
        lambda fit, data: statlr.split(data, stratify=["low", "race"]),
        lambda fit, data: fit.marginal_effects(at=data[:1]),
        lambda fit, data: fit.marginal_effects(by=data.race),
        lambda fit, data: fit.update(data),
        lambda fit, data: fit.margins(at={"age": None}),
        lambda fit, data: fit.test([]),
        lambda fit, data: fit.validate(seed=-1),
    ],
)
def test_an_argument_of_the_wrong_kind_is_a_statlr_error(birth_fit, births, call):
    with pytest.raises(statlr.StatlrError):
        call(birth_fit, births)


@pytest.mark.parametrize("origin", [0, 150, 1e7])
def test_columns_read_in_place_give_the_fit_of_scattered_ones(origin):
    data = statlr.datasets.simulate(150_000, [0.2, 1, -1, 0.5])
    together = pd.DataFrame({**(data.drop(columns="y") + origin), "y": data.y})
    fit = statlr.logit("y ~ x1 + x2 + x3", together)
    scattered = statlr.logit("y ~ x3 + x1 + x2", together)
    rows = fit._analysis.fitted.maximum.working_rows(fit._analysis.sample.whole().rows)
    assert (rows.matrix._in_place is not None) == (origin < 1e7)
    close(fit.tidy().iloc[:, :2], scattered.tidy().loc[fit.coef.index].iloc[:, :2])
    close(fit.predict(together), scattered.predict())


def test_a_null_model_with_no_coefficients_works_on_many_rows():
    data = statlr.datasets.simulate(25_000)
    close(statlr.logit("y ~ 0 + x1", data).null_deviance, 2 * len(data) * np.log(2))
