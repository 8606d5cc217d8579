"""The page of `advise`."""

from collections.abc import Iterator

from tidl_logparse import wording
from tidl_logparse.network.network import GET_LAYERS, Network
from tidl_logparse.network.timing import Times, how_to_get_times
from tidl_logparse.run import Run
from tidl_logparse.speed.advice import Advice, find_advice
from tidl_logparse.speed.target import Reach
from tidl_logparse.views import timing
from tidl_logparse.views.page import Block, Grid, Line, Page, page
from tidl_logparse.views.verdict import run_name

_WORST = 3


def speed_advice(run: Run, reach: Reach | None = None) -> Page:
    all_advice = find_advice(run)
    times = run.timing.of_layers
    notes = []
    if not run.network.layers:
        notes.append(f"The layers are not in this input. {GET_LAYERS}")
    elif not times.us:
        other_way = "" if run.network.target.socs else ", or name the SoC with --soc"
        notes.append(f"Most advice needs each layer's kind and time. Add net.bin{other_way}.")
    elif not all_advice:
        notes.append(
            "Nothing stands out. The time goes into ordinary layers, so only a smaller input or model would help."
        )
    if any(advice.time_us for advice in all_advice):
        basis = f"Times are {times.basis.value}."
        if times.clock_mhz != run.timing.board_clock_mhz:
            basis = f"The advice gives {times.basis.value} at {times.clock_mhz:,g} MHz."
        if any(advice.saving_us for advice in all_advice):
            basis += " Savings are our own estimates of the best case, and they overlap."
            basis += "" if reach else " With --target-ms, a plan adds them up."
        notes.append(basis)
    return page(
        Line(" · ".join(filter(None, (run_name(run), run.overview.soc)))),
        ("Time", timing.totals(run)),
        ("Target", _target(reach, run.network) if reach else ()),
        *((f"Advice {number}", _explained(run, advice, times)) for number, advice in enumerate(all_advice, 1)),
        ("", [Line(note, "quiet") for note in notes]),
        ("Plan", _plan(run, reach) if reach else ()),
    )


def _explained(run: Run, advice: Advice, times: Times) -> Iterator[Block]:
    network = run.network
    is_part = len(advice.layers) < sum(layer.computes for layer in network.layers)
    now = f": {wording.duration(advice.time_us)} now" if advice.time_us and (is_part or advice.saving_us) else ""
    saving = f", up to {wording.duration(advice.saving_us)} to save" if advice.saving_us else ""
    yield Line(advice.title + now + saving, "warning")
    yield Line(advice.cause, longest=400)
    if is_part:
        worst = sorted(advice.layers, key=lambda layer: -times.us.get(layer, 0))
        rows = [
            (*timing.layer_cells(network, layer), wording.duration(times.us[layer]) if times.us else "")
            for layer in worst
        ]
        yield Grid("rnwr", rows, ("layer", "name", "what", "time"), most=_WORST, hint="--json has them all")
    yield Line(f"Try: {advice.fix}", "good")


def _target(reach: Reach, network: Network) -> Iterator[Block]:
    target = wording.duration(reach.target_us)
    clock = f"{reach.clock_mhz:,g} MHz"
    if reach.time_us and reach.time_us <= reach.target_us:
        time = f"{wording.duration(reach.time_us)} at {clock}"
        if reach.meets:
            yield Line(f"With {time}, the network meets the target of {target}.", "good")
        else:
            rest = f"That leaves {wording.duration(reach.target_us - reach.time_us)} of the target"
            yield Line(f"TIDL's part takes {time}. {rest} for the nodes on the Arm, whose time no file gives.")
        return
    if reach.time_us:
        yield Line(f"With {wording.duration(reach.time_us)} at {clock}, the network misses {target}.", "warning")
    elif reach.meets is None:
        yield Line(f"Our rough time cannot tell whether the network reaches {target}. {how_to_get_times(network)}")
    for bits, floor_us in ((16, reach.floor_16_bit_us), (8, reach.floor_8_bit_us)):
        floor = f"at the peak rate and {clock}, its MACs take {wording.duration(floor_us)}"
        if floor_us > reach.target_us:
            yield Line(f"In {bits} bits this network cannot reach {target}: even {floor}.", "warning")
        else:
            share = f"To reach {target}, it must average {wording.share(floor_us / reach.target_us)} of the peak rate."
            yield Line(f"In {bits} bits, {floor}. {share}")
    if reach.time_us and reach.floor_8_bit_us <= reach.target_us:
        floor_us = reach.floor_16_bit_us if network.is_16_bit_throughout else reach.floor_8_bit_us
        yield Line(f"This build averages {wording.share(floor_us / reach.time_us)} of the peak rate.")


def _plan(run: Run, reach: Reach) -> Iterator[Block]:
    if not reach.time_us or reach.time_us <= reach.target_us:
        return
    if reach.plan:
        rows = [("", "Now", "", wording.duration(reach.time_us))]
        for number, step in enumerate(reach.plan, 1):
            rows.append((str(number), step.what, wording.duration(step.saving_us), wording.duration(step.left_us)))
        yield Grid("rwrr", rows, ("step", "what", "saves", "leaves"))
        basis = f"This is our estimate of the best case, at {reach.clock_mhz:,g} MHz."
        yield Line(f"{basis} Check each step with a compile.", "quiet")
    yield from _outcome(run, reach)
    if reach.input_size or reach.input_size_after_plan:
        yield Line("We take the time to follow the input's area. A smaller input usually costs accuracy.", "quiet")


def _outcome(run: Run, reach: Reach) -> Iterator[Block]:
    target = wording.duration(reach.target_us)
    if not reach.plan:
        yield Line(f"No step that we can estimate would reach {target}.", "warning")
        if reach.input_size:
            yield Line(f"An input of {wording.dims(reach.input_size)} would reach {target}.")
    elif reach.plan[-1].left_us > reach.target_us:
        yield Line(f"These steps do not reach {target}.", "warning")
        if size := reach.input_size_after_plan:
            yield Line(f"With these steps, an input of {wording.dims(size)} would reach {target}.")
    else:
        whose = "TIDL's part" if run.overview.arm_nodes else "the network"
        yield Line(f"At best, these steps bring {whose} within {target}.", "good")
        if reach.input_size:
            yield Line(f"Without any step, that would take an input of {wording.dims(reach.input_size)}.")
