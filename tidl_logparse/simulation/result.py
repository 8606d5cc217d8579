"""One simulated build: its outputs against float, the error of each tensor, and the causes."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cached_property
from math import inf

import numpy as np
import pandas as pd

from tidl_logparse.findings.quantisation import drowned_input
from tidl_logparse.network.layer import Layer
from tidl_logparse.precision import culprits
from tidl_logparse.precision.culprits import Culprit
from tidl_logparse.precision.tensor_errors import (
    NotComparableError,
    TensorError,
    Values,
    error_table,
    noise_ratio,
    sqnr_db,
)
from tidl_logparse.simulation import trust
from tidl_logparse.simulation.bench import Bench
from tidl_logparse.simulation.blame import Fault, blame, probe_count, total_noise
from tidl_logparse.simulation.passes import tensors
from tidl_logparse.simulation.quantiser import Statistics
from tidl_logparse.simulation.recipe import Recipe
from tidl_logparse.simulation.steps import Kind, Step
from tidl_logparse.tables.frames import make_frame, rows_of
from tidl_logparse.tables.schema import Column, Row
from tidl_logparse.wording import counted, decibels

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


_FOLDED = "TIDL folds the BatchNorm before it into its weights, which changes the result; set pre_batchnorm_fold to 0"
_STAGED = "TIDL enlarges more than 4 times in stages, which changes the result"


class Simulation:
    """Made by `simulate`. `errors` and `culprits` take further passes, so they are made on first use."""

    def __init__(self, bench: Bench, options: Mapping[str, object] | None) -> None:
        self._of_the_build = bench
        self.is_as_built = options is None
        self.recipe = bench.recipe.changed(options or {})
        self.frame_count = len(bench.frames)
        trust.refuse_another_model(bench)
        self.notes = list(trust.notes(bench, calibrates_anew=not self.is_as_built))
        self.reproduced_scales = trust.reproduced_scales(bench)
        self._bench = bench = bench.for_recipe(self.recipe)
        self.run = bench.run
        self.approximate = [step.tensor for step in bench.steps if step.is_approximate]
        self._compiled = bench.as_built if self.is_as_built else bench.compile(self.recipe)
        bench.progress("running the frames")
        self._score = bench.scorer.score(self._compiled.kernels, bench.frames)
        self.sqnr_db = self._score.sqnr_db

    def with_options(self, options: Mapping[str, object] | None) -> "Simulation":
        """Another compile of the same model. This is quicker than `simulate`, since the float results are at hand."""
        return Simulation(self._of_the_build, options)

    @cached_property
    def outputs(self) -> pd.DataFrame:
        scorer = self._bench.scorer
        signal, noise, agreement = (figures.mean(axis=0) for figures in self._score)
        rows = []
        for step, share in zip(scorer.results, agreement, strict=True):
            its_parts = [part.output == step.tensor for part in scorer.parts]
            ratio_db = sqnr_db(signal[its_parts].sum(), noise[its_parts].sum())
            rows.append({"name": step.tensor, "sqnr_db": ratio_db, "agreement": None if np.isnan(share) else share})
        return make_frame(OUTPUTS, rows)

    @cached_property
    def parts(self) -> pd.DataFrame:
        ratios_db = self._score.parts_db
        parts = enumerate(self._bench.scorer.parts)
        return make_frame(PARTS, (part._asdict() | {"sqnr_db": ratios_db.get(column)} for column, part in parts))

    @cached_property
    def errors(self) -> pd.DataFrame:
        bench, kernels = self._bench, self._compiled.kernels
        sums = {
            step: TensorError(step.layer, kernel.format)
            for step, kernel in kernels.items()
            if step.layer and step.layer.computes
        }
        # Folding can change a tensor even in float.
        unfolded = self._of_the_build.for_recipe(Recipe(may_fold=False))
        names = {step.tensor for step in kernels}
        for number, frame in enumerate(bench.frames, 1):
            bench.progress(f"comparing the tensors of frame {number} of {self.frame_count}")
            in_float = (values for step, values in tensors(unfolded.exact, frame) if step.tensor in names)
            for exact, (step, fixed) in zip(in_float, tensors(kernels, frame), strict=True):
                if step in sums:
                    sums[step].add(Values(exact), Values(fixed, kernels[step].scale))
        rows: dict[Layer, Row] = {}
        for error in sums.values():
            try:
                rows[error.layer] = error.row()
            except NotComparableError as problem:
                rows[error.layer] = {"problem": str(problem)}
        unseen = {"problem": "the model has no such tensor, or no output depends on it"}
        rows = {layer: rows.get(layer, dict(unseen)) for layer in bench.run.network.layers if layer.computes}
        return error_table(rows, self.recipe.bits, lambda layer: "problem" in rows[layer])

    @cached_property
    def culprits(self) -> pd.DataFrame:
        flaws = trust.calibration_flaws(self._bench) if self.is_as_built else {}
        if flaws:
            # Every range of the build is wrong then, so no single layer is to blame.
            noise = noise_ratio(self.sqnr_db)
            found = [Culprit(layer, "calibration", flaw, noise / len(flaws)) for layer, flaw in flaws.items()]
            return culprits.table(found, is_at_the_outputs=False)
        if self._score.weakest_db >= culprits.SOUND_DB:
            return culprits.table([])
        return culprits.table(list(self._causes()), is_at_the_outputs=True)

    def _causes(self) -> Iterator[Culprit]:
        """On the frames with the most noise, since clipping is rare and large. Corrected biases would hide causes."""
        bench, (quantiser, statistics, kernels) = self._bench, self._compiled
        noises = self._score.noise_over(self._score.signal.sum(axis=0))
        worst = np.argsort(-noises, kind="stable")[: probe_count(bench)]
        frames = [bench.frames[number] for number in worst]
        signal = self._score.of(worst).signal.sum(axis=0)
        yield from _rewritten(bench.steps, total_noise(bench, bench.exact, frames, signal))
        formats = {step: kernel.format for step, kernel in kernels.items() if kernel.format}
        uncorrected = quantiser.kernels(Statistics(statistics.ranges), formats)
        computing = (layer for layer in bench.run.network.layers if layer.computes)
        rows = dict(zip(computing, rows_of(self.errors), strict=True))
        narrowing = quantiser.plan.computing - quantiser.plan.outputs
        for (step, fault), noise in blame(bench, uncorrected, frames, signal, [*Fault], culprits.LEAST_SHARE).items():
            if (layer := step.owner) and rows.get(layer, {}).get("sqnr_db") is not None:
                is_truncated = layer in narrowing and step not in quantiser.asymmetric
                kernel = kernels[step]
                if fault is Fault.ARITHMETIC and rows[layer]["max_error"] * kernel.scale > (kernel.overflow or inf):
                    yield Culprit(layer, "overflow", "its 16-bit input overflows its accumulator", noise)
                else:
                    yield _in_words(layer, step, fault, noise, rows[layer], is_truncated=is_truncated)

    def __repr__(self) -> str:
        return f"<Simulation {self._bench.run.network.name}: {self.recipe}: SQNR {decibels(self.sqnr_db)}>"


def _rewritten(steps: list[Step], noise: float) -> Iterator[Culprit]:
    """`noise` is what all of TIDL's changes to the model make in float. The first layer of each kind stands for all."""
    changes = defaultdict(list)
    for step in steps:
        if step.layer and step.linear and not step.linear.is_faithful:
            changes[_FOLDED].append(step.layer)
        elif step.layer and step.interpolates_in_stages:
            changes[_STAGED].append(step.layer)
    for reason, (first, *others) in changes.items():
        likewise = f" (likewise {counted(len(others), 'later layer')})" if others else ""
        yield Culprit(first, "rewriting", reason + likewise, noise / len(changes))


def _in_words(layer: Layer, step: Step, fault: Fault, noise: float, errors: Row, *, is_truncated: bool) -> Culprit:
    if step.kind is Kind.CONSTANT:
        return Culprit(layer, "weights", "its constant input is rounded too coarsely", noise)
    if fault is Fault.CLIPPING:
        return culprits.clipping(layer, noise, errors["saturated_share"])
    if fault is Fault.ROUNDING:
        return culprits.rounding(layer, noise, errors)
    if is_truncated:
        return Culprit(
            layer, "rounding", "it computes in 16 bits and cuts its result to 8, so widen its output too", noise
        )
    if step.linear:
        reason = "its weights and its bias are rounded too coarsely"
        if (spread := step.linear.row_tops.max() / (np.median(step.linear.row_tops) or np.inf)) >= culprits.WIDE:
            reason += f"; one channel's weights are {spread:.0f}× as large as the median channel's"
        return Culprit(layer, "weights", reason, noise)
    if drowned := drowned_input(layer):
        return culprits.drowning(layer, noise, *drowned)
    return Culprit(layer, "rounding", "the multipliers that rescale its inputs are too coarse", noise)
