"""Timing, memory and tables."""

import gc
import statistics
import subprocess
import tempfile
import time
import tracemalloc
from functools import partial
from pathlib import Path


def seconds(job, budget=3.0, most=200):
    """Return the median time of as many runs as fit the budget, and the last result."""
    gc.collect()
    # Lets the BLAS and OpenMP threads of whatever ran before stop spinning.
    time.sleep(0.3)
    times = []
    while not times or (sum(times) < budget and len(times) < most):
        start = time.perf_counter()
        result = job()
        times.append(time.perf_counter() - start)
    return statistics.median(times), result


def peak_megabytes(job):
    """Return the most memory that Python and NumPy held for the job at one time."""
    gc.collect()
    tracemalloc.start()
    job()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def duration(value):
    return f"{value:.3g} s" if value >= 1 else f"{1000 * value:.3g} ms"


class Table:
    """Prints a Markdown table a row at a time."""

    def __init__(self, *header):
        print()
        self.row(*header)
        self.row(*["---"] * len(header))

    def row(self, *cells):
        print(f"| {' | '.join(map(str, cells))} |", flush=True)


def seconds_in_r(frame, setup, timed, repeats=1):
    """Run `setup` on the frame `d` in R, then return the median time of `timed`, and its value."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "data.csv"
        frame.to_csv(path, index=False)
        program = f"""
            d <- read.csv("{path.as_posix()}", stringsAsFactors = TRUE)
            suppressMessages({{ {setup} }})
            times <- c()
            for (i in 1:{repeats})
                times[i] <- system.time(value <- suppressMessages({{ {timed} }}))[["elapsed"]]
            cat(format(c(median(times), value), digits = 15))
        """
        script = Path(folder) / "job.R"
        script.write_text(program)
        output = subprocess.check_output(["Rscript", script], text=True)
    elapsed, *values = map(float, output.split())
    return elapsed, values


def run_comparisons(jobs, seed, only):
    """Print one row for each job, which returns its peer's name, our time and the peer's."""
    table = Table("Job", "Peer", "statlr", "Peer's time", "Ratio")
    for name in only or jobs:
        peer, ours, theirs = jobs[name](seed)
        table.row(name, peer, duration(ours), duration(theirs), f"{theirs / ours:.1f}×")


def seconds_after(prepare, job, budget=3.0):
    """Time `job(prepare())` without `prepare`, so that nothing is remembered between runs."""
    times = []
    while not times or (sum(times) < budget and len(times) < 9):
        elapsed, result = seconds(partial(job, prepare()), budget=0)
        times.append(elapsed)
    return statistics.median(times), result
