"""Small public tables, and simulated data with known coefficients."""

from statlr.datasets.catalogue import describe, load, names
from statlr.datasets.simulation import simulate

__all__ = ["describe", "load", "names", "simulate"]
