"""Bias, and how often 95% intervals hold the truth, with small groups and with few."""

import numpy as np
import pandas as pd
from scipy.special import expit

import statlr
from benchmarks.measure import Table

REPLICATES = 1000
# Groups, rows in each, and the SD between them.
SETTINGS = {
    "200 groups of 2": (200, 2, 2.0),
    "100 groups of 5": (100, 5, 2.0),
    "30 groups of 20": (30, 20, 1.0),
    "8 groups of 50": (8, 50, 1.0),
}
# The slopes of a predictor that varies within groups, and of one that does not.
SLOPES = {"x": 0.5, "arm": 1.0}


def simulate(rng, groups, size, sd):
    g = np.arange(groups).repeat(size)
    frame = pd.DataFrame({"g": g, "x": rng.normal(size=len(g)), "arm": g % 2})
    eta = frame[list(SLOPES)] @ pd.Series(SLOPES) - 1 + sd * rng.normal(size=groups)[g]
    return frame.assign(y=rng.random(len(g)) < expit(eta))


def estimates_and_limits(frame, quadrature):
    """Return the slopes and the SD, each with its default interval."""
    try:
        fit = statlr.logit("y ~ x + arm + (1 | g)", frame, quadrature=quadrature)
    except statlr.ConvergenceError:
        return np.full((3, 3), np.nan)
    tables = fit.tidy().loc[list(SLOPES)], fit.variance_components()
    return np.vstack([table[["estimate", "conf_low", "conf_high"]] for table in tables])


def run(seed, only=()):
    columns = (
        f"{name}: {what}" for name in ("Within", "Between", "SD") for what in ("bias", "covers")
    )
    table = Table("Setting", "Method", *columns, "Refused")
    for name in only or SETTINGS:
        rng, truth = np.random.default_rng(seed), np.array([*SLOPES.values(), SETTINGS[name][2]])
        frames = [simulate(rng, *SETTINGS[name]) for _ in range(REPLICATES)]
        for method, quadrature in (("default", None), ("Laplace", 1)):
            found = np.array([estimates_and_limits(frame, quadrature) for frame in frames])
            estimate, low, high = found.transpose(2, 0, 1)
            bias = np.nanmean(estimate, axis=0) / truth - 1
            # A fit that is refused counts as a miss.
            covers = ((low <= truth) & (truth <= high)).mean(axis=0)
            cells = (
                text
                for b, c in zip(bias, covers, strict=True)
                for text in (f"{b:+.0%}", f"{c:.1%}")
            )
            table.row(f"{name}, SD {truth[2]:g}", method, *cells, np.isnan(estimate[:, 0]).sum())
