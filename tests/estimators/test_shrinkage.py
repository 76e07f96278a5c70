import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import statlr
from statlr import ElasticNet, Lasso, Ridge
from statlr.estimators import shrinkage
from statlr.sampling.folds import labelled_folds
from tests.support import close, every_model, from_r, repeated

R = from_r("classification")
TERMS = "x + z + g + h + year"
PENALTIES = {"ridge": Ridge(0.03), "net": ElasticNet(0.03, l1_ratio=0.3), "lasso": Lasso(0.03)}
FITS = {
    "binary": (statlr.logit, "y", {}),
    "weighted": (statlr.logit, "y", {"prob_weights": "w", "offset": "t"}),
    "counts": (statlr.logit, "s", {"trials": "n"}),
    "multinomial": (statlr.mnlogit, "m", {}),
}


@pytest.fixture(params=["few columns", "many columns"])
def either_solver(request, monkeypatch):
    if request.param == "many columns":
        monkeypatch.setattr(shrinkage, "_MOST_FOR_RIDGE_MATRIX", 0)
        monkeypatch.setattr(shrinkage, "_MOST_WITHOUT_SCREENING", 0)


@pytest.mark.parametrize("penalty", PENALTIES)
@pytest.mark.parametrize("name", FITS)
def test_estimates_agree_with_glmnet(study, penalty, name, either_solver):
    model, outcome, keywords = FITS[name]
    fit = model(f"{outcome} ~ {TERMS}", study, penalty=PENALTIES[penalty], **keywords)
    expected = R["penalised"][penalty][name]
    close(fit.coef, expected, 1e-5)
    assert list(fit.coef == 0) == [value == 0 for value in expected]


def test_more_columns_than_rows(study):
    i, j = np.ogrid[1:41, 1:401]
    data = pd.DataFrame(np.sin(i * j + i**2 / j)).add_prefix("v").assign(y=study.y[:40])
    close(statlr.logit("y ~ .", data, penalty=Lasso(0.05)).coef, R["wide"], 1e-5)
    for penalty in (Lasso(folds=3), Ridge(0.1)):
        assert np.isfinite(statlr.logit("y ~ .", data, penalty=penalty).coef).all()


def test_the_path_and_its_cross_validation_agree_with_glmnet(study):
    fit, expected = statlr.logit(f"y ~ {TERMS}", study, penalty=Lasso(folds=5)), R["folded"]
    path = shrinkage.penalty_path(
        fit._analysis.fitted.problem, Lasso(folds=5), labelled_folds(study.site % 5)
    )
    shared = min(len(path.strengths), len(expected["lam"]))
    assert shared > 40
    close(path.strengths[:shared], expected["lam"][:shared], 1e-7)
    close(path.loss[:shared], expected["loss"][:shared], 1e-4)
    close(path.loss_error[:shared], expected["error"][:shared], 1e-2)
    close(
        [shrinkage._chosen(path, rule) for rule in ("min", "1se")],
        [expected["min"], expected["1se"]],
        1e-7,
    )
    table = fit.penalty_path()
    assert (table.nonzero.iloc[0], table.nonzero.iloc[-1]) == (0, 6)
    assert fit.lam == table.cv_log_loss.idxmin()
    close(table.loc[fit.lam, fit.coef.index], fit.coef, 1e-4)
    assert fit.update(penalty=Lasso(folds=5, rule="1se")).lam > fit.lam


def test_the_conversion_to_scikit_learns_c_on_separable_data(iris):
    x = iris.iloc[:, :4]
    reference = LogisticRegression(C=1 / (150 * 0.01), tol=1e-12, solver="newton-cg")
    expected = reference.fit((x - x.mean()) / x.std(ddof=0), iris.Species).predict_proba(
        (x - x.mean()) / x.std(ddof=0)
    )
    for base in ("setosa", "virginica"):
        close(
            statlr.mnlogit("Species ~ .", iris, penalty=Ridge(0.01), reference=base).predict(),
            expected,
            1e-6,
        )


@every_model
def test_every_model_meets_the_conditions_for_a_maximum(study, model, outcome, either_solver):
    fit = model(f"{outcome} ~ x + z + w + t", study, penalty=Lasso(0.03), freq_weights="f")
    close(fit.coef, fit.update(data=repeated(study, "f"), freq_weights=None).coef, 1e-6)
    assert (fit.coef == 0).any()
    weak = fit.update(penalty=Ridge(1e-9))
    close(weak.coef, fit.update(penalty=None).coef, 1e-5)


def test_constant_and_repeated_columns(study):
    fit = statlr.logit(
        "y ~ x + twin + one", study.assign(twin=study.x, one=3.0), penalty=Ridge(0.1)
    )
    close(fit.coef[["twin", "one"]], [fit.coef["x"], 0])


def test_a_shrunk_fit_shows_no_errors_and_says_why(study):
    fit = statlr.logit(f"y ~ {TERMS}", study, penalty=Lasso(0.02))
    assert fit.tidy().drop(columns="estimate").isna().all().all()
    text = str(fit.summary())
    assert "biased on purpose" in " ".join(text.split())
    assert " SE " not in text
    with pytest.raises(statlr.StatlrError, match="biased on purpose"):
        fit.anova()
