import pytest

import statlr
from tests.support import BIRTH_FORMULA, close, from_r, repeated, same_fit

FITS = {
    "endometrial": (statlr.logit, "HG ~ NV + PI + EH", "endometrial"),
    "birthwt": (statlr.logit, BIRTH_FORMULA, "births"),
    "counts": (statlr.logit, "cbind(s, n - s) ~ x + g + offset(t)", "study"),
    "multinomial": (statlr.mnlogit, "m ~ x + z + g", "study"),
    "separated_multinomial": (statlr.mnlogit, "Species ~ Sepal.Length + Sepal.Width", "iris"),
}


def fit_named(request, name, **keywords):
    model, formula, table = FITS[name]
    return model(formula, request.getfixturevalue(table), penalty="firth", **keywords)


@pytest.mark.parametrize("name", FITS)
def test_estimates_agree_with_brglm2(request, name):
    fit = fit_named(request, name)
    for attribute, expected in from_r("fitting")["firth"][name].items():
        close(getattr(fit, attribute), expected, 1e-6)


@pytest.mark.parametrize("name", from_r("logistf"))
def test_default_intervals_and_p_values_agree_with_logistf(request, name):
    table = fit_named(request, name).tidy()
    assert table.attrs["method"] == "profile"
    for column, expected in from_r("logistf")[name].items():
        close(table[column], expected, 1e-5)


def test_gradient_ascent_climbs_the_penalised_likelihood_and_sgd_refuses(request):
    same_fit(
        fit_named(request, "endometrial", method="gradient"),
        fit_named(request, "endometrial"),
        1e-6,
    )
    with pytest.raises(statlr.StatlrError, match="not a sum over rows"):
        fit_named(request, "endometrial", method="sgd")


def test_weights_and_aliasing(study):
    fit = statlr.mnlogit("m ~ x + I(2 * x) + h", study, penalty="firth", freq_weights="f")
    expected = statlr.mnlogit("m ~ x + h", repeated(study, "f"), penalty="firth")
    close(fit.tidy().dropna(), expected.tidy(), 1e-6)
