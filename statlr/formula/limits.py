"""The largest model that a formula may ask for."""

MOST_COEFFICIENTS = 20_000
# Over all groupings and linear predictors. Their covariance has half the square of this many entries.
MOST_RANDOM_EFFECTS = 50
