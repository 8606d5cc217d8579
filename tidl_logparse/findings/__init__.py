"""All that a user should know about a run: one list of checks, and the verdict in `verdict.py`.

May import `network` and all that it may import.
"""

from collections.abc import Callable, Iterable

from tidl_logparse.findings import agreement, binaries, compile_progress, messages, quantisation, structure, text
from tidl_logparse.knowledge.catalogue import Finding
from tidl_logparse.network.facts import Facts

CHECKS: tuple[Callable[[Facts], Iterable[Finding]], ...] = (
    compile_progress.where_the_log_stops,
    compile_progress.hanging_board,
    structure.mostly_on_the_arm,
    structure.nodes_on_the_arm,
    messages.in_the_compile,
    compile_progress.what_was_built,
    compile_progress.earlier_compiles,
    messages.in_the_inference,
    binaries.net_bins,
    binaries.missing_files,
    binaries.mixed_releases,
    agreement.edited_options,
    agreement.widths_not_built,
    agreement.unused_soc,
    quantisation.calibration_input,
    structure.sixteen_bit_lists,
    quantisation.clips_that_do_not_clip,
    quantisation.drowned_inputs,
    compile_progress.float_accuracy,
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
    compile_progress.light_calibration,
)
"""Findings of equal weight are told in this order."""


def find_all(facts: Facts) -> list[Finding]:
    return messages.in_order_of_blame(finding for check in CHECKS for finding in check(facts))
