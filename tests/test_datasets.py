import numpy as np
import pytest

import statlr
from tests.support import separated

ROWS = {
    "birthwt": 189,
    "iris": 150,
    "endometrial": 79,
    "Womenlf": 263,
    "housing": 72,
    "infert": 248,
    "cbpp": 56,
    "toenail": 1908,
}


@pytest.mark.parametrize(("name", "rows"), ROWS.items())
def test_each_table_loads_whole_with_its_credit(name, rows):
    table = statlr.datasets.load(name)
    assert len(table) == rows
    assert table.notna().all().all()
    assert "Credit:" in statlr.datasets.describe(name)
    assert "GPL" in statlr.datasets.describe(name)


def test_an_unknown_table_suggests_the_nearest():
    with pytest.raises(statlr.DataError, match="Did you mean 'birthwt'"):
        statlr.datasets.load("birthweight")


@pytest.mark.parametrize("coef", [[0.3, 1, -2], [[0.3, 1, -2], [-1, 0, 0.5]]])
def test_simulated_data_give_back_their_coefficients(coef):
    data = statlr.datasets.simulate(20_000, coef, seed=4)
    fit = statlr.mnlogit("y ~ x1 + x2", data)
    assert (np.abs(fit.coef - np.ravel(data.attrs["coef"])) < 4 * fit.se).all()
    assert data.equals(statlr.datasets.simulate(20_000, coef, seed=4))


def test_separable_data_are_separated():
    data = statlr.datasets.simulate(100, separable=True)
    assert separated(statlr.logit, "y ~ x1 + x2", data).predict(type="class").equals(data.y)
