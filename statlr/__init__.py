"""Logistic regression with inference: a formula and a data frame in, R's answers out."""

from statlr import datasets
from statlr.api.comparison import compare, compare_auc, step, table
from statlr.api.fit import Fit
from statlr.api.models import clogit, load, logit, mnlogit, ologit
from statlr.errors import ConvergenceError, DataError, FormulaError, StatlrError, StatlrWarning
from statlr.estimators.penalties import ElasticNet, Lasso, Ridge
from statlr.sampling.bootstrap import Bootstrap
from statlr.solvers.gradient import GradientAscent
from statlr.solvers.newton import Newton
from statlr.solvers.sgd import SGD
from statlr.validation.splitting import split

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
