"""Which rule gives the verdict, and at which line."""

import pytest

from tests.support.console import SUCCESS, runtime_log, subgraphs_log
from tests.support.reading import codes, read_text
from tidl_logparse.knowledge.catalogue import kinds

GOOD = runtime_log(12)
STARTED, IMPORTED = "INFO:20250514-070736: import  - model\n", "INFO:20250514-070737: import completed - model\n"
ITERATION = "------------------ Fixed-point Calibration Iteration [1 / 20]: ------------------\n"
PLANNED = "Successful Memory Allocation\n"


def message(code):
    return f"{kinds()[code].example}\n"


def result(figures):
    return f"SUCCESS:20250514-075711: benchmark results - {figures}\n"


def judged(*lines):
    overview = read_text("".join(lines)).overview
    return overview.verdict, overview.verdict_line


def test_the_first_failure_decides():
    assert judged(STARTED, message("topological-sort"), message("calibration-failed")) == ("failed", 2)


def test_a_model_without_layers_fails():
    assert judged(STARTED, "Num of Layer Detected :   0\n") == ("failed", 2)


def test_the_first_model_check_with_errors_decides():
    log = subgraphs_log(2, finished=2).replace("Compiled Successfully", "Compiled with 0 Warnings and 3 Errors")
    assert judged(log) == ("failed", log[: log.index("3 Errors")].count("\n") + 1)


@pytest.mark.parametrize(("planned", "verdict"), [(True, "compiled"), (False, "unknown")])
def test_the_last_subgraphs_verdict_decides(planned, verdict):
    log = subgraphs_log(3, finished=3)
    log = log if planned else log.replace(PLANNED, "").replace("Planning Completed", "")
    assert judged(log) == (verdict, log.count("\n"))


@pytest.mark.parametrize(
    ("log", "cause"),
    [(runtime_log(0, on_arm=5), "nothing-offloaded"), (message("stock-onnxruntime") + GOOD, "stock-onnxruntime")],
)
def test_a_compile_that_offloads_nothing_runs_on_the_arm(log, cause):
    run = read_text(log)
    assert run.verdict == "arm_only"
    assert codes(run)[0] == cause


def test_an_inference_that_crashes_is_no_failed_compile():
    assert judged("APP: Init ... !!!\n", message("crash"))[0] == "not_a_compile"


@pytest.mark.parametrize(
    ("figures", "expected"),
    [({"perfsim_time_ms": 0.5}, ("compiled", 3)), ({"perfsim_time_ms": 0}, ("unknown", 2)), ({"a": 1}, ("unknown", 2))],
)
def test_the_wrappers_lines_alone_need_a_time_estimate(figures, expected):
    assert judged(STARTED, IMPORTED, result(figures)) == expected


def test_the_wrapper_is_not_believed_beside_tidls_own_lines():
    assert judged(STARTED, ITERATION, IMPORTED, result({"perfsim_time_ms": 2}))[0] == "incomplete"


def test_a_crash_after_the_wrappers_import_belongs_to_the_inference():
    assert judged(STARTED, message("crash"), IMPORTED) == ("failed", 2)
    run = read_text(STARTED + IMPORTED + result({"perfsim_time_ms": 2}) + message("crash"))
    assert run.verdict == "compiled"
    assert codes(run, "error") == []


def test_tidl_1_prints_no_verdict():
    row = "1, TIDL_PoolingLayer , 1, 1 , 1 , 0 ," + " x ," * 7 + " 1 , 1 , 3 , 8 , 6 , 1 , 3 , 4 , 3 ,\n"
    assert judged(STARTED, "Num of Layer Detected :   1\n", row)[0] == "unknown"


def test_a_missing_plan_is_harmless_only_before_its_own_subgraphs_calibration():
    warning = message("no-memory-plan")
    assert judged(STARTED, warning, ITERATION, PLANNED, SUCCESS) == ("compiled", 5)
    assert judged(STARTED, warning, ITERATION, SUCCESS) == ("pc_only", 2)
    assert judged(STARTED, ITERATION, PLANNED, SUCCESS, warning) == ("pc_only", 5)
    assert judged(subgraphs_log(2, finished=2).replace(SUCCESS, warning + SUCCESS, 1))[0] == "pc_only"


def test_a_32_bit_compile_is_pc_only_whatever_else_the_log_says():
    assert judged("tidl_tensor_bits = 32\n", runtime_log(12, body=message("random-bias"))) == ("pc_only", 1)
