"""Every public method on every model, and every interface, at three sizes."""

import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import matplotlib.figure
import numpy as np

import statlr
from benchmarks.measure import Table, duration
from benchmarks.workloads import WORKLOADS, Grouped, Workload, simulate, simulate_grouped
from statlr.sklearn import LogitClassifier

SIZES = (500, 100_000, 1_000_000)
FOLDER = tempfile.TemporaryDirectory()
OUTCOMES = {
    "logit": {},
    "mnlogit": {"classes": 3},
    "ologit": {"classes": 4, "ordered": True},
    "clogit": {},
    # A logit model with an intercept for every 20 rows, at a fifth of the larger sizes.
    "mixed": {},
}
RESIDUALS = ("response", "pearson", "deviance", "standardized")
RANKED_PLOTS = ("roc", "precision_recall", "calibration", "confusion")


def written(name):
    return Path(FOLDER.name) / name


def draw(fit, name, *arguments):
    return getattr(fit.plot, name)(*arguments, ax=matplotlib.figure.Figure().subplots())


def a_slope(fit):
    return next(name for name in fit.history.columns if name.endswith("x1"))


def classify(fit, data):
    if fit.coef.index.get_level_values("term")[0] != "Intercept" or "|" in fit.formula:
        raise statlr.StatlrError("The classifier is for binary and multinomial models.")
    x = data.filter(like="x").to_numpy()
    return LogitClassifier().fit(x, data.y.to_numpy()).predict(x)


METHODS = {
    "fit": lambda fit, data: fit.update(data=data).se,
    "summary, tidy, glance, table": lambda fit, data: (
        *(str(fit.summary()), fit.tidy(), fit.glance(), statlr.table(fit)),
    ),
    "loglik_at, score_at": lambda fit, data: (fit.loglik_at(fit.coef), fit.score_at(fit.coef)),
    "predict": lambda fit, data: fit.predict(data),
    "predict_interval": lambda fit, data: fit.predict_interval(
        data, **({"random": "average"} if "|" in fit.formula else {})
    ),
    "profile intervals": lambda fit, data: fit.confint(method="profile"),
    "20 resamples": lambda fit, data: fit.confint(method=statlr.Bootstrap(20)),
    "anova": lambda fit, data: fit.anova(),
    "test, compare": lambda fit, data: (
        fit.test(f"{a_slope(fit)} = 0"),
        statlr.compare(fit.update(". ~ . - x0"), fit),
    ),
    "derive": lambda fit, data: fit.derive(f"exp({a_slope(fit)}) / (1 + {a_slope(fit)}^2)"),
    "odds_ratios, contrasts": lambda fit, data: (
        fit.odds_ratios(units={"x0": 10}),
        fit.contrasts("g0"),
    ),
    "marginal_effects": lambda fit, data: fit.marginal_effects(),
    "margins": lambda fit, data: fit.margins("g0"),
    "second differences": lambda fit, data: fit.marginal_effects("x0", by="g0", compare="pairwise"),
    "subset": lambda fit, data: fit.update(subset="x0 > mean(x0)").se,
    "loglog link": lambda fit, data: fit.update(link="loglog").se,
    "cauchit link": lambda fit, data: fit.update(link="cauchit").se,
    "HC1 errors": lambda fit, data: fit.update(vcov="HC1").se,
    "HC3 errors": lambda fit, data: fit.update(vcov="HC3").se,
    "clustered errors": lambda fit, data: fit.update(cluster="set").se,
    "residuals": lambda fit, data: [fit.residuals(kind) for kind in RESIDUALS],
    "quantile residuals": lambda fit, data: fit.residuals("quantile"),
    "influence": lambda fit, data: fit.influence(),
    "augment": lambda fit, data: fit.augment(),
    "vif, goodness_of_fit": lambda fit, data: (fit.vif(), fit.goodness_of_fit()),
    "proportional_odds": lambda fit, data: fit.proportional_odds(),
    "evaluate": lambda fit, data: str(fit.evaluate(data)),
    "compare_auc": lambda fit, data: statlr.compare_auc(fit, fit.update(". ~ . - x0")),
    "split": lambda fit, data: statlr.split(data, stratify="y"),
    "5-fold validate": lambda fit, data: fit.validate(folds=5),
    "learning_curve": lambda fit, data: fit.learning_curve(),
    "Firth": lambda fit, data: fit.update(penalty="firth"),
    "ridge": lambda fit, data: fit.update(penalty=statlr.Ridge(0.01)),
    "lasso, penalty_path": lambda fit, data: fit.update(penalty=statlr.Lasso(0.01)).penalty_path(),
    "gradient ascent": lambda fit, data: fit.update(method="gradient"),
    "SGD, one epoch": lambda fit, data: fit.update(method=statlr.SGD(max_iter=1)),
    "step": lambda fit, data: statlr.step(fit),
    "save, load": lambda fit, data: statlr.load(fit.save(written("model.json"))),
    "plots of estimates": lambda fit, data: (
        *(draw(fit, "forest"), draw(fit, "loss"), draw(fit, "profile", a_slope(fit))),
    ),
    "plot of effects": lambda fit, data: draw(fit, "effects", "x0"),
    "plots of predictions": lambda fit, data: [draw(fit, name) for name in RANKED_PLOTS],
    "plots of residuals": lambda fit, data: (draw(fit, "binned_residuals"), draw(fit, "influence")),
    "report": lambda fit, data: fit.report(written("report.html")),
    "variance_components": lambda fit, data: fit.variance_components(),
    "icc": lambda fit, data: fit.icc(),
    "random_effects, and its plot": lambda fit, data: (
        fit.random_effects(),
        draw(fit, "random_effects"),
    ),
    "LogitClassifier": classify,
}


def timed(method, fit, data):
    """Return the median of up to five runs, each on a fresh fit; None if the model has no such method."""
    times = []
    while not times or (sum(times) < 0.6 and len(times) < 5):
        fresh, start = fit.update(), time.perf_counter()
        try:
            method(fresh, data)
        except statlr.StatlrError:
            return None
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def command_line(model, suffix, fit, data):
    options = [
        "--model",
        model.replace("mixed", "logit"),
        *(["--strata", "set"] if model == "clogit" else []),
    ]
    command = [sys.executable, "-m", "statlr", fit.formula, written(f"{len(data)}.{suffix}")]
    subprocess.run([*command, *options], check=True, capture_output=True)


def with_groups(rows, factor, seed):
    fixed, _, data = simulate_grouped(Grouped(rows, 4, (rows // 20,)), seed)
    return f"{fixed} + g0 + (1 | group)", data.assign(group=data.g0, g0=factor)


def run(seed, only=()):
    """`only` may name models, methods or both."""
    models = [name for name in OUTCOMES if name in only] or OUTCOMES
    chosen = set(only) - set(OUTCOMES)
    for model in models:
        sizes = (SIZES[0], *(rows // 5 for rows in SIZES[1:])) if model == "mixed" else SIZES
        table, fits = Table(model, *(f"{rows:,} rows" for rows in sizes), "Growth"), []
        methods = METHODS | {
            f"command line, {suffix}": partial(command_line, model, suffix)
            for suffix in ("csv", "parquet")
        }
        for rows in sizes:
            formula, data = simulate(Workload(rows, 4, (5,), **OUTCOMES[model]), seed)
            if model == "mixed":
                formula, data = with_groups(rows, data.g0, seed)
            data["set"] = np.arange(rows) // 5
            keywords = {"strata": "set"} if model == "clogit" else {}
            fits.append(
                (getattr(statlr, model.replace("mixed", "logit"))(formula, data, **keywords), data)
            )
            if not chosen or any(name.startswith("command") for name in chosen):
                data.to_csv(written(f"{rows}.csv"), index=False)
                data.to_parquet(written(f"{rows}.parquet"))
        for name, method in methods.items():
            # The first call pays for imports.
            if (name in chosen or not chosen) and timed(method, *fits[0]) is not None:
                times = [timed(method, fit, data) for fit, data in fits]
                table.row(name, *map(duration, times), f"{times[-1] / times[-2]:.1f}×")
        if model == "logit" and not chosen:
            formula, tall = simulate(WORKLOADS["tall"], seed)
            seconds = timed(METHODS["report"], statlr.logit(formula, tall), tall)
            table.row("report on `tall`", "", "", duration(seconds), "")
