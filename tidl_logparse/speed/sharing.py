"""Do several models fit on one board at a frame rate? Models on one core take turns, so their times add."""

from collections.abc import Sequence
from heapq import nsmallest
from typing import NamedTuple

from tidl_logparse.errors import CannotAnswerError
from tidl_logparse.findings.verdict import Verdict
from tidl_logparse.knowledge import socs
from tidl_logparse.network.timing import Basis
from tidl_logparse.run import Run
from tidl_logparse.wording import listed

_MOST_SPREADS_KEPT = 2000
"""Enough to find the best spread of any eight models."""


class Placed(NamedTuple):
    name: str
    time_us: float
    basis: Basis
    cores: tuple[int, ...]
    """From 1, as the option core_number counts."""


class Sharing(NamedTuple):
    soc: str
    clock_mhz: float
    frame_us: float
    models: list[Placed]
    loads_us: tuple[float, ...]
    """By core."""
    arm_nodes: int

    @property
    def fits(self) -> bool | None:
        """None if TIDL's part fits, and the Arm runs nodes too."""
        if max(self.loads_us) > self.frame_us:
            return False
        return None if self.arm_nodes else True


def share_a_board(runs: Sequence[Run], fps: float) -> Sharing:
    if not 0 < fps < 1e6:
        raise CannotAnswerError(f"--fps takes a frame rate above 0, not {fps:g}.")
    times_us = [_time_us(run) for run in runs]
    common = [soc for soc in socs.SOCS if all(soc in run.network.target.socs for run in runs)]
    if not common:
        each = listed(f"{run.overview.name} ({run.overview.soc or 'not known; give --soc'})" for run in runs)
        raise CannotAnswerError(
            f"One board runs only the builds for its own SoC, and the files show none in common: {each}."
        )
    soc = min(common, key=lambda soc: (soc.cores, soc.board_clock_mhz))
    cores_used = [min(run.network.target.cores_used or 1, soc.cores) for run in runs]
    loads_us, places = _spread(times_us, cores_used, soc.cores)
    models = [
        Placed(run.overview.name, time_us, run.timing.of_network.basis, cores)
        for run, time_us, cores in zip(runs, times_us, places, strict=True)
    ]
    clock_mhz = min(run.timing.board_clock_mhz for run in runs)
    arm_nodes = sum(run.overview.arm_nodes or 0 for run in runs)
    return Sharing(soc.names[0], clock_mhz, 1e6 / fps, models, loads_us, arm_nodes)


def _time_us(run: Run) -> float:
    times = run.timing.of_network.at(run.timing.board_clock_mhz)
    if run.verdict not in (Verdict.COMPILED, Verdict.NOT_A_COMPILE, Verdict.UNKNOWN):
        raise CannotAnswerError(f"{run.overview.name} does not run on a board's C7x: its verdict is {run.verdict}.")
    if times.basis is Basis.ROUGH or not times.total_us:
        raise CannotAnswerError(f"{run.overview.name} has no time but our rough one, if any. Add its net.bin.")
    return times.total_us


def _spread(
    times_us: Sequence[float], cores_used: Sequence[int], cores: int
) -> tuple[tuple[float, ...], list[tuple[int, ...]]]:
    """Each core's load and each model's cores, such that the busiest core has the least to do."""
    spreads: dict[tuple[float, ...], dict[int, range]] = {(0.0,) * cores: {}}
    for model in sorted(range(len(times_us)), key=lambda model: -times_us[model]):
        grown = {}
        for loads, places in spreads.items():
            # No model starts behind the first idle core, since idle cores are alike.
            for first in range(min(sum(map(bool, loads)), cores - cores_used[model]) + 1):
                taken = range(first, first + cores_used[model])
                more = tuple(load + times_us[model] * (core in taken) for core, load in enumerate(loads))
                grown[more] = places | {model: taken}
        spreads = {loads: grown[loads] for loads in nsmallest(_MOST_SPREADS_KEPT, grown, key=max)}
    loads, places = next(iter(spreads.items()))
    return loads, [tuple(core + 1 for core in places[model]) for model in range(len(times_us))]
