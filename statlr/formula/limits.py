"""The largest model that a formula may ask for."""

MOST_COEFFICIENTS = 20_000
