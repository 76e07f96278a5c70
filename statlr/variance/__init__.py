"""The ways to estimate the parameters' variance. Each implements the `Variance` protocol."""
