"""What this machine can do at best with the operations that a fit consists of."""

import numpy as np
import pandas as pd

from benchmarks.measure import Table, seconds
from statlr.parallel import gather, thread_count


def on_every_core(job, pieces):
    return seconds(lambda: gather(job, pieces), budget=1)[0]


def run(seed, only=()):
    rng, cores = np.random.default_rng(seed), thread_count()
    table = Table("Bare operation", f"Rate on {cores} cores")
    values = rng.normal(size=(8 * cores, 2_000_000))
    elapsed = on_every_core(lambda vector: np.dot(vector, vector), list(values))
    table.row("reading memory", f"{values.nbytes / elapsed / 1e9:.0f} GB/s")
    blocks = list(rng.normal(size=(8 * cores, 300, 4000)))
    elapsed = on_every_core(lambda block: np.dot(block, block.T), blocks)
    table.row("X'X, 300 columns", f"{len(blocks) * 300 * 301 * 4000 / elapsed / 1e9:.0f} GFLOPS")
    elapsed = on_every_core(np.exp, list(values.reshape(-1, 50_000)))
    table.row("`exp`", f"{elapsed / values.size * 1e9:.1f} ns a value")
    labels = pd.Series(rng.choice([f"L{at:04d}" for at in range(50)], 1_000_000))
    elapsed = on_every_core(pd.factorize, [labels] * 2 * cores)
    table.row("text to codes", f"{elapsed / (2 * cores) * 1e3:.1f} ns a value")
