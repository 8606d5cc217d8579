"""What a message means where it stands, and advice that fits the phase."""

import pytest

import tidl_logparse as tl
from tests.support.artifacts import write_files
from tests.support.console import SUCCESS, runtime_log, subgraphs_log
from tests.support.reading import codes, read_text, values
from tidl_logparse.knowledge.catalogue import kinds

GOOD = runtime_log(12)
PARSED = "============================= [Parsing Completed]"
BOARD = "APP: Init ... !!!\n"
OLD_START = "Preliminary subgraphs created = 1\n**** Frame index 1 : Running float import ****\n"
OLD_SUBGRAPH = (
    "*** Calibration iteration number 0 completed ***\nsuccessful Memory allocation\n** ALL MODEL CHECK PASSED **\n"
)
SET_UP = [kind for kind in kinds().values() if kind.phase in ("setup", "options") and kind.severity == "error"]


def while_parsing(line):
    return GOOD.replace(PARSED, f"{line}\n{PARSED}")


def told(log):
    first = read_text(log).findings.iloc[0]
    return f"{first['cause']} {first['fix']}"


@pytest.mark.parametrize(("finished", "verdict"), [(2, "compiled"), (1, "incomplete")])
def test_tflite_names_its_subgraphs_after_tensors(finished, verdict):
    log = subgraphs_log(2, finished).replace("subgraph_1 Started", "subgraph_7 started")
    run = read_text(log.replace("subgraph_0 Started", "subgraph_141 started"))
    assert run.verdict == verdict
    assert run.overview.subgraphs == 2


def test_tflites_last_count_overrules_its_rough_one():
    log = subgraphs_log(3, finished=2) + " Final number of subgraphs:2 , 3 nodes delegated to accelerator\n"
    assert read_text(log).verdict == "compiled"


@pytest.mark.parametrize(
    "text", ["Requested constant tensor 3 in cut is not found", " - Failed in function: parse", "The flux is wrong"]
)
def test_an_error_is_of_one_node_only_if_parsing_completes(text):
    log = while_parsing(f"[TIDL Import]  ERROR: {text}")
    assert read_text(log).verdict == "compiled"
    assert codes(read_text(log), "error") == []
    assert "Arm" in told(log)
    assert read_text(log.partition(PARSED)[0]).verdict == "failed"
    assert read_text(log.replace("ERROR:", "FATAL ERROR:")).verdict == ("compiled" if "constant" in text else "failed")


@pytest.mark.parametrize("reason", ["Kernel size (7x7) with stride (2x2) is not supported", "It has no flux"])
def test_unsupported_is_an_error_only_after_parsing(reason):
    line = f"[TIDL Import]  UNSUPPORTED: Allowlisting : Layer name - pool : {reason}"
    assert [read_text(log).verdict for log in (while_parsing(line), runtime_log(12, body=f"{line}\n"))] == [
        "compiled",
        "failed",
    ]


@pytest.mark.parametrize("code", ["throughput-mode-idle", "setting-switched-off", "persistent-data-skipped"])
def test_some_errors_are_harmless(code):
    run = read_text(runtime_log(12, body=f"{kinds()[code].example}\n"))
    assert run.verdict == "compiled"
    assert codes(run, "info") == [code]


def test_the_float_imports_missing_plan_is_harmless_and_the_last_one_is_not():
    warning = "WARNING: [TIDL_E_DATAFLOW_INFO_NULL] ti_cnnperfsim.out fails to allocate memory in MSMC.\n"
    fixed = "**** Frame Index 2 : Running fixed point mode for calibration ****\n"
    early = read_text(OLD_START + warning)
    assert early.verdict == "incomplete"
    assert "no-memory-plan" not in codes(early)
    assert read_text(OLD_START + fixed + warning).verdict == "pc_only"


def test_only_the_last_partitioning_is_of_the_model():
    part = "net is meta arch name\nNumber of OD backbone nodes = {}\nPreliminary subgraphs created = {}\n"
    body = part.format(0, 0) + "Final number of subgraphs created are : 0, - Offloaded Nodes - 0, Total Nodes - 1\n"
    assert read_text(body).verdict == "arm_only"
    assert "detector-heads-not-found" in codes(read_text(body))
    run = read_text(body + part.format(80, 1))
    assert run.verdict == "incomplete"
    assert codes(run) == ["log-stops"]


@pytest.mark.parametrize("shown", [1, 3])
def test_tvms_closing_line_speaks_for_all_its_subgraphs(shown):
    run = read_text(OLD_SUBGRAPH * shown + "TIDL import of 3 Relay IR subgraphs succeeded.\n")
    assert run.verdict == "compiled"
    assert run.overview.subgraphs == 3
    assert codes(run, "warning") == ["light-calibration"]


@pytest.mark.parametrize("kind", SET_UP, ids=lambda kind: kind.code)
def test_one_line_of_a_compile_that_dies_in_set_up_is_enough(kind):
    run = read_text(kind.example)
    assert run.verdict == "failed"
    assert run.overview.cause == kind.code
    assert "deny list" not in told(kind.example)


def test_the_same_line_in_an_inference_is_no_failed_compile():
    run = read_text(BOARD + kinds()["runtime-library-missing"].example)
    assert run.verdict == "not_a_compile"
    assert run.overview.cause == "runtime-library-missing"


def test_the_message_that_ends_a_traceback_is_known():
    log = (
        f'Traceback (most recent call last):\n  File "a.py", line 1\n    go()\n{kinds()["provider-unknown"].example}\n'
    )
    assert values(read_text(log).findings, "code", "line") == [["provider-unknown", 4]]


def test_a_traceback_without_a_sign_of_tidl_gets_its_last_line_as_the_cause():
    run = read_text('Traceback (most recent call last):\n  File "a.py", line 1\nZeroDivisionError: division by zero\n')
    assert run.overview.first_error == "ZeroDivisionError: division by zero"


@pytest.mark.parametrize(
    ("before", "phase", "advice"),
    [
        (GOOD.partition("|   ")[0], "during set-up", "doctor"),
        (GOOD.partition(PARSED)[0], "parsing", "debug_level to 1"),
        (GOOD.partition("[Quantization")[0] + "\n", "optimising", "half of the nodes"),
        (GOOD.partition("------------------ Fixed")[0], "during calibration", "calibration input"),
        (GOOD.partition("Successful Memory")[0], "memory planning", "high_resolution"),
        (GOOD.partition(SUCCESS)[0] + SUCCESS, "after TIDL had compiled", "artifacts are whole"),
        (BOARD, "in an inference", "vision_apps_init.sh"),
    ],
    ids=range(7),
)
@pytest.mark.parametrize("line", ["Segmentation fault (core dumped)", "[TIDL Import]  ERROR: The flux is wrong"])
def test_an_error_without_a_cure_gets_the_next_step_of_its_phase(before, phase, advice, line):
    text = told(f"{before}{line}\n")
    assert phase in text
    assert advice in text
    assert "deny" not in text or phase not in ("during set-up", "in an inference")


@pytest.mark.parametrize(
    ("status", "words"),
    [(35584, "segmentation"), (35072, "more memory"), (33792, "AVX"), (34560, "shm"), (32256, "chmod"), (9, "killed"),
     (32512, "LD_LIBRARY_PATH"), (139, "segmentation"), (256, "exited with status 1"), (36096, "signal 13")],
)  # fmt: skip
def test_a_wait_status_is_read(status, words):
    assert words in told(
        f"[TIDL Import]  ERROR: Failed to run calibration pass, system command returned error: {status}"
    )


@pytest.mark.parametrize(
    ("line", "words"),
    [
        (
            "Network version - 0x20250821, Expected version - 0x20241120",
            "with release 11.1, and the board runs release 10.1",
        ),
        ("Network version - 0x20250101, Expected version - 0x20241120", "2025-01-01 (after 10.1 and before 11.0)"),
        ("Config file size (189208 bytes) does not match size of sTIDL_IOBufDesc_t (37256 bytes)", "for AM67A. The"),
        ("Error type TIDL_ERROR_POOL_INVALID_KERNEL in group G occured.", "of the type Pooling: invalid kernel"),
    ],
)
def test_stamps_sizes_and_names_are_read(line, words):
    assert words in told(line)


def test_a_specific_cause_goes_before_an_earlier_vague_one():
    lines = ["[TIDL Import]  ERROR: The flux is wrong", kinds()["too-many-layers"].example, "Aborted (core dumped)\n"]
    findings = read_text(runtime_log(12, body="\n".join(lines)).partition("-------- Running")[0]).findings
    assert list(findings["code"]) == ["too-many-layers", "importer-error", "crash"]
    assert findings["fix"][2] == "Correct the first cause, too-many-layers."


def test_a_reason_is_told_once_although_the_log_prints_it_twice():
    reason = "QuantizeLinear is only supported in prequantized models"
    log = while_parsing(
        f"[TIDL Import]  UNSUPPORTED: {reason}\n| Node | Node Name | Reason |\n| QuantizeLinear | q | {reason} |"
    )
    assert codes(read_text(log)) == ["nodes-on-arm", "qdq-as-float"]


def test_a_harmless_line_alone_is_explained(cli, tmp_path):
    (log := tmp_path / "a.log").write_text(kinds()["pad-not-merged"].example)
    assert "takes a little time" in cli("diagnose", log, columns=200).out


@pytest.mark.parametrize(("frames", "found"), [(25, ["options-disagree"]), (50, [])])
def test_param_yaml_is_held_against_result_yaml(tmp_path, frames, found):
    text = "session:\n  runtime_options:\n    advanced_options:calibration_frames: {}\n    artifacts_folder: {}\n"
    run = tl.read(write_files(tmp_path, {"result.yaml": text.format(50, "/a"), "param.yaml": text.format(frames, "b")}))
    assert codes(run) == found
    assert run.overview.calibration_frames == 50


@pytest.mark.parametrize(
    "text",
    [
        "$ ./tidl_model_import.out config/net.txt\nSegmentation fault (core dumped)\n",
        "ERROR: [TIDL_PoolingLayer] pool is not supported by TIDL\n",
    ],
)
def test_the_importers_command_or_its_refusal_of_a_layer_shows_a_compile(text):
    assert read_text(text).verdict == "failed"


@pytest.mark.parametrize("error", ["IPC: ERROR: Unable to close", "MEM: ERROR: Unable to unmap"])
def test_an_error_after_the_shutdown_began_is_no_fault_of_the_network(error):
    run = read_text(f"APP: Init ... !!!\nAPP: Deinit ... !!!\n{error}\n")
    assert list(run.findings["code"]) == ["error-at-shutdown"]


def test_a_line_where_boards_hang_counts_only_at_the_end():
    start = "APP: Init ... !!!\nIPC: Init ... !!!\n"
    assert list(read_text(start).findings["code"]) == ["board-hangs"]
    assert read_text(start + "IPC: Init ... Done !!!\n").findings.empty
