"""The steps towards a time target, and the time that each leaves at best.

Each step takes its share off what the earlier steps left of a layer's time, so no saving is counted twice.
"""

from typing import NamedTuple

from tidl_logparse.knowledge.catalogue import read_toml
from tidl_logparse.network.timing import Basis
from tidl_logparse.run import Run
from tidl_logparse.speed.advice import LEAST_SHARE
from tidl_logparse.speed.rules import RULES

_STEPS = ("all-16-bit", "float-input")
"""The advice that is an option or a definite edit of the model. The rest names a goal, and not a way to it."""


class Step(NamedTuple):
    code: str
    what: str
    layers: list[tuple[int, int]]
    saving_us: float
    left_us: float


def plan(run: Run, time_us: float, target_us: float) -> list[Step]:
    """`time_us` is the network's time now. All times are at the board's clock."""
    times = run.timing.of_layers.at(run.timing.board_clock_mhz)
    if times.basis is Basis.ROUGH:
        return []
    steps: list[Step] = []
    left = dict(times.us)
    for code in _STEPS:
        hit = RULES[code](run, times)
        savings_us = hit.savings_us if hit else {}
        saved = {layer: left[layer] * saving / times.us[layer] for layer, saving in savings_us.items() if saving > 0}
        if time_us > target_us and (saved_us := sum(saved.values())) >= LEAST_SHARE * time_us:
            left |= {layer: left[layer] - layer_us for layer, layer_us in saved.items()}
            time_us -= saved_us
            what = read_toml("advice.toml")[code]["step"]
            steps.append(Step(code, what, [layer.key for layer in saved], saved_us, time_us))
    return steps
