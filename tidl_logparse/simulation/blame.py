"""What each error of fixed point does to the outputs, measured by making that error alone in a float network."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from tidl_logparse.simulation.bench import Bench
from tidl_logparse.simulation.graph import Array, Frame
from tidl_logparse.simulation.kernel import Computation, Kernel
from tidl_logparse.simulation.quantiser import Kernels
from tidl_logparse.simulation.steps import Kind, Step

_FEWEST_FRAMES, _MOST_FRAMES = 2, 8
_MACS_PER_PROBE = 1e10
_EXACT = (Kind.MOVE, Kind.INTEGER_INPUT)


class Fault(Enum):
    ROUNDING = auto()
    CLIPPING = auto()
    ARITHMETIC = auto()
    """Rounded weights and biases, and the multipliers that bring inputs to a common scale."""


class Error(NamedTuple):
    step: Step
    fault: Fault


@dataclass(frozen=True)
class _WithFaults:
    """Works on real values."""

    exact: Kernel
    fixed: Kernel
    input_scales: list[float]
    faults: Collection[Fault]
    scale: float = 1

    def __call__(self, step: Step, inputs: Sequence[Array]) -> Array:
        assert self.fixed.format
        scale = np.float32(self.fixed.scale)
        if Fault.ARITHMETIC in self.faults:
            in_steps = [values * np.float32(by) for values, by in zip(inputs, self.input_scales, strict=True)]
            values = self.fixed.unrounded(step, in_steps) + np.float32(self.fixed.offset - 0.5)
        else:
            values = self.exact.unrounded(step, inputs) * scale
        if Fault.ROUNDING in self.faults:
            values = np.rint(values)
        if Fault.CLIPPING in self.faults:
            return np.asarray(self.fixed.limited(values) / scale)
        return np.asarray(np.clip(values / scale, *step.bounds))


def probe_count(bench: Bench) -> int:
    """A large frame holds many values, so a large network needs few frames."""
    return int(np.clip(_MACS_PER_PROBE / (bench.run.network.macs or 1), _FEWEST_FRAMES, _MOST_FRAMES))


def total_noise(bench: Bench, kernels: Mapping[Step, Computation], frames: Sequence[Frame], powers: Array) -> float:
    """At the outputs, where each part of the outputs counts over its entry in `powers`."""
    return float(bench.scorer.score(kernels, frames).noise_over(powers).sum())


def blame(
    bench: Bench, kernels: Kernels, frames: Sequence[Frame], powers: Array, faults: Sequence[Fault], least_share: float
) -> dict[Error, float]:
    """Each error's noise at the outputs, beyond what TIDL's rewriting of the model changes even in float.

    The errors are halved again and again. A run of them that makes less than `least_share` of the noise is not split,
    and its errors share its noise.
    """

    def noise_of(errors: Sequence[Error]) -> float:
        by_step = defaultdict(set)
        for step, fault in errors:
            by_step[step].add(fault)
        faulty: dict[Step, Computation] = dict(bench.exact)
        for step, its_faults in by_step.items():
            input_scales = [kernels[source].scale for source in step.inputs.values()]
            faulty[step] = _WithFaults(bench.exact[step], kernels[step], input_scales, its_faults)
        return max(total_noise(bench, faulty, frames, powers) - in_float, 0)

    def split(errors: Sequence[Error], noise: float) -> Iterator[tuple[Error, float]]:
        if len(errors) == 1 or noise <= least_noise:
            yield from ((error, noise / len(errors)) for error in errors)
            return
        bench.progress(f"measuring the errors from {errors[0].step.tensor} on")
        middle = len(errors) // 2
        for half in (errors[:middle], errors[middle:]):
            yield from split(half, noise_of(half))

    in_float = total_noise(bench, bench.exact, frames, powers)
    steps = [step for step, kernel in kernels.items() if kernel.format and step.kind not in _EXACT]
    # By kind first, since one kind of fault is often harmless throughout.
    groups = [
        [Error(step, fault) for step in steps if fault is not Fault.ARITHMETIC or step.inputs] for fault in faults
    ]
    noises = [noise_of(group) for group in groups]
    least_noise = least_share * sum(noises)
    return {error: noise for group, whole in zip(groups, noises, strict=True) for error, noise in split(group, whole)}
