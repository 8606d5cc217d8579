"""The steps towards a time target, and the time that each leaves at best.

Each step takes its share off what the earlier steps left of a layer's time, so no saving is counted twice.
"""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from tidl_logparse.knowledge.catalogue import read_toml
from tidl_logparse.network.layer import Layer
from tidl_logparse.network.timing import Basis, Times
from tidl_logparse.run import Run
from tidl_logparse.speed.advice import LEAST_SHARE
from tidl_logparse.speed.rules import RULES, by_stride, floor_us
from tidl_logparse.wording import counted

_IN_8_BITS = "all-16-bit"
_BY_EFFORT = (_IN_8_BITS, "float-input", "weights-in-ddr", "feature-maps-in-ddr")
"""A compile option or a change of the input costs less than a change of the layers."""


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
    for code, what, savings_us in _candidates(run, times):
        in_8_bits = _IN_8_BITS in (code, *(step.code for step in steps))
        after = {}
        for layer, saving_us in savings_us.items():
            least_us = min(floor_us(run, layer, times.clock_mhz, in_8_bits=in_8_bits), left[layer])
            after[layer] = max(left[layer] * (1 - saving_us / times.us[layer]), least_us)
        saved_us = sum(left[layer] - layer_us for layer, layer_us in after.items())
        if time_us > target_us and saved_us >= LEAST_SHARE * time_us:
            left |= after
            time_us -= saved_us
            steps.append(Step(code, what, [layer.key for layer in after], saved_us, time_us))
    return steps


def _candidates(run: Run, times: Times) -> Iterator[tuple[str, str, Mapping[Layer, float]]]:
    for code in _BY_EFFORT:
        hit = RULES[code](run, times)
        savings_us = {layer: saving for layer, saving in hit.savings_us.items() if saving > 0} if hit else {}
        layers = list(savings_us)
        groups = by_stride(layers) if code == "weights-in-ddr" else {counted(len(layers), "layer"): layers}
        for words, group in groups.items():
            what = read_toml("advice.toml")[code]["step"].format(layers=words)
            yield code, what, {layer: savings_us[layer] for layer in group}
