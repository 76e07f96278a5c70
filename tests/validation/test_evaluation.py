import numpy as np
import pytest
from sklearn import metrics

import statlr
from tests.support import close, from_r, repeated, separated

R = from_r("classification")
MEASURES = (
    "accuracy",
    "precision",
    "recall",
    "specificity",
    "f1",
    "log_loss",
    "brier",
    "auc",
    "auc_interval",
    "calibration_slope",
)


@pytest.mark.parametrize("weights", [False, "w", "f"])
def test_binary_measures_agree_with_scikit_learn(study, weights):
    fit, new = statlr.logit("y ~ x + g + h", study[:150]), study[150:]
    result, risk = fit.evaluate(new, threshold=0.4, weights=weights), fit.predict(new)
    given = {"sample_weight": new[weights] if weights else None}
    for name in ("accuracy", "precision", "recall", "f1"):
        close(getattr(result, name), getattr(metrics, f"{name}_score")(new.y, risk >= 0.4, **given))
    close(result.specificity, metrics.recall_score(new.y, risk >= 0.4, pos_label=0, **given))
    close(result.confusion, metrics.confusion_matrix(new.y, risk >= 0.4, **given))
    close(result.log_loss, metrics.log_loss(new.y, risk, **given))
    close(result.brier, metrics.brier_score_loss(new.y, risk, **given))
    close(result.auc, metrics.roc_auc_score(new.y, risk, **given))
    close(result.average_precision, metrics.average_precision_score(new.y, risk, **given))
    alarms, hits, thresholds = metrics.roc_curve(
        new.y, risk.round(13), drop_intermediate=False, **given
    )
    close(result.roc_curve(), np.c_[thresholds, hits, 1 - alarms])
    precision, recall, _ = metrics.precision_recall_curve(new.y, risk.round(13), **given)
    close(result.precision_recall_curve().iloc[::-1, 1:], np.c_[recall, precision])


@pytest.mark.parametrize(("model", "outcome"), [(statlr.mnlogit, "m"), (statlr.ologit, "o")])
def test_several_outcomes_agree_with_scikit_learn(study, model, outcome):
    fit = model(f"{outcome} ~ x + z + g + h", study)
    result, chances, called, seen = (
        fit.evaluate(),
        fit.predict(),
        fit.predict(type="class"),
        study[outcome],
    )
    expected = metrics.precision_recall_fscore_support(
        seen, called, average="macro", zero_division=0
    )
    close([result.precision, result.recall, result.f1], expected[:3])
    close(result.confusion, metrics.confusion_matrix(seen, called))
    close(result.log_loss, metrics.log_loss(seen, chances))
    close(result.auc, metrics.roc_auc_score(seen, chances, multi_class="ovr"))
    close(result.brier, sum(metrics.brier_score_loss(seen == k, chances[k]) for k in chances))
    assert result.auc_interval[0] < result.auc < result.auc_interval[1]
    with pytest.raises(statlr.StatlrError, match="outcome="):
        result.roc_curve()


def test_auc_and_thresholds_agree_with_proc(births, birth_fit):
    result = birth_fit.evaluate()
    close([result.auc_interval[0], result.auc, result.auc_interval[1]], R["auc"], 1e-8)
    close(result.best_threshold(), R["youden"])
    paired = statlr.compare_auc(birth_fit, birth_fit.update(". ~ age + smoke"))
    close(paired[list(R["paired"])].iloc[0], list(R["paired"].values()), 1e-8)
    close(statlr.compare_auc(birth_fit, birth_fit.update(". ~ age + smoke"), births), paired)
    births.loc[0, "lwt"] = np.nan
    with pytest.raises(statlr.StatlrError, match="different rows"):
        statlr.compare_auc(birth_fit, birth_fit.update(". ~ age"), births)


def test_calibration_agrees_with_rms(study):
    fit, new = statlr.logit("y ~ x + z + g + h", study[:150]), study[150:]
    result = fit.evaluate(new)
    ours = [result.auc, result.brier, result.calibration_intercept, result.calibration_slope]
    close(ours, list(R["held_out"].values()), 1e-6)
    shifted = statlr.logit("y ~ 1", new.assign(link=fit.predict(new, type="link")), offset="link")
    close(result.calibration_in_the_large, shifted.coef.iloc[0])
    curve = result.calibration_curve(groups=5)
    close(
        curve.observed, new.y.to_numpy()[np.argsort(fit.predict(new))].reshape(5, 30).mean(axis=1)
    )


def test_net_benefit_and_thresholds_follow_their_definitions(births, birth_fit):
    result, risk, low = birth_fit.evaluate(), birth_fit.predict(), births.low
    expected = ((risk >= 0.3) * (low - (1 - low) * 3 / 7)).mean()
    close(result.net_benefit(0.3).iloc[0], [expected, (low - (1 - low) * 3 / 7).mean(), 0])
    best_f1 = max(metrics.f1_score(low, risk >= threshold) for threshold in risk)
    close(birth_fit.evaluate(threshold=result.best_threshold("f1")).f1, best_f1)

    def cost(threshold):
        return np.where(low, 5 * (risk < threshold), risk >= threshold).sum()

    assert cost(result.best_threshold("cost", costs=(1, 5))) == min(map(cost, risk))


def test_weights_and_counts_equal_single_rows(study):
    single = repeated(study, "n")
    single["y"] = 1 * (single.groupby(study.index.repeat(study.n)).cumcount() < single.s)
    expected = statlr.logit("y ~ x + g", repeated(single, "f")).evaluate()
    fit = statlr.logit("s ~ x + g", study, trials="n", freq_weights="f")
    for name in MEASURES:
        close(getattr(fit.evaluate(), name), getattr(expected, name), 1e-7)
        close(getattr(fit.evaluate(study), name), getattr(expected, name), 1e-7)
    with pytest.raises(statlr.DataError, match="weights=False"):
        fit.evaluate(study.drop(columns="f"))


def test_log_loss_is_exact_at_extreme_predictors(study, iris):
    fit = statlr.logit("y ~ x", study)
    close(fit.evaluate({"x": [1e6], "y": [0]}).log_loss, fit.coef @ [1, 1e6])
    perfect = separated(statlr.logit, "Species ~ Petal.Length", iris[:100])
    assert (perfect.evaluate().auc, perfect.evaluate().log_loss) == (1, 0)
    assert perfect.evaluate({"Petal.Length": [9], "Species": ["setosa"]}).log_loss == np.inf


def test_the_print_out_says_which_rows(births, birth_fit):
    text = str(birth_fit.evaluate())
    assert "training rows" in text
    assert "AUC 0.734 (95% 0.659 to 0.810)" in text
    births.loc[:2, "age"] = np.nan
    text = str(birth_fit.evaluate(births))
    assert "training" not in text
    assert "3 rows left out" in text
    assert max(map(len, text.splitlines())) <= 80


def test_a_rate_with_nothing_to_count_is_zero(births, birth_fit):
    assert birth_fit.evaluate(births[births.low == 1]).specificity == 0
