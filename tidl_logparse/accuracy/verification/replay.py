"""The second check: the build's own ranges, biases and scales bear out a replay of its calibration."""

from collections.abc import Mapping
from math import isclose, isfinite

import numpy as np

from tidl_logparse.accuracy.build import Build
from tidl_logparse.accuracy.simulator import Compile
from tidl_logparse.accuracy.verification.common import SAME_SCALE, first_clip_by_chance, known_cause, place
from tidl_logparse.errors import CannotAnswerError
from tidl_logparse.network.layer import Layer, Range
from tidl_logparse.simulation.kinds.base import SimulatedLayer
from tidl_logparse.simulation.kinds.weighted import Weighted
from tidl_logparse.simulation.quantiser import Calibration, range_of
from tidl_logparse.wording import span

_SAME_RANGE, _MAX_DEVIATION, _MAX_ROUGH_DEVIATION = 0.01, 0.5, 0.85
"""As shares of the wider of two ranges. Noise alone took builds to 0.35, in networks that keep under 2 dB."""
_MAX_JUMP, _MAX_GROWTH = 0.15, 3
"""Noise grows from layer to layer, but a fault comes at once. So the earlier deviations limit each later one."""
_MAX_BIAS_SHARE, _MAX_CORRECTIONS = 0.025, 3
"""A calibrated bias may differ from the replay's by this share of the tensor's range, and by so many corrections."""


def are_the_builds_frames(build: Build, replay: Calibration) -> bool:
    """Whether the replay began as the compile did. The first two ranges hang on little but the frames."""
    return all(deviation <= _SAME_RANGE for deviation in list(_deviations(build, replay).values())[:2])


def check_replay(build: Build, replay: Calibration, *, has_own_frames: bool) -> None:
    """net.bin holds the range that TIDL's own fixed-point pass saw in each tensor, and the biases that it corrected."""
    deviations, so_far = _deviations(build, replay), 0.0
    for simulated, layer in build.simulator.layers.items():
        limit = min(_MAX_JUMP + _MAX_GROWTH * so_far, _MAX_DEVIATION) if has_own_frames else _MAX_ROUGH_DEVIATION
        so_far = max(so_far, deviations.get(simulated, 0))
        if not (deviations.get(simulated, 0) <= limit or _may_be_chance(simulated, deviations, build, replay)):
            replayed = range_of(simulated, replay.ranges)
            seen = f"TIDL's calibration saw {span(*layer.range)} there, and our replay gives {span(*replayed)}"
            frames = "" if has_own_frames else " If the frames are unlike the compile's, give those with --calibration."
            raise CannotAnswerError(
                f"The build and the simulation disagree from {place(build.simulator, layer)} on, so there is no "
                f"figure. {seen}. {known_cause(build, simulated)}.{frames}"
            )
        if reason := _other_bias(simulated, layer, build, replay):
            raise CannotAnswerError(
                f"The build and the model disagree at {place(build.simulator, layer)}, so there is no figure: "
                f"{reason}. {known_cause(build, simulated)}."
            )


def _may_be_chance(
    simulated: SimulatedLayer, deviations: Mapping[SimulatedLayer, float], build: Build, replay: Calibration
) -> bool:
    """A Clip that fails in the last pass of only one of the two calibrations can double the ranges behind it."""
    layers, clip = build.simulator.split.layers, first_clip_by_chance(build.quantiser, replay)
    return clip in layers[: layers.index(simulated)] and deviations[simulated] <= _MAX_DEVIATION


def _deviations(build: Build, replay: Calibration) -> dict[SimulatedLayer, float]:
    """For the tensors whose range calibration decides."""
    return {
        simulated: _deviation(layer.range, range_of(simulated, replay.ranges))
        for simulated, layer in build.simulator.layers.items()
        if simulated in replay.ranges and not simulated.is_exact and not all(map(isfinite, simulated.part.bounds))
    }


def _deviation(built: Range, replayed: Range) -> float:
    """Every format holds zero, so an end counts only where it lies beyond zero."""
    ends = np.array([(min(low, 0), max(high, 0)) for low, high in (built, replayed)])
    return float(np.abs(ends[0] - ends[1]).max() / (np.ptp(ends, axis=1).max() or 1))


def _other_bias(simulated: SimulatedLayer, layer: Layer, build: Build, replay: Calibration) -> str | None:
    stored = build.stored.get(simulated)
    if not (stored and stored.bias is not None and isinstance(simulated, Weighted)):
        return None
    own, replayed = simulated.linear.bias, replay.biases.get(simulated, simulated.linear.bias)
    correction = min(np.abs(bias - own).max() for bias in (replayed, stored.bias))
    allowed = stored.bias_steps + _MAX_BIAS_SHARE * max(map(abs, layer.range)) + _MAX_CORRECTIONS * correction
    differences = np.abs(stored.bias - replayed)
    return (
        f"a bias in net.bin differs from the model's by {differences.max():.3g}"
        if (differences > allowed).any()
        else None
    )


def with_a_scale(built: Compile) -> list[SimulatedLayer]:
    layers = built.simulator.layers.items()
    return [simulated for simulated, layer in layers if layer.computes and built.network.kernels[simulated].format]


def check_rules(built: Compile) -> None:
    """Where our rules choose another format than the build has, we do not know how TIDL computes that layer."""
    for simulated in with_a_scale(built):
        own, chosen = built.network.kernels[simulated].format, simulated.choose_format(built.context(simulated))
        assert own
        has_its_limits = np.allclose(chosen.limits, own.limits, 0, 2 ** (own.bits - 7))
        if not (has_its_limits and isclose(chosen.scale, own.scale, rel_tol=SAME_SCALE)):
            raise CannotAnswerError(
                f"There is no figure, because TIDL gave {place(built.simulator, built.simulator.layers[simulated])} "
                "another scale or type than our rules give it. Measure this build with --traces."
            )
