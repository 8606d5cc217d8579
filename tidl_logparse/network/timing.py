"""Each layer's time and the network's, with the basis and the clock that they hold for."""

from dataclasses import dataclass, replace
from enum import Enum
from statistics import median

from tidl_grammars.console.cycles import ExecutionTime
from tidl_logparse.knowledge.layer_types import DETECTION_OUTPUT
from tidl_logparse.knowledge.option_names import PERFSIM_FLAG
from tidl_logparse.knowledge.socs import FULL_CLOCK_MHZ
from tidl_logparse.log import Log
from tidl_logparse.log.settings import Settings
from tidl_logparse.network.layer import Layer
from tidl_logparse.network.network import Network, total
from tidl_logparse.network.rough_time import rough_time_us


class Basis(str, Enum):
    MEASURED = "measured"
    ESTIMATED = "TI's estimate"
    ROUGH = "our rough estimate"


@dataclass(frozen=True)
class Times:
    basis: Basis
    clock_mhz: float
    us: dict[Layer, float]
    """Of the layers that have a time on this basis."""
    total_us: float | None
    """Of the whole network, which some files give without the layers' times."""

    @property
    def summed_us(self) -> float:
        return sum(self.us.values())

    @property
    def constant_us(self) -> float:
        """TI's estimate for a detector's post-processing is the same for every model and every input size."""
        if self.basis is not Basis.ESTIMATED:
            return 0
        return sum(time for layer, time in self.us.items() if layer.type == DETECTION_OUTPUT)

    def at(self, clock_mhz: float) -> "Times":
        factor = self.clock_mhz / clock_mhz
        scaled = {layer: time * factor for layer, time in self.us.items()}
        return Times(self.basis, clock_mhz, scaled, self.total_us and self.total_us * factor)


@dataclass(frozen=True)
class Timing:
    measured: Times
    estimated: Times
    rough: Times
    of_layers: Times
    """The best basis that gives every layer a time. Its `us` is empty if there is none."""

    @property
    def board_clock_mhz(self) -> float:
        return self.measured.clock_mhz

    @property
    def of_network(self) -> Times:
        """The best basis that gives a total."""
        return next((times for times in (self.measured, self.estimated) if times.total_us), self.rough)


def find_timing(network: Network, log: Log, settings: Settings, clock_mhz: float | None) -> Timing:
    """`clock_mhz` is the board's clock, if the user gave it."""
    measured = _measured(network, log, clock_mhz or network.target.board_clock_mhz)
    # The wrapper copies the CSV's total, and writes 0 where it found no CSV.
    stated_us = network.est_time_us or round(settings.reported.get("perfsim_time_ms", 0) * 1000, 2) or None
    estimates = {layer: layer.est_time_us for layer in network.layers if layer.est_time_us is not None}
    estimated = Times(Basis.ESTIMATED, network.target.estimate_clock_mhz, estimates, stated_us)
    has_all_estimates = 0 < len(estimates) == len(network.layers)
    rough = _rough(network, None if has_all_estimates else stated_us)
    if network.is_whole and network.measurements.total_cycles and any(measured.us.values()):
        of_layers = replace(measured, us=dict.fromkeys(network.layers, 0.0) | measured.us)
    elif has_all_estimates:
        of_layers = estimated
    else:
        of_layers = rough if rough.total_us else replace(rough, us={})
    return Timing(measured, estimated, rough, of_layers)


def _measured(network: Network, log: Log, clock_mhz: float) -> Times:
    measurements = network.measurements
    cycles = measurements.layer_cycles
    us = {layer: cycles[layer.key] / clock_mhz for layer in network.layers if layer.key in cycles}
    # The Arm's timer gives a time for each subgraph in turn, and no clock changes that time.
    timed = [entry.record.time_us for entry in log.printed(ExecutionTime)]
    count = network.subgraph_count or len({table.subgraph for table in measurements.tables}) or 1
    if len(timed) >= count:
        return Times(Basis.MEASURED, clock_mhz, us, sum(median(timed[turn::count]) for turn in range(count)))
    return Times(Basis.MEASURED, clock_mhz, us, measurements.total_cycles and measurements.total_cycles / clock_mhz)


def _rough(network: Network, stated_us: float | None) -> Times:
    """Where TI's estimate is known only as a total, the layers share that total."""
    times = {layer: rough_time_us(layer, network, network.computing_bits(layer)) for layer in network.layers}
    us = {layer: time for layer, time in times.items() if time is not None}
    total_us = total(times.values()) if network.is_whole else None
    if total_us and stated_us:
        us = {layer: round(time * stated_us / total_us, 1) for layer, time in us.items()}
        total_us = stated_us
    return Times(Basis.ROUGH, FULL_CLOCK_MHZ, us, total_us)


def how_to_get_times(network: Network) -> str:
    if not network.net_bins:
        return "Add the net.bin file, which holds TI's estimate for each layer, or a board's log."
    if not all(net.has_plan for net in network.net_bins if net.layers):
        return "Only a net.bin with a memory plan holds TI's estimate."
    return "`diagnose --all` says why net.bin gives no estimate. A board's log would give measured times."


def how_to_get_perfsim(settings: Settings) -> str:
    add_folder = "Add the whole artifacts folder, since the perf-sim CSV lies in a folder inside tempDir."
    if settings.number("ti_internal_nc_flag") == PERFSIM_FLAG:
        return add_folder
    return f"Compile with 'ti_internal_nc_flag': {PERFSIM_FLAG} to get the perf-sim CSV. {add_folder}"
