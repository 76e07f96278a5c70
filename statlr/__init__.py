"""Logistic regression with inference: a formula and a data frame in, R's answers out."""

from statlr import datasets
from statlr.errors import ConvergenceError, DataError, FormulaError, StatlrError, StatlrWarning
from statlr.estimation.specification import Bootstrap
from statlr.fit import Fit, compare
from statlr.models import clogit, logit, mnlogit, ologit
from statlr.solvers.gradient import GradientAscent
from statlr.solvers.newton import Newton
from statlr.solvers.sgd import SGD

__version__ = "0.1.0"

__all__ = [
    "SGD",
    "Bootstrap",
    "ConvergenceError",
    "DataError",
    "Fit",
    "FormulaError",
    "GradientAscent",
    "Newton",
    "StatlrError",
    "StatlrWarning",
    "clogit",
    "compare",
    "datasets",
    "logit",
    "mnlogit",
    "ologit",
]
