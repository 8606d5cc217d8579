"""The verdict, the catalogue and `diagnose`."""

import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.console import SUCCESS, import_log, runtime_log, subgraphs_log
from tests.support.network import detector
from tests.support.reading import codes, read_text
from tidl_logparse.knowledge.catalogue import classify, kinds, recipe

GOOD = runtime_log(12)
MESSAGES = [kind for kind in kinds().values() if kind.pattern]


@pytest.mark.parametrize("kind", MESSAGES, ids=lambda kind: kind.code)
def test_each_message_is_known_by_its_example(kind):
    assert (recipe(kind.operators[0], kind.example) if kind.operators else classify(kind.example)) == kind
    assert kind.cause
    assert kind.severity == "noise" or (kind.source and kind.sure)
    if kind.effect in ("fatal", "aborts"):
        run = read_text(runtime_log(12, body=f"{kind.example}\n"))
        assert run.verdict == "failed"
        assert codes(run)[0] == kind.code


@given(st.sampled_from([GOOD, import_log(detector(32, widths=(8, 16)), iterations=2)]), st.data())
def test_a_log_cut_before_its_deciding_line_is_never_compiled(log, data):
    lines = log.splitlines(keepends=True)
    deciding = read_text(log).overview.verdict_line
    assert lines[deciding - 1] == SUCCESS
    kept = deciding - data.draw(st.integers(1, deciding - 4))
    assert read_text("".join(lines[:kept])).verdict in ("incomplete", "unknown")


def test_the_banner_alone_is_not_trusted():
    assert read_text(GOOD).verdict == "compiled"
    assert read_text(runtime_log(12, planned=False)).verdict == "unknown"
    assert read_text(GOOD.replace(SUCCESS, f"{kinds()['no-memory-plan'].example}\n{SUCCESS}")).verdict == "pc_only"


def test_a_log_is_compiled_only_if_all_its_compiles_are():
    assert (
        read_text(GOOD.partition("-------- Running")[0] + "Segmentation fault (core dumped)\n" + GOOD).verdict
        == "failed"
    )


def test_every_subgraph_needs_its_own_verdict():
    assert read_text(subgraphs_log(3, finished=3)).verdict == "compiled"
    run = read_text(subgraphs_log(3, finished=2))
    assert run.verdict == "incomplete"
    assert run.findings["message"][0] == "The log stops after 2 of 3 subgraphs compiled"


@pytest.mark.parametrize(("errors", "verdict"), [(0, "compiled"), (1, "failed")])
def test_the_model_checks_errors_fail_the_compile_and_its_warnings_do_not(errors, verdict):
    run = read_text(GOOD.replace("Compiled Successfully", f"Compiled with 2 Warnings and {errors} Errors"))
    assert run.verdict == verdict
    assert codes(run) == ["model-check-failed"] * errors


@pytest.mark.parametrize(("bits", "verdict", "cause"), [(32, "pc_only", "float-compile"), (16, "compiled", None)])
def test_a_32_bit_compile_runs_on_a_pc_only(bits, verdict, cause):
    overview = read_text(f"tidl_tensor_bits = {bits}\n{GOOD}").overview
    assert overview.verdict == verdict
    assert overview.cause == cause


def test_findings_come_in_the_order_of_blame():
    shown = ["post-processing-on-arm", "random-bias", "crash", "topological-sort"]
    start = GOOD.partition("-------- Running")[0]
    findings = read_text(start + "".join(f"{kinds()[code].example}\n" for code in shown)).findings
    assert list(findings["code"]) == shown[::-1]
    assert list(findings["symptom_of"].fillna("")) == ["", "topological-sort", "", ""]


def test_a_crash_at_exit_leaves_the_verdict():
    run = read_text(GOOD + "Segmentation fault (core dumped)\n")
    assert run.verdict == "compiled"
    assert codes(run, "error") == []
    assert codes(run, "warning") == ["crash"]


def test_a_repeated_message_is_one_finding():
    findings = read_text(runtime_log(12, body=f"{kinds()['net-version-mismatch'].example}\n" * 2000)).findings
    assert list(findings["occurrences"]) == [2000]


def test_an_unknown_error_is_shown_as_it_stands():
    run = read_text(GOOD.partition("-------- Running")[0] + "[TIDL Import]  ERROR: The flux is wrong\n")
    assert run.verdict == "failed"
    assert run.findings["message"][0].endswith("ERROR: The flux is wrong")


def test_a_log_that_stops_names_the_layer():
    log = import_log(detector(32, widths=(8, 16)))
    run = read_text(log[: log.index("Core 0 End of Layer # -    7")])
    assert run.verdict == "incomplete"
    assert "The log stops inside layer 7" in list(run.findings["message"])


def test_diagnose_gives_the_cause_its_line_and_what_to_try(cli):
    result = cli("diagnose", "failed.log")
    assert result.code == 0
    assert re.search(r"(?s)^failed \(line 18\).*calibration-failed.*> +18 .*Why:.*Try:", result.out)
    assert json.loads(cli("diagnose", "failed.log", "--json").out)["cause"] == "calibration-failed"
