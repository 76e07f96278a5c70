import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats

import statlr
from tests.support import close, every_model, from_r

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


@pytest.mark.parametrize("terms", ["0 + race + age", "0 + smoke + never + age", "0 + one + age"])
def test_odds_are_not_listed_as_ratios(births, terms, tmp_path):
    fit = statlr.logit(f"low ~ {terms}", births.assign(never=1 - births.smoke, one=3))
    for table in (fit.odds_ratios(), fit.odds_ratios(units={"age": 10}), statlr.table(fit)[:-4]):
        assert list(table.index) == ["age"]
    assert list(statlr.load(fit.save(tmp_path / "model.json")).odds_ratios().index) == ["age"]


def test_a_stand_in_for_the_intercept_has_no_contrast(births):
    fit = statlr.logit("low ~ 0 + smoke + never + race:age", births.assign(never=1 - births.smoke))
    with pytest.raises(statlr.StatlrError, match="stands in for the intercept"):
        fit.contrasts("smoke")


@pytest.mark.parametrize(
    ("terms", "name", "phrase"),
    [
        ("smoke * age + ht", "smoke", "at age=0"),
        ("smoke * age + ht", "ht", ""),
        ("smoke * age + ht", "smoke:age", "ratio of odds ratios"),
        ("smoke * log(age)", "smoke", "at log(age)=0"),
        ("smoke * age * race", "smoke:age", "ratio of odds ratios, at race=white"),
        ("smoke * C(race, Treatment('other'))", "smoke", "at C(race, Treatment('other'))=other"),
        ("smoke * C(race, Sum)", "smoke", "averaged over the levels of C(race, Sum)"),
        ("C(race, Sum)", "C(race, Sum)[S.black]", "a contrast of levels"),
        ("race / age", "race[T.black]", "at age=0"),
        ("race / age", "race[black]:age", ""),
        ("age + I(age^2)", "age", "one part of a joint effect"),
        ("smoke + I(smoke * age)", "smoke", "one part of a joint effect"),
        ("ns(age, df=2)", "ns(age, df=2)[0]", "one part of a joint effect"),
    ],
)
def test_what_is_not_a_plain_ratio_is_labelled(births, terms, name, phrase):
    assert statlr.logit(f"low ~ {terms}", births).odds_ratios().contrast[name] == phrase


@every_model
@pytest.mark.parametrize("asked", [{"units": {"t": 2}}, {"at": {"h": [0, 1]}}])
def test_no_ratio_is_left_at_a_partners_zero(study, model, outcome, asked):
    fit = model(f"{outcome} ~ h * x + z * x + t", study)
    table, x = fit.odds_ratios(**asked).reset_index(), study.x.mean()
    assert not {"h", "x", "z"} & {*table.term}
    coef = fit.coef.reset_index().groupby("term").estimate.last()
    close(
        table.odds_ratio[table.term == f"z at x={x:g}"].iloc[-1],
        np.exp(coef["z"] + x * coef.filter(regex="x:z|z:x").item()),
    )


def test_profile_p_values_are_likelihood_ratio_tests(births):
    x = sm.add_constant(births[["lwt", "ht"]])
    top = sm.Logit(births.low, x).fit(disp=0).llf
    falls = [2 * (top - sm.Logit(births.low, x.drop(columns=c)).fit(disp=0).llf) for c in x]
    fit = statlr.logit("low ~ lwt + ht", births)
    close(fit.tidy(method="profile").statistic, np.sign(fit.coef) * np.sqrt(falls), 1e-6)
    close(fit.odds_ratios(method="profile").p_value, stats.chi2.sf(falls[1:], 1), 1e-6)


@every_model
def test_a_profile_interval_ends_at_zero_at_the_level_of_its_p_value(study, model, outcome):
    fit = model(f"{outcome} ~ z + h", study[:70])
    for name, p in fit.tidy(method="profile").p_value.items():
        close(fit.confint(method="profile", level=1 - p).loc[name].abs().min(), 0, 0, 1e-4)


@pytest.mark.parametrize("method", ["profile", statlr.Bootstrap(150)])
@pytest.mark.parametrize("adjust", ["none", "tukey", "bonferroni"])
def test_pairs_exclude_one_exactly_when_their_tests_reject(births, method, adjust):
    fit = statlr.logit("low ~ race", births)
    for p in fit.contrasts("race", adjust=adjust, method=method).p_value[:2]:
        for alpha in (0.97 * p, 1.03 * p):
            table = fit.contrasts("race", adjust=adjust, method=method, level=1 - alpha)
            assert list((table.conf_low > 1) | (table.conf_high < 1)) == list(table.p_value < alpha)


def test_holms_table_says_whose_intervals_it_has(births):
    fit = statlr.logit("low ~ race", births)
    holm, bonferroni = (fit.contrasts("race", adjust=method) for method in ("holm", "bonferroni"))
    close(holm.conf_low, bonferroni.conf_low)
    assert holm.columns.name == "95% Wald, adjustment: holm (intervals: bonferroni)"
