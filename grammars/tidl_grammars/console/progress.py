"""The calibration program's progress bar, which is drawn once per frame.

[===================>                                                         ] 25 %
[======================================>                                      ] 50 %
"""

import re
from dataclasses import dataclass

import pyparsing as pp

from tidl_grammars.console.router import Grammar, run_of


@dataclass(frozen=True)
class Progress:
    percents: tuple[int, ...]


_BAR = r"\[(?:=+>?|>) *\] +\d{1,3} %"
_PERCENT = re.compile(r"(\d+) %")

bars = pp.Regex(run_of(_BAR)).set_parse_action(lambda found: Progress(tuple(map(int, _PERCENT.findall(found[0])))))

BARS = Grammar(run_of(_BAR), bars)
GLUED_BAR = Grammar(_BAR, bars)
