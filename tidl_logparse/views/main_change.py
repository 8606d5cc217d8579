"""The first line of a diff, and the changed totals from which it is chosen."""

from collections.abc import Callable, Iterator

from tidl_logparse import wording
from tidl_logparse.comparison.arithmetic import Arithmetic
from tidl_logparse.comparison.diff import Diff, total_column
from tidl_logparse.comparison.side_by_side import differ
from tidl_logparse.findings.verdict import Verdict
from tidl_logparse.tables.frames import rows_of
from tidl_logparse.tables.schema import Row
from tidl_logparse.wording import counted, listed

_LEADING = ("device_cycles", "est_time_us", "arm_nodes", "subgraphs", "accuracy_percent", "macs")
_NEVER_LEADING = (
    "memory_bytes", "float_memory_bytes", "fixed_memory_bytes", "calibration_frames", "calibration_iterations",
)  # fmt: skip
"""Memory of the host emulation is no news, and the calibration has a sentence of its own."""


def changed_totals(diff: Diff) -> list[Row]:
    """The largest change first."""
    rows = [row for row in rows_of(diff.totals) if differ(row["value_a"], row["value_b"])]
    return sorted(
        rows, key=lambda row: -abs(row["value_b"] - row["value_a"]) / max(abs(row["value_a"]), abs(row["value_b"]))
    )


def notes_on(diff: Diff, row: Row) -> list[str]:
    notes = zip(wording.short_names(*diff.names), (row["note_a"], row["note_b"]), strict=True)
    return [f"{name} {note}" for name, note in notes if note]


def what_matters(diff: Diff) -> str:
    """A failure; else how the builds were quantised, and then the time or the largest change."""
    has_new_verdict = len(set(diff.verdicts)) > 1 and Verdict.UNKNOWN not in diff.verdicts
    arithmetic = _arithmetic(diff)
    # A float build runs on a PC only, so its other verdict is no news.
    if has_new_verdict and not (arithmetic and set(diff.verdicts) == {Verdict.PC_ONLY, Verdict.COMPILED}):
        return f"the verdict changed from {diff.verdicts[0]} to {diff.verdicts[1]}"
    if arithmetic and diff.arithmetic[0].is_fixed != diff.arithmetic[1].is_fixed:
        return arithmetic
    first, *others = list(filter(None, (*_quantisation(diff), _leading_total(diff)))) or [_lesser_news(diff)]
    for row in rows_of(diff.totals):
        if row["metric"] == "est_time_us" and None in (row["value_a"], row["value_b"]):
            others.append(f"there is no time to compare: {listed(notes_on(diff, row))}")
    return ". ".join([first, *(part[0].upper() + part[1:] for part in others)])


def _quantisation(diff: Diff) -> Iterator[str | None]:
    a, b = diff.methods
    if differ(a.style, b.style):
        yield f"the quantisation went from {a.style} to {b.style}"
    yield _arithmetic(diff)
    steps = [f"from {a.calibration} to {b.calibration}"] if differ(a.calibration, b.calibration) else []
    for old, new, noun in ((a.frames, b.frames, "frame"), (a.iterations, b.iterations, "iteration")):
        if old and new and old != new:
            steps.append(f"from {old:,} to {counted(new, noun)}")
    if steps:
        yield f"the calibration went {', and '.join(steps)}"
    for name, before, after in diff.moved_ranges:
        spans = f"from [{wording.span(*before)}] to [{wording.span(*after)}]"
        yield f"the calibrated range of the input {name} went {spans}"


def _arithmetic(diff: Diff) -> str | None:
    before, after = diff.arithmetic
    if not before.differs_from(after):
        return None
    if Arithmetic.UNCALIBRATED in diff.arithmetic:
        a, b = wording.short_names(*diff.names)
        fixed, other = (a, b) if before.is_fixed else (b, a)
        return f"only {fixed} ran fixed-point calibration, so {other} is probably a float build"
    return f"the layers went from {before.value} to {after.value}"


def _leading_total(diff: Diff) -> str | None:
    sound = [row for row in changed_totals(diff) if not notes_on(diff, row) and row["metric"] not in _NEVER_LEADING]
    if not sound:
        return None
    leading = [row for metric in _LEADING for row in sound if row["metric"] == metric]
    row = (leading or sound)[0]
    column = total_column(row["metric"])
    a, b = row["value_a"], row["value_b"]
    before, _, after, growth = amounts(a, b, column.show)
    text = f"the {column.words} {'rose' if b > a else 'fell'} from {before} to {after}"
    if growth:
        text += f" ({growth})"
    if row["changed_options"]:
        text += f", with another {listed(row['changed_options'])}"
    return text


def _lesser_news(diff: Diff) -> str:
    if diff.differs:
        return "only details differ"
    if diff.lacks_widths:
        return "the figures that both runs give are equal, but their widths could not be compared"
    return "the figures that both runs give are equal" if diff.not_compared else "no difference"


def amounts(a: float | None, b: float | None, show: Callable[[float], str]) -> tuple[str, str, str, str]:
    if a is None or b is None:
        return (show(a) if a is not None else "none", "→", show(b) if b is not None else "none", "")
    before, after = wording.apart(show, a, b)
    return before, "→", after, wording.growth(a, b)
