"""Messages that only their family explains, models that stay on the Arm, and the newest formats."""

import onnx
import pytest

import tidl_logparse as tl
from tests.support.artifacts import write_files
from tests.support.binaries import FIRST_RECORD, RECORD, net_bin
from tests.support.console import cycle_table, layer_table
from tests.support.network import chain
from tests.support.onnx_models import Builder
from tests.support.reading import codes, read_text

START = "libtidl_onnxrt_EP loaded 0x1\nAPP: Init ... !!!\n"
REFUSED = "VX_ZONE_ERROR:[vxVerifyGraph:2213] Graph verify failed\n"


def offloading(on_tidl, nodes):
    return f"Final number of subgraphs created are : 1, - Offloaded Nodes - {on_tidl}, Total Nodes - {nodes}\n"


@pytest.mark.parametrize(
    ("line", "code"),
    [
        ("APP_TIMER: ERROR: The clock is unheard of !!!", "shared-memory-not-mapped"),
        ("MEM: ERROR: The heap is unheard of !!!", "shared-heap-error"),
        ("IPC: ERROR: The mailbox is unheard of !!!", "remote-core-error"),
        ("VX_ZONE_ERROR:[init:7] kernel init for node 0, kernel com.ti.hwa.dof ... failed", "other-kernel-failed"),
    ],
)
def test_an_unlisted_message_gets_its_family_and_the_network_is_not_blamed(cli, tmp_path, line, code):
    (log := tmp_path / "board.log").write_text(f"{START}{line}\nAPP: ERROR: It failed !!!\n{REFUSED}")
    first, *symptoms = tl.read(log).findings.itertuples()
    assert first.code == code
    assert {symptom.cause for symptom in symptoms} == {"This message follows from the first cause."}
    assert "less sure" in cli("diagnose", log, columns=400).out


def test_tidls_own_kernel_is_no_other_kernel():
    assert "other-kernel-failed" not in codes(read_text(START + "VX_ZONE_ERROR:[a:7] kernel com.ti.tidl:1:3 failed\n"))


def test_only_text_without_tidl_and_without_an_error_is_refused():
    [finding] = read_text('Traceback (most recent call last):\n  File "a.py"\nKeyError: 3\n').findings.itertuples()
    assert finding.cause.endswith("KeyError: 3")
    assert codes(read_text("bash: python4: command not found\n")) == ["unknown-error"]
    assert read_text("Starting the TIDL demo\n").verdict == "not_a_compile"
    with pytest.raises(tl.ReadError):
        read_text("Good morning\n")


@pytest.mark.parametrize(
    ("text", "words"),
    [(offloading(9, 214), "205 of 214 nodes"), ("Falling back to ['CPUExecutionProvider'] and retrying.\n", "Falling")],
)
def test_the_arm_comes_first(cli, tmp_path, text, words):
    (log := tmp_path / "a.log").write_text(START + text + "ForceInPlace Constraint for Reshape Failed\n")
    for command in ("summary", "diagnose", "advise"):
        assert words in "".join(cli(command, log, columns=200).out.splitlines()[:3]), command


@pytest.mark.parametrize(("offloaded", "message"), [(0, None), (6, "with 100.0 % of the model's MACs")])
def test_with_the_model_the_macs_decide(tmp_path, offloaded, message):
    net = Builder((1, 3, 8, 8))
    x = net.conv("image", 4)
    for _ in range(6):
        x = net.op("Erf", x)
    onnx.save(net.model(x), tmp_path / "model.onnx")
    files = {"allowedNode.txt": f"1\n1\n{offloaded}\n", "onnxrtMetaData.txt": "numGraphNodes=7\n"}
    findings = tl.read(write_files(tmp_path, files)).findings.set_index("code")["message"]
    assert findings.get("mostly-on-arm", "").endswith(message) if message else "mostly-on-arm" not in findings


def test_a_cycle_table_that_cannot_be_read_is_a_finding():
    table = cycle_table({1: 900, 2: 50})
    for text in (table.replace("Layer Cycles,", "Ticks,"), table.replace("dmaPipeupCycles,", "")):
        assert "unreadable-row" in codes(read_text(text))


def test_a_layer_that_several_cores_share_may_pass_one_cores_peak():
    net = chain("a", "b")
    fast = cycle_table({at: layer.macs // 8000 + 1 for at, layer in enumerate(net.layers) if layer.macs})
    run = read_text("Number of cores = 4\n" + layer_table(net) + fast, soc="AM69A")
    assert run.overview.device_cycles
    assert "idle-cores" not in list(tl.advise(run)["code"])


def in_the_layout_of_12(net):
    """From the writer's release 10, field by field, without a plan."""
    old, count = net_bin(net, planned=False), len(net.layers)
    new = bytearray(old[:FIRST_RECORD]) + bytes(8)
    for start in range(FIRST_RECORD, FIRST_RECORD + count * RECORD, RECORD):
        record = bytearray(old[start : start + 100]) + bytes(1844)
        for source, target, size in ((1560, 1552, 4), (1564, 1592, 4), (1572, 1600, 220), (1808, 1840, 4)):
            record[target : target + size] = old[start + source : start + source + size]
        new += record
    new += bytes(-len(new) % 64)
    new[0:4] = (0x20260921).to_bytes(4, "little")
    new[112:116] = new[132:136] = len(new).to_bytes(4, "little")
    return bytes(new + bytes(64))


def test_release_12_is_read_and_labelled_and_its_sdk_is_not_judged(cli, tmp_path):
    net = chain("a", "b")
    (path := tmp_path / "tidl_net.bin").write_bytes(in_the_layout_of_12(net))
    assert tl.read(path).overview.macs == sum(layer.macs for layer in net.layers)
    assert "from TI's source only" in cli("summary", path).out
    assert "refuse" not in cli("check", "8bit", "--sdk", "12.0").out
