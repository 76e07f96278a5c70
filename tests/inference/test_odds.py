import numpy as np
import pytest

import statlr
from tests.support import close, from_r

R = from_r("inference")


@pytest.mark.parametrize("method", ["wald", "profile"])
def test_units_rescale_one_row_and_leave_the_rest(birth_fit, method):
    plain, table = (
        birth_fit.odds_ratios(units=units, method=method) for units in (None, {"age": 10})
    )
    assert list(table.index) == list(plain.index)
    close(table.iloc[0, :4], [*plain.iloc[0, :3] ** 10, plain.p_value["age"]], 1e-6)
    close(table.iloc[1:, :4], plain[1:], 1e-6)
    assert table.contrast["age"] == "+10"


def test_at_reports_each_side_of_an_interaction(study):
    fit = statlr.logit("y ~ x * g + z + h", study)
    table = fit.odds_ratios(at={"x": [40, 60]})
    expected = {
        name: np.array(values)[[0, 1, 3, 4]] for name, values in R["contrasts"]["none"].items()
    }
    for name, values in expected.items():
        close(table[name][[f"g[T.{g}] at x={x}" for x in (40, 60) for g in "bc"]], values, 1e-6)
    close(table.odds_ratio["x at g=b"], np.exp(fit.coef["x"] + fit.coef["x:g[T.b]"]))


@pytest.mark.parametrize(
    "asked",
    [{"units": {"x": (40, 60)}}, {"at": {"x": [40, 60]}}, {"units": {"x": 20}, "at": {"x": 40}}],
)
def test_between_two_values_of_a_spline(study, asked):
    table = statlr.logit("y ~ ns(x, df=3) + z * h + I(z^2) + g", study).odds_ratios(**asked)
    close(table.loc["x"][:4], R["between"], 1e-6)
    assert table.contrast["x"] == "60 vs 40"


@pytest.mark.parametrize("adjust", R["contrasts"])
def test_pairs_agree_with_emmeans(study, adjust):
    table = statlr.logit("y ~ x * g + z + h", study).contrasts(
        "g", adjust=adjust, at={"x": [40, 60]}
    )
    assert list(table.index[:3]) == ["b vs a at x=40", "c vs a at x=40", "c vs b at x=40"]
    for name, values in R["contrasts"][adjust].items():
        # R finds the range's quantiles to four decimals only.
        close(table[name], values, 1e-4 if adjust == "tukey" and "conf" in name else 1e-6)


def test_multinomial_pairs_and_units_are_by_outcome(study):
    fit = statlr.mnlogit("m ~ x + C(g, Sum)", study)
    expected = statlr.mnlogit("m ~ x + C(g, Treatment('b'))", study).odds_ratios()
    close(fit.contrasts("g", adjust="none").loc["walk", "c vs b"][:4], expected.iloc[-1])
    close(fit.odds_ratios(units={"x": 5}).odds_ratio["car", "x"], np.exp(5 * fit.coef["car", "x"]))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fit: fit.odds_ratios(units={"agee": 10}), "Did you mean 'age'"),
        (lambda fit: fit.odds_ratios(units={"race": 2}), "discrete"),
        (lambda fit: fit.odds_ratios(at={"age": 30}), "changes nothing"),
        (lambda fit: fit.contrasts("age"), "levels of a factor"),
        (lambda fit: fit.contrasts("race", at={"age": 30}), "does not interact"),
    ],
)
def test_a_request_that_would_be_ignored_raises(birth_fit, call, message):
    with pytest.raises(statlr.StatlrError, match=message):
        call(birth_fit)
