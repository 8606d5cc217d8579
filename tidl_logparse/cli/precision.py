"""`precision`."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

from typer import Option

from tidl_logparse.cli.arguments import AsJson, Encoding, FloatRun, Paths, Soc, Traces, read_run
from tidl_logparse.cli.terminal import print_json, print_page
from tidl_logparse.errors import CannotAnswerError
from tidl_logparse.knowledge.option_names import DEFAULT_BUDGET
from tidl_logparse.views.page import Page

if TYPE_CHECKING:
    import pandas as pd

    from tidl_logparse.run import Run

_Answer = tuple[Page, dict[str, object]]


def precision(
    paths: Paths,
    names: Annotated[
        str | None, Option("--try", metavar="NAME,NAME", help="Show what this output list would widen, and its cost.")
    ] = None,
    try_weights: Annotated[str | None, Option(metavar="NAME,NAME", help="The same for a weight list.")] = None,
    traces: Traces = None,
    float_run: FloatRun = None,
    suggest: Annotated[bool, Option("--suggest", help="Rank the layers, and print lists to paste.")] = False,
    budget: Annotated[
        str | None,
        Option(metavar="SHARE", help="Most MACs in 16 bits: 0.1 or 10%.", show_default=f"{DEFAULT_BUDGET:.0%}"),
    ] = None,
    time_budget: Annotated[
        str | None, Option(metavar="SHARE", help="Most extra time over an 8-bit build: 0.1 or 10%.")
    ] = None,
    as_json: AsJson = False,
    encoding: Encoding = "utf-8",
    soc: Soc = None,
) -> None:
    """Show which layers are 16-bit, which should be, and what that costs."""
    from tidl_logparse.precision.traces import compare_traces

    if (budget or time_budget) and not suggest:
        raise CannotAnswerError("--budget and --time-budget need --suggest.")
    if float_run and not traces:
        raise CannotAnswerError("--float-run needs --traces.")
    run = read_run(paths, encoding, soc=soc)
    errors = compare_traces(run, *traces, float_run) if traces else None
    answers = [] if errors is None else [_measured(run, errors)]
    answers += [] if names is try_weights is None else [_what_if(run, names or "", try_weights or "")]
    if suggest:
        shares = _share(budget) if budget else DEFAULT_BUDGET, _share(time_budget) if time_budget else None
        answers.append(_advice(run, errors, *shares))
    answers = answers or [_asked_against_got(run)]
    if as_json:
        print_json({key: value for _, facts in answers for key, value in facts.items()})
        return
    for at, (page, _) in enumerate(answers):
        print_page(page, after_another=at > 0)


def _share(text: str) -> float:
    try:
        return float(text.rstrip("% ")) / (100 if "%" in text else 1)
    except ValueError:
        raise CannotAnswerError(f"A budget is a share, such as 0.1 or 10%, not {text!r}.") from None


def _asked_against_got(run: "Run") -> _Answer:
    from tidl_logparse.precision.wide_layers import meant_by, wide_layers
    from tidl_logparse.tables.frames import rows_of
    from tidl_logparse.tables.layer_rows import identify
    from tidl_logparse.views.precision import asked_against_got

    requests = zip(rows_of(run.requests), run.listed_names, strict=True)
    return asked_against_got(run), {
        "whole_network_16bit": run.network.is_16_bit_throughout,
        "requests": [{**row, "nearest": meant_by(request, run)} for row, request in requests],
        "wide_layers": [
            {**identify(layer), "element_type": layer.element_type, "weight_bits": layer.weight_bits, "reason": reason}
            for layer, reason in wide_layers(run).items()
        ],
    }


def _what_if(run: "Run", names: str, weights: str) -> _Answer:
    from tidl_logparse.precision.costs import widening_cost
    from tidl_logparse.precision.lists import as_typed, safe_names
    from tidl_logparse.precision.widening import Rules
    from tidl_logparse.tables.layer_rows import identify
    from tidl_logparse.views.precision import what_if

    network, cost = run.network, widening_cost(run, names, weights)
    rules = Rules(network)
    plan = rules.apply(names, weights)
    return what_if(run, names, weights, cost), {
        "widened": [identify(layer) for layer in network.layers if layer in plan.outputs],
        "widened_weights": [identify(layer) for layer in network.layers if layer in plan.weights],
        "barriers": [{"producer": producer.name, "reader": reader.name} for producer, reader in plan.barriers],
        "safe_list": as_typed(safe_names(network, rules.safe(rules.find(names), rules.find(weights)))),
        "cost": asdict(cost),
    }


def _measured(run: "Run", errors: "pd.DataFrame") -> _Answer:
    from tidl_logparse.tables.frames import rows_of
    from tidl_logparse.views.precision import measured_error

    return measured_error(run, errors), {"errors": rows_of(errors)}


def _advice(run: "Run", errors: "pd.DataFrame | None", budget: float, time_budget: float | None) -> _Answer:
    from tidl_logparse.precision.suggestion import suggest
    from tidl_logparse.tables.frames import rows_of
    from tidl_logparse.views.precision import advice

    found = suggest(run, errors, budget, time_budget)
    facts = {
        key: getattr(found, key)
        for key in ("outputs", "weights", "followers", "options", "python_options", "import_config")
    }
    facts |= {"ranking": rows_of(found.ranking), "cost": asdict(found.cost)}
    return advice(run, found, budget, time_budget), {"suggestion": facts}
