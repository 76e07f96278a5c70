"""The independent units of a sample: sums over them, resamples of them, and folds."""
