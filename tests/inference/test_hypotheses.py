import numpy as np
import pytest
from scipy import stats

import statlr
from tests.support import BIRTH_FORMULA, close, every_model, from_r, same_fit, separated

R = from_r("inference")


@pytest.mark.parametrize("name", R["tests"])
def test_anova_agrees_with_r(study, name):
    table = statlr.logit("y ~ x * g + z + h", study).anova(type=int(name[-1]), test=name[:-1])
    assert list(table.index) == ["x", "g", "z", "h", "x:g"]
    assert list(table.df) == [1, 2, 1, 1, 2]
    close(table.statistic, R["tests"][name], 1e-6)
    close(table.p_value, stats.chi2.sf(R["tests"][name], table.df), 1e-5)


def test_multinomial_anova_agrees_with_vgam(study):
    table = statlr.mnlogit("m ~ x + z + g", study).anova()
    assert list(table.df) == [2, 2, 4]
    close(table.statistic, R["multinomial"]["anova"], 1e-6)


@every_model
def test_anova_and_update_keep_the_rows_of_the_fit(study, model, outcome):
    study.loc[:29, "z"] = np.nan
    fit = model(f"{outcome} ~ x + z", study)
    smaller = fit.update(". ~ . - z")
    same_fit(smaller, model(f"{outcome} ~ x", study[30:]))
    assert smaller.formula == f"{outcome} ~ x"
    close(fit.anova().statistic["z"], smaller.deviance - fit.deviance)
    close(statlr.compare(smaller, fit).statistic.iloc[1], smaller.deviance - fit.deviance)
    with pytest.raises(statlr.StatlrError, match="different rows"):
        statlr.compare(model(f"{outcome} ~ x", study), fit)
    with pytest.warns(statlr.StatlrWarning, match="30 more rows"):
        model(f"{outcome} ~ x", study).update(". ~ . + z")


@pytest.mark.parametrize("test", ["lr", "wald", "score"])
def test_a_term_that_another_can_replace_has_no_df(study, test):
    table = statlr.logit("y ~ x + I(2 * x) + z", study).anova(test=test)
    assert list(table.df) == [0, 0, 1]
    close(table.loc["z"], statlr.logit("y ~ x + z", study).anova(test=test).loc["z"], 1e-6)


def test_separated_fits_have_likelihood_ratios_but_no_wald_test(endometrial):
    fit = separated(statlr.logit, "HG ~ NV + PI + EH", endometrial)
    without_nv = statlr.logit("HG ~ PI + EH", endometrial)
    without_eh = separated(statlr.logit, "HG ~ NV + PI", endometrial)
    expected = np.array([without_nv.deviance, without_eh.deviance]) - fit.deviance
    close(fit.anova().statistic[["NV", "EH"]], expected, 1e-6)
    assert list(fit.anova(test="wald").statistic.isna()) == [True, False, False]
    with pytest.raises(statlr.StatlrError, match="infinite"):
        fit.test("NV = 0")


def test_firth_terms_get_penalised_likelihood_ratios(endometrial):
    fit = statlr.logit("HG ~ NV + PI + EH", endometrial, penalty="firth")
    close(fit.anova().p_value, from_r("logistf")["endometrial"]["p_value"][1:], 1e-5)
    close(statlr.compare(fit.update(". ~ . - NV"), fit).p_value.iloc[1], fit.anova().p_value["NV"])


def test_linear_hypotheses(births, birth_fit):
    row = birth_fit.test(["smoke = ht", "2 * ui + race[T.black] = 1"]).iloc[0]
    close(row, [2, R["hypothesis"]["statistic"], R["hypothesis"]["p_value"]], 1e-6)
    single = birth_fit.test("smoke = ht", test="lr").iloc[0]
    equal = statlr.logit("low ~ age + lwt + race + I(smoke + ht) + ui", births)
    close(single.statistic, equal.deviance - birth_fit.deviance, 1e-6)
    close(single.estimate, birth_fit.coef["smoke"] - birth_fit.coef["ht"])
    assert birth_fit.test("age = 0, 2 * age = 0").df.iloc[0] == 1
    for text, message in (
        ("age = 0, age = 1", "contradict"),
        ("agee = 0", "'age'"),
        ("age < lwt", "cannot be read"),
    ):
        with pytest.raises(statlr.StatlrError, match=message):
            birth_fit.test(text)


def test_hypotheses_name_interactions_and_outcomes(study):
    fit = statlr.mnlogit("m ~ x * h", study)
    close(fit.test("walk:x:h = 0").p_value, fit.tidy().p_value[[("walk", "x:h")]])


def test_update_changes_keywords_and_keeps_the_rest(study):
    def halved(values):
        return values / 2

    fit = statlr.logit("y ~ 0 + halved(x) + offset(t)", study, freq_weights="f")
    expected = statlr.logit("y ~ 0 + I(x / 2) * z + offset(t)", study, freq_weights="f", vcov="HC1")
    same_fit(fit.update("~ . + z + halved(x):z", vcov="HC1"), expected)
    assert fit.update(data=study[:100]).nobs == study.f[:100].sum()
    with pytest.raises(statlr.StatlrError, match="no keyword 'reference'"):
        fit.update(reference=1)


@every_model
def test_compare_finds_nesting_by_what_the_models_span(study, model, outcome):
    line, curve, other = (
        model(f"{outcome} ~ {terms}", study) for terms in ("x", "ns(x, df=3)", "z + g")
    )
    table = statlr.compare(line, curve, other)
    assert list(table.nested) == [False, True, False]
    close(table.statistic, [np.nan, line.deviance - curve.deviance, np.nan])
    close(table.aic, [line.aic, curve.aic, other.aic])


def test_compare_sees_different_rows_of_the_same_number(study):
    study = study.sort_values("y")
    first, second = (statlr.logit("y ~ x", study.drop(study.index[at])) for at in (0, 1))
    with pytest.raises(statlr.StatlrError, match="different rows"):
        statlr.compare(first, second)
    with pytest.raises(statlr.StatlrError, match="different rows"):
        statlr.compare(statlr.logit("y ~ x", study), statlr.logit("h ~ x", study))


@pytest.mark.parametrize(
    "keywords", [{"vcov": "HC1"}, {"cluster": "ftv"}, {"prob_weights": "age"}, {"vcov": "quasi"}]
)
def test_without_a_valid_likelihood_tests_are_walds(births, keywords):
    fit = statlr.logit(BIRTH_FORMULA, births, **keywords)
    assert fit.anova().attrs["test"] == "wald"
    close(fit.anova().p_value["ht"], fit.tidy().p_value["ht"])
    close(statlr.compare(fit.update(". ~ . - ht"), fit).p_value.iloc[1], fit.tidy().p_value["ht"])
    for request in (lambda: fit.anova(test="lr"), lambda: fit.confint(method="profile")):
        with pytest.raises(statlr.StatlrError, match="assumes that the likelihood is right"):
            request()
