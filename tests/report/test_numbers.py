import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from statlr.report.numbers import for_print, percentage, with_interval


def read(text):
    return float(text.replace("−", "-").replace(",", ""))


@given(st.floats(-30, 30), st.sampled_from([-1, 1]), st.integers(0, 8))
def test_no_number_is_rounded_to_nothing(exponent, sign, decimals):
    value = sign * 10**exponent
    assert 0.5 <= read(for_print(value, decimals)) / value <= 2


@given(st.floats(-12, 0), st.floats(-5, 5), st.booleans())
def test_an_intervals_ends_are_told_apart(exponent, z, ratio):
    error = 10**exponent
    _, low, _, high = with_interval(
        z * error, (z - 2) * error, (z + 2) * error, ratio=ratio
    ).split()
    assert read(low[1:]) < read(high[:-1])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (percentage(3e-5), "0.003%"),
        (percentage(1 - 3e-5), "99.997%"),
        (percentage(0), "0.0%"),
        (for_print(1e-17, 3, noise=1e-9), "0.000"),
        (with_interval(13.4787, 13.451, 13.5063, least=1), "13.48 (13.45 to 13.51)"),
        (with_interval(-800, -math.inf, 900, ratio=True), "<1e-300 (0.00 to >1e300)"),
    ],
)
def test_extremes_are_written_as_what_they_are(text, expected):
    assert text == expected
