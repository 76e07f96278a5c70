"""One row's log-likelihood and its derivatives in the linear predictors. Arrays only."""
