"""`precision`."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NamedTuple

from typer import Option

import tidl_logparse as tl
from tidl_logparse.cli.arguments import (
    AsJson,
    Budget,
    Calibration,
    Encoding,
    FloatRun,
    Frames,
    Paths,
    Soc,
    Task,
    Traces,
    parse_share,
    read_run,
    refuse_to_overwrite,
)
from tidl_logparse.cli.pictures import picture_format, save_plot
from tidl_logparse.cli.terminal import note, print_json, print_page, progress
from tidl_logparse.errors import CannotAnswerError, MissingExtraError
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


class _Given(NamedTuple):
    frames: Path | None
    calibration: Path | None
    task: str | None
    everything: bool
    as_json: bool


def precision(
    paths: Paths,
    frames: Frames = None,
    calibration: Calibration = None,
    task: Task = None,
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
    budget: Budget = None,
    time_budget: Annotated[
        str | None, Option(metavar="SHARE", help="Most extra time over an 8-bit build: 0.1 or 10%.")
    ] = None,
    picture: Annotated[
        Path | None, Option("--plot", metavar="FILE", help="Also draw the errors, or what a search tried.")
    ] = None,
    everything: Annotated[bool, Option("--all", help="Show every figure, and not only the answer.")] = False,
    as_json: AsJson = False,
    encoding: Encoding = "utf-8",
    soc: Soc = None,
) -> None:
    """Show what fixed point did to the network, and which options and 16-bit lists would cure it."""
    lists = None if names is None and try_weights is None else (names or "", try_weights or "")
    _refuse(
        ((budget or time_budget) and not suggest, "--budget and --time-budget need --suggest."),
        (float_run and not traces, "--float-run needs --traces."),
        (frames and traces, "Give either --frames, to simulate, or --traces, to check a real inference."),
    )
    shares = parse_share(budget) if budget else DEFAULT_BUDGET, parse_share(time_budget) if time_budget else None
    options = _options(settings or [])
    if lists:
        is_set_too = {OUTPUT_LIST, WEIGHT_LIST} & set(map(common_name, options))
        _refuse((is_set_too, "Give the 16-bit lists either with --set, or with --try and --try-weights."))
        options |= zip((OUTPUT_LIST, WEIGHT_LIST), lists, strict=True)
    run = read_run(paths, encoding, soc=soc)
    from tidl_logparse.accuracy.questions import has_own_frames

    can_simulate = bool(frames or calibration) or (has_own_frames(run) and not traces)
    _refuse(
        ((task or settings) and not can_simulate, "--task and --set need the ONNX model and --frames."),
        (
            can_simulate and suggest and (settings or lists),
            "--suggest chooses the options itself. Drop --set and --try.",
        ),
        (picture and not (can_simulate or traces), "--plot needs --frames or --traces."),
    )
    if picture:
        picture_format(picture)
        refuse_to_overwrite(picture, [*paths, frames, calibration], run)
    answers = []
    errors = None
    if traces:
        from tidl_logparse.accuracy.traces import compare_traces

        errors = compare_traces(run, *traces, float_run)
        answers.append(_measured(run, errors))
    given = _Given(frames, calibration, task, everything, as_json)
    if can_simulate and not (frames or calibration or task or options or picture or suggest):
        answers += [*_unasked(run, given), _asked_against_got(run)]
    elif can_simulate and not suggest:
        answers += _simulated(run, given, options, lists)
    elif lists:
        answers.append(_what_if(run, run.network, *lists, run.network.style))
    if suggest:
        answers.append(_advice(run, errors, given, *shares))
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
    run: "Run", given: _Given, options: dict[str, object], lists: tuple[str, str] | None
) -> "Iterator[_Answer]":
    from tidl_logparse.tables.frames import rows_of
    from tidl_logparse.views.accuracy import simulated

    with progress() as show:
        result = tl.simulate(run, given.frames, given.calibration, options or None, given.task, progress=show)
        built = result.with_options(None) if options and run.network.tensor_bits != 32 else None
        page = simulated(result, built, everything=given.everything)
    if lists:
        yield _what_if(run, result.compile.simulator.network, *lists, result.options.kernel_style)
    # The table of errors takes further passes.
    tables = ("outputs", "parts", "errors", "culprits") if given.as_json else ()
    facts = {
        **{name: getattr(result, name) for name in ("agreement", "agreement_margin", "sqnr_db")},
        "as_built_sqnr_db": (built or result).sqnr_db if built or not options else None,
        **{table: rows_of(getattr(result, table)) for table in tables},
        **{name: getattr(result, name) for name in ("approximate", "reproduced_scales", "notes")},
    }
    yield _Answer(page, facts, lambda ax: tl.plot.error(run, result.errors, ax, culprits=result.culprits))


def _unasked(run: "Run", given: _Given) -> list[_Answer]:
    """The files alone have an answer too, so a simulation that nobody asked for may fail."""
    try:
        return list(_simulated(run, given, {}, None))
    except (CannotAnswerError, MissingExtraError) as error:
        note(f"The calibration frames in tempDir were not simulated. {error}")
        return []


def _advice(
    run: "Run",
    errors: "pd.DataFrame | None",
    given: _Given,
    budget: float,
    time_budget: float | None,
) -> _Answer:
    from tidl_logparse.tables.frames import rows_of
    from tidl_logparse.views.suggestion import advice

    frames, calibration, task, everything, _ = given
    with progress() as show:
        found = tl.suggest(
            run, errors, budget, time_budget, frames=frames, calibration=calibration, task=task, progress=show
        )
    names = ("outputs", "weights", "followers", "options", "python_options", "import_config", "sqnr_db", "notes")
    facts = {name: getattr(found, name) for name in ("agreement", *names)}
    facts |= {"ranking": rows_of(found.ranking), "cost": asdict(found.cost)}
    page = advice(found, everything=everything)
    if found.tried is None:
        return _Answer(page, {"suggestion": facts})
    return _Answer(page, {"suggestion": facts | {"tried": rows_of(found.tried)}}, lambda ax: tl.plot.tried(found, ax))
