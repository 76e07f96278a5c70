"""Intervals, tests and predictions for any fit, through its protocols."""
