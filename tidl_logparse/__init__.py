"""TIDL's import logs and artifacts as pandas DataFrames. Start with `read`; only what `__all__` lists is public."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tidl_logparse import plot
    from tidl_logparse.accuracy.costs import Cost, widening_cost
    from tidl_logparse.accuracy.forecast import forecast
    from tidl_logparse.accuracy.questions import repair, simulate, suggest
    from tidl_logparse.accuracy.suggestion import Suggestion
    from tidl_logparse.accuracy.traces import compare_traces
    from tidl_logparse.accuracy.wide_layers import widen
    from tidl_logparse.comparison.diff import Diff, diff
    from tidl_logparse.comparison.many import compare
    from tidl_logparse.errors import ReadError
    from tidl_logparse.findings.verdict import Verdict
    from tidl_logparse.graph import Structure, structure
    from tidl_logparse.run import Run, read, read_all
    from tidl_logparse.speed.advice import advise

__all__ = [
    "Cost", "Diff", "ReadError", "Run", "Structure", "Suggestion", "Verdict",
    "advise", "compare", "compare_traces", "diff", "forecast", "plot", "read", "read_all", "repair", "simulate",
    "structure", "suggest", "widen", "widening_cost",
]  # fmt: skip

# Imported on first use, so that `--help` does not wait for pandas, nor `summary` for matplotlib.
_HOMES = {
    "comparison.diff": ("Diff", "diff"),
    "comparison.many": ("compare",),
    "findings.verdict": ("Verdict",),
    "errors": ("ReadError",),
    "graph": ("Structure", "structure"),
    "accuracy.costs": ("Cost", "widening_cost"),
    "accuracy.forecast": ("forecast",),
    "accuracy.suggestion": ("Suggestion",),
    "accuracy.questions": ("repair", "simulate", "suggest"),
    "accuracy.traces": ("compare_traces",),
    "accuracy.wide_layers": ("widen",),
    "speed.advice": ("advise",),
    "run": ("Run", "read", "read_all"),
}


def __getattr__(name: str) -> object:
    if name == "plot":
        return import_module(f"{__name__}.plot")
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{home}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
