import io
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
import threadpoolctl

import statlr
from statlr.validation import resampling as validation
from tests.support import close, every_unconditional_model, from_r, repeated

R = from_r("classification")


def noise(rows, columns, seed=0):
    rng = np.random.default_rng(seed)
    return (
        pd.DataFrame(rng.normal(size=(rows, columns))).add_prefix("x").assign(y=np.arange(rows) % 2)
    )


def test_the_bootstrap_agrees_with_rms_within_its_own_noise(birth_fit):
    corrected, expected = birth_fit.validate(replicates=600).corrected, R["corrected"]
    close(corrected["auc"], (1 + expected["Dxy"]) / 2, 0, absolute=0.005)
    close(corrected["brier"], expected["B"], 0, absolute=0.002)
    close(corrected.iloc[-2:], [expected["Intercept"], expected["Slope"]], 0, absolute=0.025)


@every_unconditional_model
def test_grouped_folds_equal_fitting_and_evaluating_by_hand(study, model, outcome):
    fit = model(f"{outcome} ~ x + g", study)
    by_hand = [
        fit.update(data=study[study.f != f]).evaluate(study[study.f == f]) for f in range(1, 5)
    ]
    table = fit.validate(folds=4, groups="f")
    close(
        table.corrected,
        [np.mean([getattr(result, name) for result in by_hand]) for name in table.index],
        1e-6,
    )


def test_folds_in_time_order_never_train_on_the_future(study):
    study["day"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(300)[::-1] // 2, "D")
    fit = statlr.logit("y ~ x", study)
    by_hand = [
        fit.update(data=study[end:]).evaluate(study[end - 100 : end]).brier for end in (200, 100)
    ]
    close(fit.validate(folds=2, time="day").corrected["brier"], np.mean(by_hand))


def test_stratified_folds_share_out_a_rare_outcome_and_are_seeded(study):
    fit = statlr.logit("I(x + 9 * w > 90) ~ z", study)
    events = (study.x + 9 * study.w > 90).sum()
    table = fit.validate(folds=events)
    assert table.resamples["auc"] == events
    assert fit.validate(folds=events, stratify=False).resamples["auc"] < events
    assert table.equals(fit.validate(folds=events))
    assert not table.equals(fit.validate(folds=events, seed=1))


@pytest.mark.parametrize("method", ["bootstrap", "cv"])
def test_frequency_weights_are_resampled_as_the_rows_they_stand_for(method):
    housing = statlr.datasets.load("housing")
    fit = statlr.mnlogit("Sat ~ Infl + Type + Cont", housing, freq_weights="Freq")
    expected = fit.update(data=repeated(housing, "Freq"), freq_weights=None)
    close(
        fit.validate(method).corrected[:3],
        expected.validate(method).corrected[:3],
        0.02 if method == "bootstrap" else 1e-8,
    )


def test_selection_is_repeated_so_noise_validates_as_noise():
    chosen = statlr.step(statlr.logit("y ~ .", noise(150, 20)), direction="forward")
    honest, naive = (fit.validate(folds=5).corrected["auc"] for fit in (chosen, chosen.update()))
    assert honest < naive - 0.05
    assert honest < 0.58


def test_tuning_is_repeated_in_each_resample(study, monkeypatch):
    fit, tuned = statlr.logit("y ~ x + z", study, penalty=statlr.Lasso(folds=3)), []
    original = statlr.estimators.shrinkage.penalty_path
    monkeypatch.setattr(
        "statlr.estimators.shrinkage.penalty_path",
        lambda problem, net: tuned.append(problem.rows) or original(problem, net),
    )
    fit.validate(folds=3)
    assert tuned == [200] * 3


def test_the_learning_curve_closes_its_gap():
    fit = statlr.logit("y ~ .", statlr.datasets.simulate(1000, [0, *[0.4] * 12]))
    curve = fit.learning_curve()
    close(curve.index, np.array([0.1, 0.2, 0.35, 0.5, 0.75, 1]) * 800, 0.02)
    gap = curve.test_log_loss - curve.training_log_loss
    assert gap.iloc[0] > 3 * gap.iloc[-1] > 0
    close(curve.test_log_loss.iloc[-1], fit.validate(folds=5).corrected["log_loss"])


def test_split(study):
    training, test = statlr.split(study, 0.2, stratify="m", seed=1)
    assert pd.concat([training, test]).sort_index().equals(study)
    assert (abs(test.m.value_counts() - 0.2 * study.m.value_counts()) < 1).all()
    assert statlr.split(pl.from_pandas(study), 0.2, stratify="m", seed=1)[1]["x"].to_list() == list(
        test.x
    )
    training, test = statlr.split(study, groups="site")
    assert not set(training.site) & set(test.site)


def test_a_terminal_gets_a_bar_and_ctrl_c_leaves_everything_as_it_was(
    birth_fit, monkeypatch, capsys
):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    monkeypatch.setattr("statlr.progress._QUIET_SECONDS", 0)
    expected = birth_fit.validate(replicates=3)
    assert capsys.readouterr().err == ""
    threads, original = threadpoolctl.threadpool_info(), validation.resample

    def interrupted(*arguments):
        if arguments[-1] == 5:
            raise KeyboardInterrupt
        return original(*arguments)

    monkeypatch.setattr(validation, "resample", interrupted)
    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    with pytest.raises(KeyboardInterrupt):
        birth_fit.validate()
    assert "Bootstrap" in terminal.getvalue()
    assert threadpoolctl.threadpool_info() == threads
    assert birth_fit.validate(replicates=3).equals(expected)
