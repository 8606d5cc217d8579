"""One simulated build: its outputs against float, the error of each tensor, and the causes."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np
import pandas as pd

from tidl_logparse.accuracy.blame import probe_count
from tidl_logparse.accuracy.causes import find_culprits, tensor_errors
from tidl_logparse.accuracy.experiment import Experiment
from tidl_logparse.accuracy.options import CONVERTS, changed, in_words
from tidl_logparse.accuracy.tasks import Outputs
from tidl_logparse.accuracy.tensor_errors import (
    error_table,
    sqnr_db,
)
from tidl_logparse.accuracy.verification.replay import with_a_scale
from tidl_logparse.errors import CannotAnswerError
from tidl_logparse.knowledge.option_names import common_name
from tidl_logparse.simulation.description import Range
from tidl_logparse.simulation.model import Array
from tidl_logparse.simulation.quantiser import range_of
from tidl_logparse.tables.frames import make_frame
from tidl_logparse.tables.schema import Column
from tidl_logparse.wording import decibels, not_found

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
        checked = len(with_a_scale(experiment.as_built)) if experiment.build.is_calibrated else 0
        self.reproduced_scales = checked, checked
        """Of how many. The two are equal, since a scale that the rules miss ends the answer."""
        self.approximate = [layer.tensor for layer in self.compile.network.kernels if layer.is_only_rounded]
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
        layer, frames = named[name], self._experiment.frames[: probe_count(self._experiment.frames[0])]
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
        rows = tensor_errors(self._experiment, self.compile, self._experiment.frames)
        return error_table(rows, self.options.bits, lambda layer: "problem" in rows[layer])

    @cached_property
    def culprits(self) -> pd.DataFrame:
        return find_culprits(self._experiment, self.compile, self._score, is_as_built=self.is_as_built)

    def __repr__(self) -> str:
        name = self.compile.simulator.network.name
        return f"<Simulation {name}: {in_words(self.options)}: SQNR {decibels(self.sqnr_db)}>"

    def _repr_html_(self) -> str:
        from tidl_logparse.report.templating import notebook_html
        from tidl_logparse.views.accuracy import simulated

        return notebook_html(simulated(self))
