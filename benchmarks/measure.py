"""Timing, memory and tables."""

import gc
import statistics
import time
import tracemalloc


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
