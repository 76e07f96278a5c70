"""From a data frame to standard errors, beside statsmodels, scikit-learn and glum."""

import subprocess
import sys
from functools import partial

import statlr
from benchmarks.measure import Table, duration, peak_megabytes, seconds
from benchmarks.peers import PEERS
from benchmarks.workloads import WORKLOADS, simulate

NAMES = ("small", "tall", "wide", "mixed", "levels", "cells", "multinomial")
# A peer keeps its default tolerance unless it then stops further than this below the maximum.
SAME_LOGLIK = 0.01
TOLERANCES = (1e-4, 1e-5, 1e-6, 1e-7, 1e-8)


def with_statlr(formula, frame):
    fit = (statlr.logit if frame["y"].max() == 1 else statlr.mnlogit)(formula, frame)
    assert fit.se.notna().all()
    return fit


def time_peer(peer, formula, frame, loglik):
    """Return the peer's time at its loosest tolerance that reaches `loglik`, and that job."""
    for tolerance in TOLERANCES:
        job = partial(peer, formula, frame, tolerance)
        first, reached = seconds(job, budget=0)
        if abs(reached() - loglik) <= SAME_LOGLIK:
            return min(first, seconds(job)[0]) if first < 3 else first, job
    raise AssertionError(f"{peer.__name__} reached {reached()}, and statlr {loglik}")


def run(seed, only=()):
    memory = ("Input MB", "statlr MB", "Fastest peer MB")
    table = Table("Workload", "statlr", *PEERS, "Over fastest", "Over statsmodels", *memory)
    for name in only or NAMES:
        formula, frame = simulate(WORKLOADS[name], seed)
        ours = partial(with_statlr, formula, frame)
        own_time, fit = seconds(ours)
        able = [peer for peer in PEERS if peer != "glum" or WORKLOADS[name].classes == 2]
        timed = {peer: time_peer(PEERS[peer], formula, frame, fit.loglik) for peer in able}
        best_time, best_job = min(timed.values(), key=lambda pair: pair[0])
        table.row(
            name,
            duration(own_time),
            *(duration(timed[peer][0]) if peer in timed else "" for peer in PEERS),
            f"{best_time / own_time:.1f}×",
            f"{timed['statsmodels'][0] / own_time:.1f}×",
            *(
                f"{size:.3g}" if size < 1000 else f"{size:,.0f}"
                for size in (
                    frame.memory_usage(deep=True).sum() / 1e6,
                    peak_megabytes(ours),
                    peak_megabytes(best_job),
                )
            ),
        )
    if not only:
        report_start_up()


def report_start_up():
    """Time a fresh process that imports the package and fits one small model."""
    data = (
        "import pandas; d = pandas.DataFrame({'y': [0, 1, 1, 0, 1] * 9, 'x': range(45), "
        "'g': list('abc') * 15})"
    )
    programs = (
        f"import statlr; {data}; statlr.logit('y ~ x + g', d).se",
        f"import statsmodels.formula.api as smf; {data}; smf.logit('y ~ x + g', d).fit(disp=0).bse",
    )
    ours, theirs = (
        seconds(partial(subprocess.check_call, [sys.executable, "-c", program]), 6)[0]
        for program in programs
    )
    Table("Fresh process", "statlr", "statsmodels", "Ratio").row(
        "import and first fit", duration(ours), duration(theirs), f"{theirs / ours:.1f}×"
    )
