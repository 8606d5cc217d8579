"""Plots of a run. Each draws on `ax`, or on a new figure, returns the Axes, and never calls `show`.

A plot raises ValueError, which says what to add, if the run lacks its figures.
May import the analyses, `run` and all below it.
"""

from tidl_logparse.plot._costs import macs, roofline, time
from tidl_logparse.plot._memory import lifetimes, memory, memrecs, placement
from tidl_logparse.plot._quantisation import error, precision, tried, values

__all__ = [
    "error",
    "lifetimes",
    "macs",
    "memory",
    "memrecs",
    "placement",
    "precision",
    "roofline",
    "time",
    "tried",
    "values",
]
