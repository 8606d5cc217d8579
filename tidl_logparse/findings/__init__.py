"""All that a user should know about a run: one list of checks, and the verdict in `verdict.py`.

May import `network` and all that it may import.
"""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from tidl_logparse.findings import agreement, binaries, course, messages, quantisation, structure, text
from tidl_logparse.knowledge.catalogue import Finding

if TYPE_CHECKING:
    from tidl_logparse.run import Run

CHECKS: tuple[Callable[["Run"], Iterable[Finding]], ...] = (
    course.where_the_log_stops,
    structure.mostly_on_the_arm,
    structure.nodes_on_the_arm,
    messages.in_the_compile,
    course.what_was_built,
    course.earlier_compiles,
    messages.in_the_inference,
    binaries.net_bins,
    binaries.missing_files,
    binaries.mixed_releases,
    agreement.edited_options,
    agreement.unused_soc,
    quantisation.calibration_input,
    structure.sixteen_bit_lists,
    quantisation.clips_that_do_not_clip,
    quantisation.drowned_inputs,
    course.float_accuracy,
    agreement.files_that_disagree,
    structure.many_subgraphs,
    agreement.source_model,
    text.unread_input,
    text.layer_tables,
    text.memory_tables,
    agreement.assumed_order,
    text.cycle_tables,
    agreement.cycles_of_another_network,
    text.artifact_files,
    structure.links,
    course.light_calibration,
)
"""Findings of equal weight are told in this order."""


def check_run(run: "Run") -> list[Finding]:
    return messages.in_order_of_blame(finding for check in CHECKS for finding in check(run))
