"""The shapes of data on which statlr's speed is stated."""

from typing import NamedTuple

import numpy as np
import pandas as pd


class Workload(NamedTuple):
    rows: int
    numeric: int
    levels: tuple[int, ...] = ()
    classes: int = 2
    ordered: bool = False


WORKLOADS = {
    "small": Workload(500, 4, (3,)),
    "tall": Workload(1_000_000, 20),
    "wide": Workload(100_000, 300),
    "mixed": Workload(1_000_000, 10, (4, 8, 12, 20, 50)),
    "levels": Workload(300_000, 5, (500,)),
    "cells": Workload(2_000_000, 0, (2, 3, 5, 8)),
    "multinomial": Workload(200_000, 15, (6,), classes=5),
    "ordinal": Workload(100_000, 10, classes=5, ordered=True),
    "medium": Workload(100_000, 20),
}


def simulate(workload, seed=0):
    """Return a formula and a frame: correlated, unscaled numbers `x*`, text factors `g*`, `y`."""
    rng = np.random.default_rng(seed)
    rows, numeric, levels, classes, ordered = workload
    width = 1 if ordered else classes - 1
    eta = np.zeros((rows, width))
    common = rng.normal(size=rows)
    columns = {}
    for j in range(numeric):
        z = 0.6 * common + 0.8 * rng.normal(size=rows)
        columns[f"x{j}"] = z * rng.uniform(0.5, 20) + rng.uniform(-20, 50)
        eta += np.outer(z, rng.normal(size=width)) / np.sqrt(numeric)
    for j, count in enumerate(levels):
        codes = rng.integers(count, size=rows)
        columns[f"g{j}"] = np.array([f"L{i:04d}" for i in range(count)])[codes]
        eta += rng.normal(scale=0.3, size=(count, width))[codes]
    if ordered:
        y = np.digitize(eta[:, 0] + rng.logistic(size=rows), np.linspace(-1.5, 1.5, classes - 1))
    else:
        utility = np.column_stack([np.full(rows, 0.7), eta]) + rng.gumbel(size=(rows, classes))
        y = utility.argmax(axis=1)
    return "y ~ " + " + ".join(columns), pd.DataFrame({**columns, "y": y})


class Grouped(NamedTuple):
    rows: int
    numeric: int
    groups: tuple[int, ...]
    slope: bool = False  # the effect of x0 varies over the first grouping
    nested: bool = False  # each later grouping lies within the first
    classes: int = 2  # more than two are ordered


GROUPED = {
    "clinics": Grouped(1_000, 4, (30,)),
    "intercepts": Grouped(200_000, 10, (5_000,)),
    "panel": Grouped(200_000, 10, (40_000,)),
    "slopes": Grouped(100_000, 10, (2_000,), slope=True),
    "nested": Grouped(200_000, 10, (400, 6_000), nested=True),
    "crossed": Grouped(100_000, 10, (3_000, 500)),
    "ratings": Grouped(20_000, 6, (500,), classes=5),
}


def simulate_grouped(workload, seed=0):
    """Return a formula's fixed and random parts, and a frame with unequal, unsorted groups."""
    rng = np.random.default_rng(seed)
    rows, numeric, groups, slope, nested, classes = workload

    def draw(count):
        sizes = rng.gamma(3, size=count)
        return rng.choice(count, rows, p=sizes / sizes.sum())

    codes = [draw(count) for count in groups]
    if nested:
        codes[0] = codes[1] % groups[0]
    eta = sum(
        rng.normal(scale=0.9 / (1 + j), size=count)[codes[j]] for j, count in enumerate(groups)
    )
    common = 0.7 * rng.normal(size=rows) + 0.7 * rng.normal(size=groups[0])[codes[0]]
    columns = {}
    for j in range(numeric):
        z = 0.6 * common + 0.8 * rng.normal(size=rows)
        columns[f"x{j}"] = z
        eta += z * rng.normal() / np.sqrt(numeric)
    if slope:
        eta += columns["x0"] * rng.normal(scale=0.5, size=groups[0])[codes[0]]
    y = np.digitize(
        eta + rng.logistic(size=rows),
        [0.7] if classes == 2 else np.linspace(-1.5, 1.5, classes - 1),
    )
    terms = [f"({'1 + x0' if slope and j == 0 else '1'} | g{j})" for j in range(len(groups))]
    frame = pd.DataFrame({**columns, **{f"g{j}": code for j, code in enumerate(codes)}, "y": y})
    return "y ~ " + " + ".join(columns), " + ".join(terms), frame
