"""`precision`."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NamedTuple

from typer import Option

import tidl_logparse as tl
from tidl_logparse.cli.arguments import (
    AsJson,
    Calibration,
    Encoding,
    FloatRun,
    Frames,
    Paths,
    Soc,
    Traces,
    read_run,
    refuse_to_overwrite,
)
from tidl_logparse.cli.pictures import picture_format, save_plot
from tidl_logparse.cli.terminal import print_json, print_page, progress
from tidl_logparse.errors import CannotAnswerError
from tidl_logparse.knowledge.option_names import DEFAULT_BUDGET, OUTPUT_LIST, WEIGHT_LIST, Style, common_name
from tidl_logparse.views.page import Page

if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

    import pandas as pd
    from matplotlib.axes import Axes

    from tidl_logparse.network.network import Network
    from tidl_logparse.run import Run


class _Answer(NamedTuple):
    page: Page
    facts: dict[str, object]
    draw: "Callable[[Axes], object] | None" = None


def precision(
    paths: Paths,
    frames: Frames = None,
    calibration: Calibration = None,
    settings: Annotated[
        list[str] | None, Option("--set", metavar="OPTION=VALUE", help="Simulate a compile with this option changed.")
    ] = None,
    names: Annotated[
        str | None, Option("--try", metavar="NAME,NAME", help="Show what this output list would widen, cost and gain.")
    ] = None,
    try_weights: Annotated[str | None, Option(metavar="NAME,NAME", help="The same for a weight list.")] = None,
    traces: Traces = None,
    float_run: FloatRun = None,
    suggest: Annotated[bool, Option("--suggest", help="Find options and lists for the next compile.")] = False,
    budget: Annotated[
        str | None,
        Option(metavar="SHARE", help="Most MACs in 16 bits: 0.1 or 10%.", show_default=f"{DEFAULT_BUDGET:.0%}"),
    ] = None,
    time_budget: Annotated[
        str | None, Option(metavar="SHARE", help="Most extra time over an 8-bit build: 0.1 or 10%.")
    ] = None,
    picture: Annotated[
        Path | None, Option("--plot", metavar="FILE", help="Also draw the errors, or what a search tried.")
    ] = None,
    as_json: AsJson = False,
    encoding: Encoding = "utf-8",
    soc: Soc = None,
) -> None:
    """Show what fixed point did to the network, and which options and 16-bit lists would cure it."""
    lists = None if names is None and try_weights is None else (names or "", try_weights or "")
    _refuse(
        ((budget or time_budget) and not suggest, "--budget and --time-budget need --suggest."),
        (float_run and not traces, "--float-run needs --traces."),
        ((calibration or settings) and not frames, "--calibration and --set need --frames."),
        (frames and traces, "Give either --frames, to simulate, or --traces, to check a real inference."),
        (frames and suggest and (settings or lists), "--suggest chooses the options itself. Drop --set and --try."),
        (picture and not (frames or traces), "--plot needs --frames or --traces."),
    )
    shares = _share(budget) if budget else DEFAULT_BUDGET, _share(time_budget) if time_budget else None
    options = _options(settings or [])
    if lists:
        is_set_too = {OUTPUT_LIST, WEIGHT_LIST} & set(map(common_name, options))
        _refuse((is_set_too, "Give the 16-bit lists either with --set, or with --try and --try-weights."))
        options |= zip((OUTPUT_LIST, WEIGHT_LIST), lists, strict=True)
    run = read_run(paths, encoding, soc=soc)
    if picture:
        picture_format(picture)
        refuse_to_overwrite(picture, [*paths, frames, calibration], run)
    answers = []
    errors = None
    if traces:
        from tidl_logparse.accuracy.traces import compare_traces

        errors = compare_traces(run, *traces, float_run)
        answers.append(_measured(run, errors))
    if frames and not suggest:
        answers += _simulated(run, frames, calibration, options, lists)
    elif lists:
        answers.append(_what_if(run, run.network, *lists, run.network.style))
    if suggest:
        answers.append(_advice(run, errors, frames, calibration, *shares))
    _give(answers or [_asked_against_got(run)], picture, as_json=as_json)


def _refuse(*cases: tuple[object, str]) -> None:
    for is_wrong, message in cases:
        if is_wrong:
            raise CannotAnswerError(message)


def _give(answers: list[_Answer], picture: Path | None, *, as_json: bool) -> None:
    if as_json:
        print_json({key: value for answer in answers for key, value in answer.facts.items()})
    else:
        for number, answer in enumerate(answers):
            print_page(answer.page, after_another=number > 0)
    if picture:
        [draw] = (answer.draw for answer in answers if answer.draw)
        save_plot(picture, draw)


def _options(settings: list[str]) -> dict[str, object]:
    """As pasted from Python or from an import config, a name or a value may stand in quotes."""
    options: dict[str, object] = {}
    for setting in settings:
        name, equals, value = setting.partition("=")
        if not equals:
            raise CannotAnswerError(f"--set takes OPTION=VALUE, such as accuracy_level=2, not {setting!r}.")
        options[name.strip(" '\"")] = value.strip(" '\"")
    return options


def _share(text: str) -> float:
    try:
        return float(text.rstrip("% ")) / (100 if "%" in text else 1)
    except ValueError:
        raise CannotAnswerError(f"A budget is a share, such as 0.1 or 10%, not {text!r}.") from None


def _asked_against_got(run: "Run") -> _Answer:
    from tidl_logparse.accuracy.wide_layers import meant_by, wide_layers
    from tidl_logparse.findings.quantisation import input_ranges
    from tidl_logparse.tables.frames import rows_of
    from tidl_logparse.tables.layer_rows import identify
    from tidl_logparse.views.precision import asked_against_got

    requests = zip(rows_of(run.requests), run.listed_names, strict=True)
    facts: dict[str, object] = {
        "input_ranges": input_ranges(run.network),
        "whole_network_16bit": run.network.is_16_bit_throughout,
        "requests": [{**row, "nearest": meant_by(request, run)} for row, request in requests],
        "wide_layers": [
            {**identify(layer), "element_type": layer.element_type, "weight_bits": layer.weight_bits, "reason": reason}
            for layer, reason in wide_layers(run).items()
        ],
    }
    return _Answer(asked_against_got(run), facts)


def _what_if(run: "Run", network: "Network", names: str, weights: str, style: Style) -> _Answer:
    """`network` is the run's own, unless other options change its layers."""
    from tidl_logparse.accuracy.costs import cost_of, estimated_times
    from tidl_logparse.network.harms import harms
    from tidl_logparse.network.name_lists import safe_list
    from tidl_logparse.network.widening import Widener
    from tidl_logparse.tables.layer_rows import identify
    from tidl_logparse.views.precision import what_if
    from tidl_logparse.views.verdict import run_name

    widener = Widener(network)
    wide = widener.apply(names, weights)
    cost = cost_of(network, wide, estimated_times(network, run.listed_names))
    facts: dict[str, object] = {
        "widened": [identify(layer) for layer in network.layers if layer in wide.outputs],
        "widened_weights": [identify(layer) for layer in network.layers if layer in wide.weights],
        "barriers": [{"producer": producer.name, "reader": reader.name} for producer, reader in wide.barriers],
        "harms": [harm.message for harm in harms(network, wide, style)],
        "safe_list": safe_list(widener, widener.find(names), widener.find(weights)),
        "cost": asdict(cost),
    }
    return _Answer(what_if(run_name(run), network, names, weights, cost, style), facts)


def _measured(run: "Run", errors: "pd.DataFrame") -> _Answer:
    from tidl_logparse.accuracy.culprits import of_traces
    from tidl_logparse.tables.frames import rows_of
    from tidl_logparse.views.accuracy import measured_error

    facts: dict[str, object] = {"errors": rows_of(errors), "culprits": rows_of(of_traces(run.network, errors))}
    return _Answer(measured_error(run, errors), facts, lambda ax: tl.plot.error(run, errors, ax))


def _simulated(
    run: "Run", frames: Path, calibration: Path | None, options: dict[str, object], lists: tuple[str, str] | None
) -> "Iterator[_Answer]":
    from tidl_logparse.tables.frames import rows_of
    from tidl_logparse.views.accuracy import simulated

    with progress() as show:
        result = tl.simulate(run, frames, calibration, options or None, progress=show)
        built = result.with_options(None) if options and run.network.tensor_bits != 32 else None
        page = simulated(run, result, built)
    if lists:
        yield _what_if(run, result.compile.simulator.network, *lists, result.options.kernel_style)
    facts = {
        "sqnr_db": result.sqnr_db,
        "as_built_sqnr_db": (built or result).sqnr_db if built or not options else None,
        **{table: rows_of(getattr(result, table)) for table in ("outputs", "parts", "errors", "culprits")},
        **{name: getattr(result, name) for name in ("approximate", "reproduced_scales", "notes")},
    }
    yield _Answer(page, facts, lambda ax: tl.plot.error(run, result.errors, ax, culprits=result.culprits))


def _advice(
    run: "Run",
    errors: "pd.DataFrame | None",
    frames: Path | None,
    calibration: Path | None,
    budget: float,
    time_budget: float | None,
) -> _Answer:
    from tidl_logparse.tables.frames import rows_of
    from tidl_logparse.views.suggestion import advice

    with progress() as show:
        found = tl.suggest(run, errors, budget, time_budget, frames=frames, calibration=calibration, progress=show)
    names = ("outputs", "weights", "followers", "options", "python_options", "import_config", "sqnr_db", "notes")
    facts = {name: getattr(found, name) for name in names}
    facts |= {"ranking": rows_of(found.ranking), "cost": asdict(found.cost)}
    page = advice(run, found, budget, time_budget)
    if found.tried is None:
        return _Answer(page, {"suggestion": facts})
    return _Answer(page, {"suggestion": facts | {"tried": rows_of(found.tried)}}, lambda ax: tl.plot.tried(found, ax))
