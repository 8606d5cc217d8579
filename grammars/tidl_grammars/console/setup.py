"""What a log says of its own set-up: versions, the option dump, the SoC, ignored names.

|          TIDL Tools Version          |              10_01_04_00             |
tidl_calibration_options:num_frames_calibration = 20
"""

from dataclasses import dataclass

import pyparsing as pp

from tidl_grammars.console.router import Grammar
from tidl_grammars.records import Below, Option
from tidl_grammars.tokens import bar, rest_of_line, words


@dataclass(frozen=True)
class Version:
    component: str
    version: str


@dataclass(frozen=True)
class SocFolder:
    """A folder that TI's scripts name after the SoC."""

    name: str


@dataclass(frozen=True)
class NetFile:
    path: str


@dataclass(frozen=True)
class IgnoredName:
    """A name in a 16-bit list that matches no layer."""

    name: str


_COMPONENT = r"TIDL Tools Version|C7x Firmware Version|Runtime Version|Model Opset Version"
_DUMP_START = r"(?:tidl_tools_path|artifacts_folder|tidl_tensor_bits|tidl_calibration_\w+(?::\w+)?|debug_level)"
_DUMP_NAME = r"[A-Za-z][\w:]{0,80}(?: [A-Za-z]+){0,2}"

version = pp.Regex(_COMPONENT) + bar + pp.Regex(r"[\w.+-]+") + bar
option = (pp.Regex(_DUMP_NAME) + words("=") + rest_of_line).set_parse_action(
    lambda text, position, found: Below(text.count("\n", 0, position), Option(found[0], found[1]))
)
soc_folder = pp.Regex(r"/[a-z_]+/").suppress() + pp.Word(pp.alphanums)
net_file = pp.Regex(r"TIDL [Nn]etwork [Ff]ile *:|InstCnt : *\d+").suppress() + pp.Regex(r".*\.bin")
# A name that another program's output cut short does not end its line.
ignored_name = words("Invalid Layer Name") + pp.Regex(r"\S+") + pp.StringEnd()

OPTION_DUMP = Grammar(
    rf"{_DUMP_START} +=(?=\s)[^\r\n]*(?:\s*{_DUMP_NAME} +=(?=\s)[^\r\n]*){{0,200}}", pp.OneOrMore(option)
)
LINES = (
    Grammar(rf"(?:{_COMPONENT}) *\|", version.set_parse_action(lambda found: Version(*found))),
    Grammar(
        r"/(?:tools|tidl_tools_package|compilation|modelartifacts)/(?i:AM6|TDA4|J7)\w+/",
        soc_folder.set_parse_action(lambda found: SocFolder(found[0].upper())),
    ),
    Grammar(r"TIDL [Nn]etwork [Ff]ile *:|InstCnt :", net_file.set_parse_action(lambda found: NetFile(found[0]))),
    Grammar("Invalid Layer Name", ignored_name.set_parse_action(lambda found: IgnoredName(found[0]))),
)
