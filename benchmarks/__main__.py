"""Run benchmark suites and print their tables as Markdown."""

import argparse
import importlib
import warnings

SUITES = (
    "fitting",
    "inference",
    "classification",
    "models",
    "random_effects",
    "large",
    "methods",
    "shapes",
    "machine",
    "coverage",
    "mixed_coverage",
)

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("suite", nargs="?", choices=SUITES, default="fitting")
parser.add_argument("only", nargs="*", help="the suite's rows to run; all by default")
parser.add_argument("--seed", type=int, default=0)

if __name__ == "__main__":
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    importlib.import_module(f"benchmarks.{arguments.suite}").run(arguments.seed, arguments.only)
