"""Parquet files on a local cluster of two workers, each held to 1 GB."""

import tempfile
import threading
import time
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import psutil
from distributed import Client, LocalCluster
from scipy.special import expit

import statlr
from benchmarks.measure import Table, duration
from benchmarks.workloads import Workload, simulate
from statlr.data.partitions import Partitions

FILE_ROWS = 500_000
# dask-ml holds its whole matrix in memory: it needs more than 1 GB even for this many rows.
MOST_DASK_ML_ROWS = 5_000_000


def write_files(folder, rows, seed):
    """Every file has the same predictors, and its own outcomes from one model."""
    formula, frame = simulate(Workload(FILE_ROWS, 10, (8, 20)), seed)
    risk, rng = (
        expit(statlr.logit(formula, frame).predict(type="link")),
        np.random.default_rng(seed),
    )
    for number in range(rows // FILE_ROWS):
        frame.assign(y=1 * (rng.random(FILE_ROWS) < risk)).to_parquet(
            Path(folder) / f"{number:03}.parquet"
        )
    return formula


def watched(client, job):
    """Return a job's time, its result, and the most memory that any one worker held."""
    workers = [psutil.Process(pid) for pid in client.run(lambda: psutil.Process().pid).values()]
    peak, done = [0], threading.Event()

    def watch():
        while not done.wait(0.02):
            peak[0] = max(
                peak[0], *(worker.memory_info().rss for worker in workers if worker.is_running())
            )

    threading.Thread(target=watch, daemon=True).start()
    start = time.perf_counter()
    try:
        result = job()
    finally:
        done.set()
    return time.perf_counter() - start, result, f"{peak[0] / 1e6:.0f}"


def with_statlr(formula, folder):
    passes, total = [1], Partitions.total

    def counted(self, function):
        passes[0] += len(self.parts) > 1
        return total(self, function)

    Partitions.total = counted
    try:
        fit = statlr.logit(formula, dd.read_parquet(folder))
        assert fit.se.notna().all()
    finally:
        Partitions.total = total
    return passes[0], fit


def with_dask_ml(folder, fit):
    """Return how far below statlr's log-likelihood dask-ml ends."""
    from dask_ml.linear_model import LogisticRegression

    frame = dd.read_parquet(folder)
    coded = dd.get_dummies(frame.categorize(["g0", "g1"]), drop_first=True, dtype=float)
    columns = [name for name in coded.columns if name != "y"]
    values = coded[[*columns, "y"]].astype(float).to_dask_array(lengths=True)
    model = LogisticRegression(solver="newton", fit_intercept=True, tol=1e-6)
    model.fit(values[:, :-1], values[:, -1])
    names = [f"{name[:2]}[T.{name[3:]}]" if name[0] == "g" else name for name in columns]
    return lambda: (
        fit.loglik
        - fit.loglik_at(
            dict(zip(["Intercept", *names], [model.intercept_, *model.coef_], strict=True))
        )
    )


@contextmanager
def two_workers(memory):
    settings = {"threads_per_worker": 1, "dashboard_address": None, "silence_logs": 50}
    with (
        LocalCluster(n_workers=2, memory_limit=memory, **settings) as cluster,
        Client(cluster) as client,
    ):
        client.run(lambda: statlr.__version__)
        yield client


def run(seed, only=()):
    table = Table("Rows", "Job", "Time", "Passes", "Peak MB of a worker", "Time over statlr's")
    for rows in map(int, only or (5_000_000, 50_000_000)):
        with tempfile.TemporaryDirectory() as folder:
            formula = write_files(folder, rows, seed)
            with two_workers("1GB") as client:
                ours, (passes, fit), peak = watched(client, partial(with_statlr, formula, folder))
                table.row(f"{rows:,}", "statlr", duration(ours), passes, peak, "")
                bare, _, peak = watched(client, dd.read_parquet(folder).map_partitions(len).compute)
                table.row(
                    f"{rows:,}", "one bare read", duration(bare), 1, peak, f"{bare / ours:.3f}"
                )
            if rows <= MOST_DASK_ML_ROWS:
                with two_workers("8GB") as client:
                    theirs, shortfall, peak = watched(client, partial(with_dask_ml, folder, fit))
                    assert abs(shortfall()) < 0.01
                    table.row(
                        f"{rows:,}",
                        "dask-ml, given 8 GB",
                        duration(theirs),
                        "",
                        peak,
                        f"{theirs / ours:.1f}",
                    )
