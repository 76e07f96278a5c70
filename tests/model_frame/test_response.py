import numpy as np
import pandas as pd
import pytest

import statlr
from tests.support import close, same_fit


@pytest.mark.parametrize(
    ("other", "event"),
    [
        *[(False, True), ("no", "yes"), ("No", "YES"), ("FALSE", "TRUE"), ("Control", "case")],
        *[("failure", "Success"), ("negative", "Positive"), (-1, 1), (1, 2), (0.0, 1.0)],
        *[("alive", "Dead"), ("0", "1")],
    ],
)
def test_the_event_is_the_expected_one_and_is_stated(study, other, event):
    fit = statlr.logit("y ~ x", study.assign(y=study.y.map({0: other, 1: event})))
    same_fit(fit, statlr.logit("y ~ x", study))
    assert fit.outcomes == [other, event]
    assert f"y = {event} (the event" in str(fit.summary())
    assert f"y = {event}" in repr(fit)
    assert set(fit.predict(type="class")) == {other, event}


def test_a_categorical_gives_its_second_level_unless_the_words_say_otherwise(study):
    for levels, event in ((["well", "ill"], "ill"), (["yes", "no"], "yes")):
        data = study.assign(y=pd.Categorical.from_codes(study.y, levels))
        assert statlr.logit("y ~ x", data).outcomes[1] == event


def test_event_overrides(study):
    close(statlr.logit("y ~ x", study, event=0).coef, -statlr.logit("y ~ x", study).coef)
    with pytest.raises(statlr.DataError, match="event='yes' is not among .* 0, 1"):
        statlr.logit("y ~ x", study, event="yes")


@pytest.mark.parametrize(
    ("formula", "keywords", "message"),
    [
        ("I(y * 0) ~ x", {}, "is 0.0 in every row"),
        ("m ~ x", {}, "'bus', 'car', 'walk'.*mnlogit"),
        ("s ~ x", {}, "0, 1, 2.*trials="),
        ("I(s / n) ~ x", {}, "trials="),
        ("I(0.2 + y / 2) ~ x", {}, "0.2, 0.7.*trials="),
        ("n ~ x", {"trials": "s"}, "between 0 and the trials"),
        ("cbind(s, s - n) ~ x", {}, "between 0 and the trials"),
        ("w ~ x", {"trials": "year"}, "whole numbers"),
        ("cbind(0 * s, n) ~ x", {}, "only events, or none"),
    ],
)
def test_an_unusable_outcome_shows_its_values_and_the_way_out(study, formula, keywords, message):
    with pytest.raises(statlr.DataError, match=message):
        statlr.logit(formula, study, **keywords)


def test_every_spelling_of_counts_is_the_same_fit(study):
    expected = statlr.logit("cbind(s, n - s) ~ x", study)
    same_fit(statlr.logit("s ~ x", study, trials="n"), expected)
    same_fit(statlr.logit("I(s / n) ~ x", study, trials="n"), expected)
    empty = pd.concat([study, study[:4].assign(s=0, n=0)])
    fit = statlr.logit("s ~ x", empty, trials="n")
    same_fit(fit, expected)
    assert "no trials: 4" in str(fit.summary())


def test_keywords_that_counts_cannot_honour_raise(study):
    for keywords in ({"event": 1}, {"trials": "n"}):
        with pytest.raises(statlr.StatlrError, match=f"drop {next(iter(keywords))}="):
            statlr.logit("cbind(s, n - s) ~ x", study, **keywords)


@pytest.mark.parametrize("labels", [["bus", "car", "walk"], [10, 20, 35]])
def test_multinomial_labels_are_kept_everywhere(study, labels):
    data = study.assign(m=study.m.map(dict(zip(["bus", "car", "walk"], labels, strict=True))))
    fit = statlr.mnlogit("m ~ x + z", data, reference=labels[1])
    assert list(fit.coef.index.unique("outcome")) == [labels[0], labels[2]]
    assert list(fit.predict()) == labels
    assert set(fit.predict(type="class")) == set(labels)
    close(fit.predict(), statlr.mnlogit("m ~ x + z", data).predict())
    assert f"m = {labels[2]} against {labels[1]}" in str(fit.summary())


def test_outcome_labels_that_differ_in_case_are_refused(study):
    study.loc[3, "m"] = "Car "
    with pytest.raises(statlr.DataError, match="'Car ' and 'car'"):
        statlr.mnlogit("m ~ x", study)


def test_a_continuous_outcome_is_refused(study):
    with pytest.raises(statlr.DataError, match="300 values"):
        statlr.mnlogit("m ~ x", study.assign(m=np.arange(300) / 7))


@pytest.mark.parametrize("stored", [np.float32, lambda shares: shares.round(6)])
def test_a_proportion_may_carry_the_rounding_of_its_storage(study, stored):
    counts = study.assign(n=97 * study.n, s=97 * study.s // 2)
    fit = statlr.logit("p ~ x", counts.assign(p=stored(counts.s / counts.n)), trials="n")
    close(fit.coef, statlr.logit("s ~ x", counts, trials="n").coef, 1e-12)


def test_new_proportions_of_nought_and_one_are_still_proportions(study):
    data = study.assign(p=study.s / study.n)
    ends = data[data.p.isin([0, 1])]
    by_share, by_count = (statlr.logit(f"{y} ~ x", data, trials="n") for y in "ps")
    close(by_share.evaluate(ends).log_loss, by_count.evaluate(ends).log_loss)
