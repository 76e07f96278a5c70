"""How often 95% intervals hold the true slope, by simulation."""

import numpy as np
import pandas as pd
from scipy.special import expit

import statlr
from benchmarks.measure import Table

REPLICATES = 2000
FORMULA = "y ~ exposed + x"


def independent(rng, rows, intercept, slope):
    exposed, x = np.arange(rows) % 4 == 0, rng.normal(size=rows)
    chance = expit(intercept + slope * exposed + 0.5 * x)
    return pd.DataFrame({"y": rng.random(rows) < chance, "exposed": 1 * exposed, "x": x})


def clustered(rng, clusters, intercept, slope):
    """Ten rows to a cluster share an exposure and, half the time, their uniform draw."""
    site = np.repeat(np.arange(clusters), 10)
    exposed, x = site % 2, rng.normal(size=len(site))
    uniform = np.where(
        rng.random(len(site)) < 0.5, rng.random(clusters)[site], rng.random(len(site))
    )
    y = uniform < expit(intercept + slope * exposed + 0.5 * x)
    return pd.DataFrame({"y": y, "exposed": exposed, "x": x, "site": site})


SETTINGS = {
    "500 rows": (independent, 500, -1.0, 1.0),
    "60 rows": (independent, 60, -1.0, 1.0),
    "60 rows, rare outcome": (independent, 60, -2.5, 2.0),
    "100 clusters of 10": (clustered, 100, -1.0, 1.0),
    "20 clusters of 10": (clustered, 20, -1.0, 1.0),
}


def run(seed, only=()):
    table = Table("Setting", "Wald", "Profile", "Firth", "Cluster", "Separated")
    for name in only or SETTINGS:
        make, size, intercept, slope = SETTINGS[name]
        rng, covered = np.random.default_rng(seed), []
        while len(covered) < REPLICATES:
            frame = make(rng, size, intercept, slope)
            if not frame.y.any():
                continue
            fit = statlr.logit(FORMULA, frame)
            tables = [fit.confint(method="wald"), fit.confint(method="profile")]
            tables.append(fit.update(penalty="firth").confint())
            if make is clustered:
                tables.append(fit.update(cluster="site").confint())
            # An infinite estimate has no Wald interval, which counts as a miss.
            hits = [
                low <= slope <= high for low, high in (table.loc["exposed"] for table in tables)
            ]
            covered.append([*hits, np.isinf(fit.coef).any()])
        *rates, separated = (f"{100 * rate:.1f}%" for rate in np.mean(covered, axis=0))
        table.row(name, *rates, *[""] * (4 - len(rates)), separated)
