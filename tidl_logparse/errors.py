"""The errors that reach users. Any other exception is a fault of ours, and keeps its traceback."""

import importlib
from types import ModuleType


class ReadError(Exception):
    """The input cannot be opened, or is nothing that TIDL wrote. The message says which, and why."""


class CannotAnswerError(ValueError):
    """The input, or the request as it was made, cannot answer the question. The message says what to change."""


class MissingExtraError(CannotAnswerError):
    """An optional feature's package is not installed."""


def import_extra(module: str, extra: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        install = f"Run pip install '.[{extra}]' in your clone of tidl-logparse."
        raise MissingExtraError(f"The {module} package is needed, and is not installed. {install}") from error
