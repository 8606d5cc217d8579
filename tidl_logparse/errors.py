"""The errors that reach users."""

import importlib
from types import ModuleType


class ReadError(Exception):
    """The input cannot be opened, or is nothing that TIDL wrote. The message says which, and why."""


class MissingExtraError(ImportError):
    """An optional feature's package is not installed."""


def import_extra(module: str, extra: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        install = f"pip install 'tidl-logparse[{extra}]' (in a clone: pip install '.[{extra}]')"
        raise MissingExtraError(f"this needs the {module.partition('.')[0]} package: {install}") from error
