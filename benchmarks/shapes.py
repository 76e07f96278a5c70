"""Shapes of data that nothing was tuned for, at two sizes."""

from functools import partial

import numpy as np
import polars as pl

import statlr
from benchmarks.measure import Table, duration, seconds
from benchmarks.workloads import Workload, simulate

SIZES = (100_000, 1_000_000)
BASE = "y ~ x0 + x1 + x2 + x3 + x4 + g0 + g1"


def rare(frame, rng):
    return BASE, frame.assign(y=frame.y * (rng.random(len(frame)) < 0.001 / frame.y.mean())), {}


def skewed(frame, rng):
    level = np.minimum(rng.zipf(1.6, len(frame)), 200)
    return BASE, frame.assign(g1=np.char.add("L", level.astype(str))), {}


def holed(frame, rng):
    return BASE, frame.mask(rng.random(frame.shape) < 0.02), {}


def narrow_types(frame, rng):
    return BASE, frame.astype({"x0": "float32", "x1": "float32", "x2": "int16", "x3": "int64"}), {}


def thirty_classes(frame, rng):
    return (
        "y ~ x0 + x1 + x2 + x3 + x4",
        frame.assign(y=(frame.x0.rank() // 5000 + rng.integers(25, size=len(frame))) % 30),
        None,
    )


SHAPES = {
    "plain": lambda frame, rng: (BASE, frame, {}),
    "0.1% outcome": rare,
    "sorted by outcome": lambda frame, rng: (BASE, frame.sort_values("y"), {}),
    "sorted by group": lambda frame, rng: (BASE, frame.sort_values("g1"), {}),
    "skewed levels": skewed,
    "a level with no events": lambda frame, rng: (
        BASE,
        frame.assign(y=frame.y * (frame.g1 != "L0003")),
        {},
    ),
    "factor × number": lambda frame, rng: (BASE + " + g1:x0", frame, {}),
    "factor × factor": lambda frame, rng: (BASE + " + g0:g1", frame, {}),
    "splines": lambda frame, rng: (
        "y ~ ns(x0, df=4) + bs(x1, df=5) + x2 + x3 + x4 + g0 + g1",
        frame,
        {},
    ),
    "missing values": holed,
    "weights": lambda frame, rng: (
        BASE,
        frame.assign(w=rng.uniform(1, 3, len(frame))),
        {"prob_weights": "w"},
    ),
    "clusters": lambda frame, rng: (
        BASE,
        frame.assign(c=np.arange(len(frame)) // 10),
        {"cluster": "c"},
    ),
    "float32 and integers": narrow_types,
    "Polars": lambda frame, rng: (BASE, pl.from_pandas(frame), {}),
    "30 classes": thirty_classes,
}


def fitted(formula, data, keywords):
    return (
        statlr.mnlogit(formula, data)
        if keywords is None
        else statlr.logit(formula, data, **keywords)
    ).se


def run(seed, only=()):
    frames = [simulate(Workload(rows, 5, (4, 20)), seed)[1] for rows in SIZES]
    table = Table("Shape", *(f"{rows:,} rows" for rows in SIZES), "Growth")
    for name in only or SHAPES:
        jobs = [
            partial(fitted, *SHAPES[name](frame, np.random.default_rng(seed))) for frame in frames
        ]
        # The first call pays for imports.
        jobs[0]()
        times = [seconds(job, budget=0.5)[0] for job in jobs]
        table.row(name, *map(duration, times), f"{times[1] / times[0]:.1f}×")
