"""param.yaml and result.yaml of edgeai-benchmark and ModelMaker.

result:
  accuracy_top1%: 68.88
session:
  runtime_options:
    tensor_bits: 8
"""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from tidl_grammars.console.results import BenchmarkResult
from tidl_grammars.files.format import DamagedFileError, Format
from tidl_grammars.records import Below, Option

if TYPE_CHECKING:
    import yaml

_SESSION_KEYS = ("target_device", "target_machine", "session_name", "tidl_offload")


def _mapping(node: "yaml.Node | None") -> "dict[str, yaml.Node]":
    if node is None or node.tag != "tag:yaml.org,2002:map" or not isinstance(node.value, list):
        return {}
    return {key.value: value for key, value in node.value if isinstance(key.value, str)}


def _parse(text: str) -> Iterator[Below]:
    import yaml  # most runs have no YAML, and start-up time counts

    try:
        # Nodes, not objects: they keep line numbers, and a layer named 0123 stays text.
        root = _mapping(yaml.compose(text, Loader=yaml.SafeLoader))
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise DamagedFileError(f"it is not valid YAML at line {line}: {error.problem}") from error
    except (yaml.YAMLError, RecursionError) as error:
        raise DamagedFileError("it is not valid YAML") from error
    session = _mapping(root.get("session"))
    options = {key: session[key] for key in _SESSION_KEYS if key in session} | _mapping(session.get("runtime_options"))
    for name, node in options.items():
        if isinstance(node.value, str) and not (node.tag.endswith(":null") and node.value):
            yield Below(node.start_mark.line, Option(name, node.value))
    figures = tuple(
        (name, float(node.value))
        for name, node in _mapping(root.get("result")).items()
        if isinstance(node.value, str) and re.fullmatch(r"-?\d{1,18}(\.\d*)?(e[-+]?\d\d?)?", node.value)
    )
    if figures:
        yield Below(root["result"].start_mark.line, BenchmarkResult(figures))


FORMAT = Format(
    "benchmark YAML",
    r"(?m)^(?:session: *\n[\s\S]*\b(?:runtime_options|session_name):|result: *\n[\s\S]*\binfer_path:"
    r"|preprocess: *\n[\s\S]*\b(?:resize|crop|backend):)",
    r"^(param|result)\.yaml$",
    _parse,
    distinctive=False,
)
