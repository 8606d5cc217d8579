"""Why a simulated compile loses accuracy: the error of each tensor, and the errors that reach the outputs."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import inf

import numpy as np
import pandas as pd

from tidl_logparse.accuracy import culprits
from tidl_logparse.accuracy.blame import Error, Fault, blame, probe_count
from tidl_logparse.accuracy.culprits import Culprit
from tidl_logparse.accuracy.experiment import Experiment
from tidl_logparse.accuracy.scoring import Score
from tidl_logparse.accuracy.simulator import Compile, Simulator
from tidl_logparse.accuracy.tensor_errors import NotComparableError, TensorError, Values, noise_ratio
from tidl_logparse.findings.quantisation import drowned_input
from tidl_logparse.inputs.source_model import channel_spread
from tidl_logparse.network.layer import Layer, Range
from tidl_logparse.simulation.kinds.base import SimulatedLayer
from tidl_logparse.simulation.kinds.joining import Product
from tidl_logparse.simulation.kinds.weighted import Weighted
from tidl_logparse.simulation.model import Frame
from tidl_logparse.simulation.network import SimulatedNetwork
from tidl_logparse.simulation.quantiser import Calibration
from tidl_logparse.tables.schema import Row
from tidl_logparse.wording import counted, span

_SOUND_AGREEMENT = 0.9


def tensor_errors(experiment: Experiment, compiled: Compile, frames: Sequence[Frame]) -> dict[Layer, Row]:
    simulator, network = compiled.simulator, compiled.network
    sums = {
        simulated: TensorError(layer, network.kernels[simulated].format)
        for simulated, layer in simulator.layers.items()
        if layer.computes
    }
    # Folding can change a tensor even in float.
    unfolded = experiment.build.simulator_for(replace(compiled.options, may_fold=False)).split.in_float
    names = {layer.tensor for layer in network.kernels}
    for number, frame in enumerate(frames, 1):
        experiment.progress(f"comparing the tensors of frame {number} of {len(frames)}")
        in_float = (values for layer, values in unfolded.tensors(frame) if layer.tensor in names)
        for exact, (simulated, fixed) in zip(in_float, network.tensors(frame), strict=True):
            if simulated in sums:
                sums[simulated].add(Values(exact), Values(fixed, network.kernels[simulated].scale))
    rows: dict[Layer, Row] = {}
    for error in sums.values():
        try:
            rows[error.layer] = error.row()
        except NotComparableError as problem:
            rows[error.layer] = {"problem": str(problem)}
    unseen = {"problem": "the model has no such tensor, or no output depends on it"}
    return {layer: rows.get(layer, dict(unseen)) for layer in simulator.network.layers if layer.computes}


def find_culprits(experiment: Experiment, compiled: Compile, score: Score, *, is_as_built: bool) -> pd.DataFrame:
    if is_as_built and (flaws := experiment.misfits):
        # No range of the build suits the frames then, so no single layer is to blame.
        noise = noise_ratio(score.sqnr_db) / len(flaws)
        return culprits.table([Culprit(layer, "calibration", flaw, noise) for layer, flaw in flaws.items()])
    agreement = experiment.scorer.agreement(score)
    if score.weakest_db >= culprits.SOUND_DB and (agreement is None or agreement.share >= _SOUND_AGREEMENT):
        return culprits.table([])
    return culprits.table(list(_causes(experiment, compiled, score)), is_at_the_outputs=True)


def _causes(experiment: Experiment, compiled: Compile, score: Score) -> Iterator[Culprit]:
    """Measured on the noisiest frames, since clipping is rare and large. Corrected biases would hide causes."""
    simulator, noises = compiled.simulator, score.noise_over(score.signal.sum(axis=0))
    worst = np.argsort(-noises, kind="stable")[: probe_count(experiment.frames[0])]
    frames, signal = [experiment.frames[number] for number in worst], score.of(worst).signal.sum(axis=0)

    def measure(network: SimulatedNetwork) -> float:
        return float(experiment.scorer.score(network, frames).noise_over(signal).sum())

    exact = simulator.split.in_float
    yield from _rewritten(simulator, measure(exact))
    formats = {layer: kernel.format for layer, kernel in compiled.network.kernels.items() if kernel.format}
    uncorrected = compiled.quantiser.quantise(Calibration(compiled.calibration.ranges), formats)
    rows = tensor_errors(experiment, compiled, frames)
    blamed = blame(exact, uncorrected, measure, [*Fault], culprits.MIN_NOISE_SHARE, experiment.progress)
    for error, noise in blamed.items():
        row = rows.get(simulator.owners[error.layer], {})
        if row.get("sqnr_db") is not None:
            yield _as_culprit(error, noise, row, compiled)


def _rewritten(simulator: Simulator, noise: float) -> Iterator[Culprit]:
    """`noise` is what all of TIDL's changes to the model make in float. The first layer of each kind stands for all."""
    changes = defaultdict(list)
    for simulated, layer in simulator.layers.items():
        if reason := simulated.rewriting:
            changes[reason].append(layer)
    for reason, (first, *others) in changes.items():
        likewise = f" (likewise {counted(len(others), 'later layer')})" if others else ""
        yield Culprit(first, "rewriting", reason + likewise, noise / len(changes))


def _cut_for_a_table(simulated: SimulatedLayer, compiled: Compile) -> Range | None:
    """The tensor's range, if a table activation has narrowed it for another reader too."""
    bounds, kept = compiled.quantiser.table_bounds(simulated), compiled.context(simulated).range
    is_narrowed = bounds and (kept[0] <= bounds[0] or kept[1] >= bounds[1])
    return kept if is_narrowed and len(simulated.final_readers) > 1 else None


def _as_culprit(error: Error, noise: float, row: Row, compiled: Compile) -> Culprit:
    """`row` is the layer's row in the table of errors."""
    simulated, layer = error.layer, compiled.simulator.owners[error.layer]
    kernel, widths = compiled.network.kernels[simulated], compiled.quantiser.widths[simulated]
    if not simulated.inputs:
        return Culprit(layer, "weights", "its constant input is rounded too coarsely", noise)
    if error.fault is Fault.CLIPPING and (bounds := _cut_for_a_table(simulated, compiled)):
        reason = f"the asymmetric style clips it to {span(*bounds)} for an activation, but other layers need the rest"
        return Culprit(layer, "rewriting", reason, noise)
    if error.fault is Fault.CLIPPING:
        return culprits.clipping(layer, noise, row["saturated_share"])
    if error.fault is Fault.ROUNDING:
        return culprits.rounding(layer, noise, row)
    if row["max_error"] * kernel.scale > (kernel.overflow or inf):
        return Culprit(layer, "overflow", "its 16-bit input overflows its accumulator", noise)
    if widths.computing > widths.output and simulated not in compiled.quantiser.asymmetric:
        reason = "it computes in 16 bits and cuts its result to 8, so widen its output too"
        return Culprit(layer, "rounding", reason, noise)
    if isinstance(simulated, Weighted):
        reason = "its weights and its bias are rounded too coarsely"
        if (spread := channel_spread(simulated.linear.row_tops) or 1) >= culprits.WIDE:
            reason += f"; one channel's weights are {spread:.0f}× as large as the median channel's"
        return Culprit(layer, "weights", reason, noise)
    if isinstance(simulated, Product) and simulated.clip_scale(compiled.context(simulated)):
        reason = "TIDL scales a Mul before a Clip wrongly, except in the asymmetric style or with accuracy_level 0"
        return Culprit(layer, "rewriting", reason, noise)
    if layer.is_global_pooling:
        reason = "TIDL divides by the picture's size only roughly. A size that divides 4,096 is exact"
        return Culprit(layer, "rewriting", reason, noise)
    if drowned := drowned_input(layer):
        return culprits.drowning(layer, noise, *drowned)
    return Culprit(layer, "rounding", "the multipliers that rescale its inputs are too coarse", noise)
