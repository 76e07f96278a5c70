import tracemalloc

import numpy as np
import pytest
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import statlr
from statlr.sklearn import LogitClassifier
from tests.support import BIRTH_FORMULA, close, same_fit


@pytest.mark.filterwarnings("ignore::statlr.StatlrWarning")
@parametrize_with_checks([LogitClassifier(), LogitClassifier(penalty=statlr.Ridge(0.01))])
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("outcome", ["y", "m"])
def test_arrays_give_scikit_learns_answers(study, outcome):
    x, y = study[["x", "z", "h"]].to_numpy(), study[outcome]
    reference = LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-12).fit(x, y, study.w)
    model = LogitClassifier().fit(x, y, study.w)
    close(model.predict_proba(x), reference.predict_proba(x), 1e-6)
    close(model.coef_, reference.coef_ - reference.coef_[0] * (outcome == "m"), 1e-6)
    assert list(model.predict(x)) == list(reference.predict(x))


def test_a_formula_exposes_the_fit_and_works_in_searches(births, birth_fit):
    model = LogitClassifier(BIRTH_FORMULA)
    same_fit(model.fit(births.drop(columns="low"), births.low).fit_, birth_fit)
    assert cross_val_score(model, births, births.low, cv=3, scoring="roc_auc").mean() > 0.55
    grid = {
        "formula": ["~ ftv", "~ ns(lwt, df=2) + race + smoke + ht + ui"],
        "penalty": ["firth", statlr.Ridge(0.05)],
    }
    search = GridSearchCV(model, grid, scoring="neg_log_loss").fit(births, births.low)
    assert "smoke" in search.best_estimator_.fit_.formula
    births.loc[0, "age"] = np.nan
    with pytest.raises(statlr.DataError, match="'age' is missing"):
        model.predict(births)


# scikit-learn 1.6 passes SciPy an option that it has deprecated.
@pytest.mark.filterwarnings("ignore:scipy.optimize:DeprecationWarning")
def test_ridge_on_digits_reaches_scikit_learns_accuracy():
    x, new_x, y, new_y = train_test_split(*load_digits(return_X_y=True), random_state=0)
    ours, theirs = (
        make_pipeline(StandardScaler(), model).fit(x, y)
        for model in (
            LogitClassifier(penalty=statlr.Ridge(1 / len(y))),
            LogisticRegression(tol=1e-8, max_iter=2000),
        )
    )
    assert ours.score(new_x, new_y) >= theirs.score(new_x, new_y) > 0.96


def test_a_ten_class_ridge_on_784_columns_needs_no_information_matrix():
    rng = np.random.default_rng(0)
    x = rng.random((20_000, 784))
    y = (x[:, :10] + 0.1 * rng.normal(size=(20_000, 10))).argmax(axis=1)
    tracemalloc.start()
    model = LogitClassifier(penalty=statlr.Ridge(0.05)).fit(x, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.6e9
    assert model.score(x, y) > 0.6


def test_a_random_term_predicts_known_groups_and_averages_over_new_ones():
    herds = statlr.datasets.load("cbpp")
    X, y = herds[["size", "herd"]], herds.incidence > 0
    model = LogitClassifier("size + (1 | herd)").fit(X, y)
    new = X.head(3).assign(herd=[1, 99, np.nan])
    expected = statlr.logit("y ~ size + (1 | herd)", X.assign(y=y)).predict(new)
    np.testing.assert_allclose(model.predict_proba(new)[:, 1], expected)
