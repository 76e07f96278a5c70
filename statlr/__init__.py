"""Logistic regression with inference: a formula and a data frame in, R's answers out."""

from statlr import datasets
from statlr.errors import ConvergenceError, DataError, FormulaError, StatlrError, StatlrWarning
from statlr.estimators.penalties import ElasticNet, Lasso, Ridge
from statlr.fit import Fit
from statlr.models import clogit, logit, mnlogit, ologit
from statlr.sampling.bootstrap import Bootstrap
from statlr.solvers.gradient import GradientAscent
from statlr.solvers.newton import Newton
from statlr.solvers.sgd import SGD
from statlr.validation.splitting import split
from statlr.verbs import compare, compare_auc, load, step, table

__version__ = "0.4.0"

__all__ = [
    "SGD",
    "Bootstrap",
    "ConvergenceError",
    "DataError",
    "ElasticNet",
    "Fit",
    "FormulaError",
    "GradientAscent",
    "Lasso",
    "Newton",
    "Ridge",
    "StatlrError",
    "StatlrWarning",
    "clogit",
    "compare",
    "compare_auc",
    "datasets",
    "load",
    "logit",
    "mnlogit",
    "ologit",
    "split",
    "step",
    "table",
]
