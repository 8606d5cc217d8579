"""A Jupyter notebook as the log that its cells printed."""

import json
from typing import Any

from tidl_logparse.errors import ReadError


def outputs_of_notebook(source: str, text: str) -> str:
    try:
        return "".join(_text_of(output) for cell in json.loads(text)["cells"] for output in cell.get("outputs", ()))
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise ReadError(f"{source}: JSON, but not a whole Jupyter notebook") from error


def _text_of(output: dict[str, Any]) -> str:
    """A stream may end in the middle of a line. Jupyter lays a traceback out in its own way."""
    if output["output_type"] == "stream":
        return "".join(output["text"])
    if output["output_type"] == "error":
        return f'\nTraceback (most recent call last):\n  File "the notebook"\n{output["ename"]}: {output["evalue"]}\n'
    return "".join(output["data"].get("text/plain", "")) + "\n"
