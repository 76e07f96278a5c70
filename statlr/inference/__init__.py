"""Covariance, intervals, tests, predictions, effects and diagnostics: functions of an `Analysis`."""
