"""`forecast`: a Run from an ONNX model alone."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

from tidl_logparse.accuracy.options import changed
from tidl_logparse.errors import CannotAnswerError, import_extra
from tidl_logparse.inputs.run_files import Inputs
from tidl_logparse.knowledge.option_names import ACCURACY_LEVELS
from tidl_logparse.network.assembly import Forecast
from tidl_logparse.run import Run, read
from tidl_logparse.simulation.description import CompileOptions

if TYPE_CHECKING:
    from tidl_logparse.simulation.model import Model


def forecast(model: Inputs, soc: str, options: Mapping[str, object] | None = None) -> Run:
    """The layers that TIDL would make of a convolutional network, for this SoC and with these compile options.

    Raises ValueError, which names the node, if the model has a trap or a node that we cannot place.
    """
    return forecast_for(read(model, soc=soc), options)


def is_only_a_model(run: Run) -> bool:
    """A YAML file with the preprocessing may come with it."""
    model = run.files.model
    has_a_compile = run.network.layers or run.network.files or run.log.compiles or run.log.inference.entries
    return bool(model and model.record.format == "onnx" and not has_a_compile)


def forecast_for(run: Run, changes: Mapping[str, object] | None = None) -> Run:
    """Of the run's model. The options start from the runtime's defaults, with the 5 iterations of TI's example."""
    import_extra("onnxruntime", "simulation")
    from tidl_logparse.accuracy.build import load_model

    socs = tuple(soc.names[0] for soc in run.network.target.socs)
    usual = CompileOptions(calibration=ACCURACY_LEVELS[1], iterations=5, release=(11, 2), socs=socs)
    options, model = changed(usual, changes or {}), load_model(run)
    if options.is_asymmetric and not run.network.target.can_be_asymmetric:
        raise CannotAnswerError("TDA4VM lacks the asymmetric style.")
    if options.outputs or options.weights:
        raise CannotAnswerError("A forecast takes no 16-bit list. Give the lists to the simulation of the forecast.")
    model.fold_constants(model.blank_frame())
    return forecast_of(model, options, run)


def forecast_of(model: "Model", options: CompileOptions, run: Run) -> Run:
    """`run` gives the SoC, the name and the preprocessing."""
    from tidl_logparse.forecasting.layers import forecast_layers

    name = run.files.name if run.is_forecast else f"{run.files.name} (forecast)"
    files = replace(run.files, name=name, parsed=run.files.parsed if is_only_a_model(run) else [])
    expected = Forecast(forecast_layers(model, options), options)
    return Run(
        files, replace(run.assumptions, soc=run.assumptions.soc or next(iter(options.socs), None), forecast=expected)
    )
