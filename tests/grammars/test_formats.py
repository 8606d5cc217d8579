"""A short text in each format and generation that the writers do not render."""

import pytest

import tidl_logparse as tl
from tests.support.artifacts import NET, artifact_files, graph_file, write_files
from tests.support.console import import_log, layer_table, runtime_log
from tests.support.network import detector
from tests.support.reading import codes, read_text, values
from tidl_grammars.files.sheet import header_signature, read_sheet

NETWORK = detector(32, widths=(8, 16))
OLD_BOX = "**********************\n**   ALL MODEL CHECK PASSED   **\n**********************\n"
OLD_START = (
    "Preliminary subgraphs created = 1\n"
    "Final number of subgraphs created are : 1, - Offloaded Nodes - 7, Total Nodes - 9\n"
    f"************** Frame index 1 : Running float import *************\n{OLD_BOX}"
)
OLD_END = (
    "************ Frame index 12 : Running fixed point mode for calibration ****************\n"
    "*****************   Calibration iteration number 0 completed ************************\n"
    "*****************   Calibration iteration number 1 completed ************************\n"
    f"------------------ Network Compiler Traces -----------------------------\nsuccessful Memory allocation\n{OLD_BOX}"
)


def test_the_comma_table_of_release_1():
    row = "  {}, TIDL_{}Layer  ,  1, {} ,  1 ,  {} ," + "  x ," * 7 + "  {} , {} , {} ,\n"
    image = "1 , 3 , 8 , 6"
    text = row.format(0, "Data", -1, "x", 0, "0 , 0 , 0 , 0", image) + row.format(
        1, "Pooling", 1, 0, 1, image, "1 , 3 , 4 , 3"
    )
    got = values(read_text(text).layers, "layer_type", "name", "in_h", "out_h", "out_w", "macs")
    assert got == [["TIDL_DataLayer", None, None, 8, 6, None], ["TIDL_PoolingLayer", None, 8, 4, 3, None]]


def test_old_banners_and_their_first_box():
    assert read_text(OLD_START).verdict == "incomplete"
    overview = read_text(OLD_START + OLD_END).overview
    assert overview.verdict == "compiled"
    assert overview.calibration_frames == 12
    assert overview.calibration_iterations == 2
    assert overview.arm_nodes == 2


def test_tensor_trace_lines_give_types_and_scales():
    log = import_log(NETWORK)
    at = log.rindex("Core 0 Alg Process for Layer # -    2")
    run = read_text(f"{log[:at]}    1   21.25000    0.00000   11.95312 3\n{log[at:]}")
    assert values(run.layers, "element_type", "scale")[1:3] == [["int16", 21.25], [None, None]]


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        (" 0    , DDR   , Persistent,    15000\n", ["DDR", "Persistent", 15000, True]),
        ("0     , L2    , Scratch   , 448.00\n", ["L2", "Scratch", 458752, False]),
    ],
)
def test_older_memory_tables(row, expected):
    assert values(read_text(row).memrecs, "memory_space", "attribute", "size_bytes", "exact") == [expected]


def test_the_option_dump_and_ignored_names():
    dump = (
        "tidl_tools_path = /opt/tools/AM69A/tidl_tools\ntidl_tensor_bits = 16\noutput_feature_16bit_names_list = a, b\n"
    )
    run = read_text(dump + runtime_log(3, body="Invalid Layer Name  b\n" * 5))
    assert run.overview.soc == "AM69A"
    assert run.overview.tensor_bits == 16
    assert run.overview.release == "10_00_08_00"
    assert values(run.requests, "name", "status") == [["a", "unknown"], ["b", "ignored"]]


def test_rejected_nodes_are_grouped_by_reason(cli, tmp_path):
    rule = "-" * 60 + "\n"
    rows = "".join(f"| {op} | {name} | {why} |\n" for op, name, why in ("AaX", "BbY", "CcX"))
    (log := tmp_path / "a.log").write_text(
        runtime_log(5, 3, body=f"{rule}| Node | Node Name | Reason |\n{rule}{rows}{rule}")
    )
    assert values(tl.read(log).nodes, "op", "name", "reason") == [list("AaX"), list("BbY"), list("CcX")]
    assert "2 nodes: X\n           A a, C c" in cli("diagnose", log).out


def test_a_reason_that_names_its_node_still_groups(cli, tmp_path):
    line = "[TIDL Import]  UNSUPPORTED: Layer type not supported by TIDL --- layer type - Erf,  Node name - {}\n"
    (log := tmp_path / "a.log").write_text(runtime_log(5, 2, body=line.format("a") + line.format("b")))
    assert "On the Arm 2 nodes: Layer type not supported by TIDL\n" in cli("diagnose", log).out


def test_tflite_that_delegates_nothing():
    assert read_text(" Number of subgraphs:0 , 0 nodes delegated out of 31 nodes\n").verdict == "arm_only"


def test_frames_are_estimated_from_progress_bars():
    bars = "".join(f"[{'=' * at}>   ] {25 * at} %\r" for at in range(1, 5))
    overview = read_text(runtime_log(3).replace("Statistics --------\n", f"Statistics --------\n{bars}\n")).overview
    assert overview.calibration_frames == 4
    assert overview.calibration_frames_estimated


def test_a_traceback_is_reported_at_its_exception():
    run = read_text(OLD_START + 'Traceback (most recent call last):\n  File "a.py", line 1\n    go()\nKeyError: 7\n')
    assert run.verdict == "failed"
    assert values(run.findings, "message", "line")[0] == ["KeyError: 7", 10]


@pytest.mark.parametrize(("time_ms", "verdict"), [(2.5, "compiled"), (0.0, "unknown")])
def test_a_wrappers_lines_alone(time_ms, verdict):
    run = read_text(
        "INFO:20250101-101010: import  - model - this may take some time...\n"
        "INFO:20250101-101110: import completed  - model - 60 sec\n"
        f"SUCCESS:20250101-101210: benchmark results - {{'accuracy_top1%': 70.5, 'perfsim_time_ms': {time_ms}}}\n"
    )
    assert run.verdict == verdict
    assert run.overview.accuracy_percent == 70.5


def test_result_yaml_and_an_accuracy_without_tidl():
    run = read_text("result:\n  accuracy_top1%: 70.5\n  num_subgraphs: 0\nsession:\n  session_name: onnxrt\n")
    assert run.overview.accuracy_metric == "accuracy_top1%"
    assert codes(run) == ["accuracy-without-tidl"]


def test_the_import_config():
    config = (
        '# mine\nmodelType = 2\ninputNetFile = "a b.onnx"  # here\nnumFeatureBits = 16\nparams16bitNamesList = "x, y"\n'
    )
    run = read_text(config)
    assert run.overview.tensor_bits == 16
    assert list(run.requests["name"]) == ["x", "y"]
    assert ["inputNetFile", "a b.onnx"] in values(run.options, "name", "value")


def test_the_perfsim_csv_of_release_8():
    header = "lyrNum,LyrType,Fr,Fc,Grp,strdX,strdY,No,outW,outH,procTime(us),procCycle,CoreLoopCycles,IOcyles,"
    header += "wtVol(KB),srcMem-IN,dstMem-OUT,DDRBW-R(M),DDRBW-W(M),\n"
    run = read_text(header + "1,Conv,3,3,1,2,2,8,4,4,9.50,9500.00,2000.00,9000.00,2.00,DDR,MSMC,0.50,0.00,\n")
    assert values(run.layers, "layer_type", "bound", "ddr_read_bytes") == [
        ["TIDL_ConvolutionLayer", "transfer", 512_000]
    ]
    assert values(run.perfsim, "est_cycles", "weight_bytes") == [[9500, 2048]]


def test_the_html_graph_file():
    run = read_text(f"<html><body><br>{graph_file(NETWORK)}</body></html>")
    assert list(run.layers["element_type"].dropna()) == [layer.element_type for layer in NETWORK.layers if layer.shape]


def test_param_debug(tmp_path):
    header = "LayerId , meanDifference, maxDifference, meanOrigFloat, meanRelDifference, orgmax, quantizedMax,"
    header += "orgAtmaxDiff, quantizedAtMaxDiff,maxRelDifference, Scale , , , , Hist\n"
    rows = "".join(f"5,{error},0.5,0.2,1,3,3,1,1,1,42.5, , , ,{'0,' * 1000}\n" for error in (0.001, 0.04))
    run = tl.read(write_files(tmp_path, {**artifact_files(NETWORK), f"{NET}.bin_paramDebug.csv": header + rows}))
    assert values(run.param_errors, "layer", "mean_error", "scale") == [[5, 0.001, 42.5], [5, 0.04, 42.5]]


def test_the_runtimes_partition(tmp_path):
    node = "{} n{} {} outputAdjNodes 0 inputAdjNodes 0 additionalOutput 0 diagInfo {}\n"
    nodes = (node.format(at, at, *own) for at, own in enumerate((("Conv", ""), ("Erf", "no such layer"), ("Relu", ""))))
    files = {
        "allowedNode.txt": "2\n1\n0\n1\n2\n",
        "onnxrtMetaData.txt": "numGraphNodes=3\n0:subGraphName=subgraph_0\n1:subGraphName=subgraph_1\n",
        "tempDir/graphvizInfo.txt": "3\n" + "".join(nodes),
    }
    got = values(tl.read(write_files(tmp_path, files)).nodes, "op", "offloaded", "subgraph", "reason")
    assert got == [["Conv", True, 0, None], ["Erf", False, None, "no such layer"], ["Relu", True, 1, None]]


@pytest.mark.parametrize(
    "text",
    [
        "Layer;Layer Cycles;kernelOnlyCycles\n1;800;400\n2;200;100\n",
        "Layer Cycles;kernelOnlyCycles;Layer\n800;400;1\n200;100;2\n",
        "kernelOnlyCycles,Layer,Layer Cycles\n400,1,800\n100,2,200\n",
    ],
)
def test_a_boards_perf_csv_from_a_spreadsheet(text):
    run = read_text(text)
    assert values(run.cycles, "layer", "device_cycles") == [[1, 800], [2, 200]]


def test_nbinfo_is_converted_to_our_conventions():
    rule = "*" * 40
    run = read_text(
        f"{rule}\nOverall Info\n{rule}\nNetwork Name: net\nMemory Pool Size (bytes): 4096\n"
        f"{rule}\nInput Table\n{rule}\n"
        "Input 0\nDim Count: 3\nSize of Dim[0]: 32\nSize of Dim[1]: 16\nSize of Dim[2]: 3\n"
        "Data Format: VIP_BUFFER_FORMAT_INT8\nQuantization Format: VIP_BUFFER_QUANTIZE_TF_ASYMM\nTF Scale: 0.25\n"
        "TF Zeropoint: 5\nMemory Size (bytes): 1536\ninput name: images\n"
    )
    assert list(run.io_tensors.loc[0, ["dims", "element_type", "scale", "zero_point"]]) == [(3, 16, 32), "int8", 4, 5]
    assert list(tl.diff(read_text(layer_table(NETWORK)), run).io_tensors["status"]) == ["changed"]


def test_a_sheet_of_two_columns_may_have_decimal_commas():
    rows = read_sheet(
        "layer;time\n0;0,5\n1;2\n", header_signature("layer", "time"), "row", lambda row: row.number("time")
    )
    assert [row.record for row in rows] == [0.5, 2.0]
