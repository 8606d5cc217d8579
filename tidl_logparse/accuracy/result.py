"""One simulated build: its outputs against float, the error of each tensor, and the causes."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from math import inf

import numpy as np
import pandas as pd

from tidl_logparse.accuracy import culprits, verification
from tidl_logparse.accuracy.blame import Error, Fault, blame, probe_count
from tidl_logparse.accuracy.culprits import Culprit
from tidl_logparse.accuracy.experiment import Experiment
from tidl_logparse.accuracy.options import CONVERTS, changed, in_words
from tidl_logparse.accuracy.simulator import Compile, Simulator
from tidl_logparse.accuracy.tasks import Outputs
from tidl_logparse.accuracy.tensor_errors import (
    NotComparableError,
    TensorError,
    Values,
    error_table,
    noise_ratio,
    sqnr_db,
)
from tidl_logparse.errors import CannotAnswerError
from tidl_logparse.findings.quantisation import drowned_input
from tidl_logparse.inputs.source_model import channel_spread
from tidl_logparse.knowledge.option_names import common_name
from tidl_logparse.network.layer import Layer
from tidl_logparse.simulation.description import Range
from tidl_logparse.simulation.kinds.weighted import Weighted
from tidl_logparse.simulation.model import Array
from tidl_logparse.simulation.network import SimulatedNetwork
from tidl_logparse.simulation.quantiser import Calibration, range_of
from tidl_logparse.tables.frames import make_frame, rows_of
from tidl_logparse.tables.schema import Column, Row
from tidl_logparse.wording import counted, decibels, not_found

OUTPUTS = (
    Column("name", "text", "the output; or the tensor that a detection head, an ArgMax or a TopK is computed from"),
    Column("sqnr_db", "number", "signal to quantisation noise, over all frames"),
    Column("agreement", "number", "the share of places at which the largest channel is that of float, from 0 to 1"),
)
PARTS = (
    Column("name", "text", "an output, or a tensor that a Concat joins into one"),
    Column("output", "text", "the output that holds the part"),
    Column("sqnr_db", "number", "of the part's own values in that output; NA if they are all zeros in float"),
)


class Simulation:
    """Made by `simulate`. `errors` and `culprits` take further passes, so they are made on first use."""

    def __init__(self, experiment: Experiment, options: Mapping[str, object] | None) -> None:
        self._experiment = experiment
        self.is_as_built = options is None
        assumed = (CONVERTS, "3") if experiment.build.run.is_forecast else None
        changes = {name: value for name, value in (options or {}).items() if (common_name(name), str(value)) != assumed}
        self.options = changed(experiment.build.options, changes)
        self.frame_count = len(experiment.frames)
        self.compile = experiment.as_built if self.is_as_built else experiment.compile(self.options)
        wrong, checked = (
            verification.unreproduced_scales(experiment.as_built) if experiment.build.is_calibrated else ([], 0)
        )
        self.reproduced_scales = checked - len(wrong), checked
        self.approximate = [layer.tensor for layer in self.compile.network.kernels if layer.is_approximate]
        experiment.progress("running the frames")
        self._score = experiment.score(self.compile)
        self.sqnr_db = self._score.sqnr_db
        """Of all outputs and all frames together."""
        self.judged = experiment.scorer.agreement(self._score)
        self.agreement = self.judged and self.judged.share
        self.agreement_margin = self.judged and self.judged.margin
        self.notes = [
            *experiment.notes(calibrates_anew=not self.is_as_built),
            *experiment.notes_on_the_task(self._score),
        ]
        self.run = experiment.build.run

    def with_options(self, options: Mapping[str, object] | None) -> "Simulation":
        """Another compile of the same model. This is quicker than `simulate`, since the float results are at hand."""
        return Simulation(self._experiment, options)

    @cached_property
    def float_outputs(self) -> Outputs:
        return self._experiment.scorer.outputs(None, self._experiment.frames)

    @cached_property
    def fixed_outputs(self) -> Outputs:
        return self._experiment.scorer.outputs(self.compile.network, self._experiment.frames)

    def values_of(self, name: str) -> tuple[Array, Array, Range]:
        """One tensor's real values on the first frames, in float and in fixed point; and its calibrated range."""
        network, simulator = self.compile.network, self.compile.simulator
        named = {layer.name or "": simulated for simulated, layer in simulator.layers.items() if layer.computes}
        if name not in named:
            raise CannotAnswerError(not_found("layer", name, named))
        layer, frames = named[name], self._experiment.frames[: probe_count(simulator.network)]
        exact, fixed = (
            np.array([next(values for other, values in side.tensors(frame) if other is layer) for frame in frames])
            for side in (simulator.split.in_float, network)
        )
        return exact, fixed / network.kernels[layer].scale, range_of(layer, self.compile.calibration.ranges)

    @cached_property
    def outputs(self) -> pd.DataFrame:
        scorer = self._experiment.scorer
        signal, noise, agreement = (figures.mean(axis=0) for figures in self._score[:3])
        rows = []
        for name, share in zip(scorer.results, agreement, strict=True):
            its_parts = [part.output == name for part in scorer.parts]
            ratio_db = sqnr_db(signal[its_parts].sum(), noise[its_parts].sum())
            rows.append({"name": name, "sqnr_db": ratio_db, "agreement": None if np.isnan(share) else share})
        return make_frame(OUTPUTS, rows)

    @cached_property
    def parts(self) -> pd.DataFrame:
        ratios_db = self._score.parts_db
        parts = enumerate(self._experiment.scorer.parts)
        return make_frame(PARTS, (part._asdict() | {"sqnr_db": ratios_db.get(column)} for column, part in parts))

    @cached_property
    def errors(self) -> pd.DataFrame:
        experiment, simulator, network = self._experiment, self.compile.simulator, self.compile.network
        sums = {
            simulated: TensorError(layer, network.kernels[simulated].format)
            for simulated, layer in simulator.layers.items()
            if layer.computes
        }
        # Folding can change a tensor even in float.
        unfolded = experiment.build.simulator_for(replace(self.options, may_fold=False)).split.in_float
        names = {layer.tensor for layer in network.kernels}
        for number, frame in enumerate(experiment.frames, 1):
            experiment.progress(f"comparing the tensors of frame {number} of {self.frame_count}")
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
        rows = {layer: rows.get(layer, dict(unseen)) for layer in simulator.network.layers if layer.computes}
        return error_table(rows, self.options.bits, lambda layer: "problem" in rows[layer])

    @cached_property
    def culprits(self) -> pd.DataFrame:
        flaws = self._experiment.misfits if self.is_as_built else {}
        if flaws:
            # No range of the build suits the frames then, so no single layer is to blame.
            noise = noise_ratio(self.sqnr_db)
            found = [Culprit(layer, "calibration", flaw, noise / len(flaws)) for layer, flaw in flaws.items()]
            return culprits.table(found, is_at_the_outputs=False)
        if self._score.weakest_db >= culprits.SOUND_DB and (self.agreement is None or self.agreement >= 0.9):
            return culprits.table([])
        return culprits.table(list(self._causes()), is_at_the_outputs=True)

    def _causes(self) -> Iterator[Culprit]:
        """Measured on the noisiest frames, since clipping is rare and large. Corrected biases would hide causes."""
        experiment, compiled, simulator = self._experiment, self.compile, self.compile.simulator
        noises = self._score.noise_over(self._score.signal.sum(axis=0))
        worst = np.argsort(-noises, kind="stable")[: probe_count(simulator.network)]
        frames, signal = [experiment.frames[number] for number in worst], self._score.of(worst).signal.sum(axis=0)

        def measure(network: SimulatedNetwork) -> float:
            return float(experiment.scorer.score(network, frames).noise_over(signal).sum())

        exact = simulator.split.in_float
        yield from _rewritten(simulator, measure(exact))
        formats = {layer: kernel.format for layer, kernel in compiled.network.kernels.items() if kernel.format}
        uncorrected = compiled.quantiser.quantise(Calibration(compiled.calibration.ranges), formats)
        computing = (layer for layer in simulator.network.layers if layer.computes)
        rows = dict(zip(computing, rows_of(self.errors), strict=True))
        blamed = blame(exact, uncorrected, measure, [*Fault], culprits.MIN_NOISE_SHARE, experiment.progress)
        for error, noise in blamed.items():
            row = rows.get(simulator.owners[error.layer], {})
            if row.get("sqnr_db") is not None:
                yield _as_culprit(error, noise, row, compiled)

    def __repr__(self) -> str:
        name = self.compile.simulator.network.name
        return f"<Simulation {name}: {in_words(self.options)}: SQNR {decibels(self.sqnr_db)}>"

    def _repr_html_(self) -> str:
        from tidl_logparse.report.templating import notebook_html
        from tidl_logparse.views.accuracy import simulated

        return notebook_html(simulated(self))


def _rewritten(simulator: Simulator, noise: float) -> Iterator[Culprit]:
    """`noise` is what all of TIDL's changes to the model make in float. The first layer of each kind stands for all."""
    changes = defaultdict(list)
    for simulated, layer in simulator.layers.items():
        if reason := simulated.rewriting:
            changes[reason].append(layer)
    for reason, (first, *others) in changes.items():
        likewise = f" (likewise {counted(len(others), 'later layer')})" if others else ""
        yield Culprit(first, "rewriting", reason + likewise, noise / len(changes))


def _as_culprit(error: Error, noise: float, row: Row, compiled: Compile) -> Culprit:
    """`row` is the layer's row in the table of errors."""
    simulated, layer = error.layer, compiled.simulator.owners[error.layer]
    kernel, widths = compiled.network.kernels[simulated], compiled.quantiser.widths[simulated]
    if not simulated.inputs:
        return Culprit(layer, "weights", "its constant input is rounded too coarsely", noise)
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
    if drowned := drowned_input(layer):
        return culprits.drowning(layer, noise, *drowned)
    return Culprit(layer, "rounding", "the multipliers that rescale its inputs are too coarse", noise)
