import numpy as np
import pandas as pd
import patsy
from hypothesis import given, settings
from hypothesis import strategies as st

import statlr
from statlr.data.frames import Frame
from statlr.formula.parsing.parser import parse
from statlr.model_frame.learning import learn
from statlr.model_frame.request import Request
from statlr.model_frame.roles import Roles
from tests.support import close

CUSTOM = [[1, 0], [0.5, 2], [-1, 1]]
PIECES = [
    *("x", "z", "a", "g", "wide", "flag", "C(k)", "np.log(z)", "I(x ** 2)", "center(x)"),
    *("C(g, Sum)", "C(g, Helmert)", "C(g, Diff)", "C(k, Poly)", "C(wide, Sum(omit=1))"),
    *("C(g, Treatment(reference='q'))", "C(g, Treatment(2))", "C(g, levels=['r', 'p', 'q'])"),
    *("C(g, CUSTOM)", "standardize(z, ddof=1)", "scale(x, ddof=0)", "bs(x, df=5)", "doubled(x)"),
    *("bs(z, knots=[1, 2], degree=2, include_intercept=True)", "cr(x, df=3)", "cc(z, df=3)"),
    *("cr(z, df=4, constraints='center')", "te(cr(x, df=3), cc(z, df=2), constraints='center')"),
    *("Q('x')", "x.clip(-1, 1)", "g.isin(['p'])"),
]


def doubled(values):
    return 2 * values


def random_frame(seed, rows):
    rng = np.random.default_rng(seed)
    levels = {
        "a": ["no", "yes"],
        "g": ["p", "q", "r"],
        "wide": list("ABCDEFGHI"),
        "k": [1, 2, 5, 9],
    }
    columns = {name: rng.permutation(np.resize(values, rows)) for name, values in levels.items()}
    numbers = {"x": rng.normal(size=rows), "z": rng.gamma(2, size=rows)}
    return pd.DataFrame(
        {**columns, **numbers, "flag": rng.random(rows) < 0.5, "y": np.arange(rows) % 2}
    )


@settings(max_examples=200)
@given(
    terms=st.lists(
        st.lists(st.sampled_from(PIECES), min_size=1, max_size=3), min_size=1, max_size=3
    ),
    operator=st.sampled_from([":", ":", " * ", " / "]),
    intercept=st.sampled_from(["", "0 + "]),
    rows=st.sampled_from([40, 1100]),
)
def test_the_design_equals_dmatrix_on_fitted_and_new_rows(terms, operator, intercept, rows):
    right = intercept + " + ".join(operator.join(term) for term in terms)
    data = random_frame(0, rows)
    frame = Frame(data)
    formula = parse(f"y ~ {right}", frame.names)
    request = Request.resolve(formula, frame.names, globals(), Roles())
    recipe, sample = learn(request, frame, request.usable(frame.read(request.columns)))
    expected = patsy.dmatrix(right, data, return_type="dataframe")
    names = list(recipe.design.names)
    assert sorted(names) == sorted(expected)
    matrix = sample.rows.matrix
    close(matrix.to_columns().T, expected[names], 1e-9, absolute=1e-10)
    weights = data.z.to_numpy()
    gram = expected[names].to_numpy().T * weights @ expected[names].to_numpy()
    close(matrix.gram(weights), gram, 1e-9, absolute=1e-7)
    (later,) = patsy.build_design_matrices(
        [expected.design_info], data[5:8], return_type="dataframe"
    )
    new_rows = recipe.predictors(Frame(data[5:8]).read(recipe.predictor_columns))
    close(new_rows.matrix.to_columns().T, later[names], 1e-9, absolute=1e-10)


def test_a_callers_stateful_transform_keeps_its_state():
    class Shift:
        def memorize_chunk(self, x):
            self.low = x.min()

        def memorize_finish(self):
            pass

        def transform(self, x):
            return x - self.low

    shift = patsy.stateful_transform(Shift)  # noqa: F841
    data = random_frame(1, 60)
    fit = statlr.logit("y ~ shift(x)", data)
    close(fit.predict(data[:3]), fit.predict()[:3])
