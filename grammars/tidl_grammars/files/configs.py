"""The `key = value` files of the importer, the calibration program and the network compiler.

inputNetFile = "model.onnx"     # a comment
outputFeature16bitNamesList = "168, /head/Conv_output_0"
"""

from collections.abc import Iterator

import pyparsing as pp

from tidl_grammars.files.format import Format, parse_lines
from tidl_grammars.records import Below, Option
from tidl_grammars.tokens import words

# As the importer reads them: a quote may stay open, and without quotes only numbers go on past a space.
quoted = pp.Regex(r'"[^"]*"?').set_parse_action(lambda found: found[0].strip('"'))
numbers = pp.Regex(r"[-+.\d][-+.\deE]*(?:\s+[-+.\d][-+.\deE]*)+(?!\S)").set_parse_action(
    lambda found: " ".join(found[0].split())
)
value = pp.Opt(quoted | numbers | pp.Regex(r"\S+"), default="")
setting = (pp.Regex(r"\w+") + words("=") + value + pp.Regex(".*").suppress()).set_parse_action(
    lambda found: Option(found[0], found[1])
)


def _parse(text: str) -> Iterator[Below]:
    lines = (line.partition("#")[0] for line in text.split("\n"))
    return parse_lines(setting, enumerate(lines), "config line")


def _config(name: str, keys: str, usual_name: str) -> Format:
    return Format(name, rf"(?m)^[ \t]*(?:{keys})[ \t]*=", usual_name, _parse, distinctive=False)


IMPORT_CONFIG = _config("import config", "inputNetFile", "^$")
CALIBRATION_CONFIG = Format(
    "calibration config", r"(?m)^outData *=.*_stats_tool_out", r"\.qunat_stats_config\.txt$", _parse, distinctive=False
)
INFERENCE_CONFIG = _config("inference config", "netBinFile", "^$")
PERFSIM_CONFIG = _config("perf-sim config", "L2MEMSIZE_KB|MSMCSIZE_KB", r"\.perf_sim_config\.txt$")
