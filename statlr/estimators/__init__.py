"""The ways to fit a model. Each implements `Estimator`, and gives a `Fitted`."""
