"""`doctor`, against a mock tools folder and a mock onnxruntime."""

import json
import os
import shutil
import sys

import pytest
from onnx import helper

from tests.inputs.test_source_models import onnx_model
from tests.support.artifacts import write_files
from tidl_logparse import doctor

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the mock tools are for Linux")

TOOLS = "11_00_06_00/tidl_tools"
NAMES = "libvx_tidl_rt.so tidl_model_import_onnx.so libtidl_onnxrt_EP.so PC_dsp_test_dl_algo.out ti_cnnperfsim.out"
RUNTIME = "__version__ = '{}'\ndef get_available_providers(): return [{!r}]\n"


@pytest.fixture
def machine(tmp_path, monkeypatch, cli):
    """A machine that can compile. Calling it gives the exit status and the checks that failed."""
    files = {f"{TOOLS}/{name}": "" for name in NAMES.split()} | {"cpuinfo": "flags : sse avx"}
    files[f"{TOOLS}/device_config.cfg"] = "# AM68A\nMSMCSIZE_KB = 3872\nDEVICE_NAME = 1\n"
    files["python/onnxruntime.py"] = RUNTIME.format("1.15.0", "TIDLCompilationProvider")
    for program in write_files(tmp_path, files).rglob("*.out"):
        program.chmod(0o755)
    paths = {"TIDL_TOOLS_PATH": TOOLS, "LD_LIBRARY_PATH": TOOLS, "PYTHONPATH": "python"}
    for name, value in {"SOC": "am68a", **{name: tmp_path / path for name, path in paths.items()}}.items():
        monkeypatch.setenv(name, str(value))
    monkeypatch.setattr(doctor.platform, "machine", lambda: "x86_64")
    monkeypatch.setattr(doctor, "CPU_INFO", tmp_path / "cpuinfo")
    monkeypatch.setattr(doctor, "SHARED_MEMORY", tmp_path)

    def run(*arguments, status="failed"):
        result = cli("doctor", *arguments, "--json")
        checks = [check for check in json.loads(result.out)["checks"] if check["status"] == status]
        assert all(check["fix"] for check in checks)
        return result.code, [check["name"] for check in checks if check["name"] not in ("numpy", "Python", "/dev/shm")]

    return run


def test_a_sound_machine_passes_and_is_left_as_it_was(machine, tmp_path, cli):
    before = sorted(tmp_path.rglob("*"))
    assert machine() == (0, [])
    assert sorted(tmp_path.rglob("*")) == before
    assert cli("doctor").out.startswith("No check failed\nok         Linux on x86_64")


@pytest.mark.parametrize(
    ("name", "value", "failed"),
    [("SOC", "am69a", "SOC"), ("SOC", "am62a", "SOC"), ("SOC", "am62", "SOC"), ("TIDL_TOOLS_PATH", "", "tools"),
     ("TIDL_TOOLS_PATH", "/nowhere", "tools"), ("LD_LIBRARY_PATH", "", "loader path")],
)  # fmt: skip
def test_a_wrong_variable(machine, monkeypatch, name, value, failed):
    monkeypatch.setenv(name, value)
    assert machine() == (1, [failed])


@pytest.mark.parametrize(
    ("name", "text", "failed"),
    [
        ("cpuinfo", "flags : sse", "AVX"),
        ("python/onnxruntime.py", RUNTIME.format("1.15.0", "CPUExecutionProvider"), "onnxruntime"),
        ("python/onnxruntime.py", RUNTIME.format("1.14.0+10000005", "TIDLCompilationProvider"), "onnxruntime"),
        ("python/onnxruntime.py", "import os; os._exit(3)", "onnxruntime"),
        ("python/onnxruntime.py", "raise ModuleNotFoundError(\"No module named 'onnxruntime'\")", "onnxruntime"),
    ],
)
def test_a_wrong_processor_or_runtime(machine, tmp_path, name, text, failed):
    (tmp_path / name).write_text(text)
    assert machine() == (1, [failed])


@pytest.mark.parametrize("name", NAMES.split()[1:])
def test_a_link_that_leads_nowhere_is_a_missing_file(machine, tmp_path, name):
    (tmp_path / TOOLS / name).unlink()
    (tmp_path / TOOLS / name).symlink_to("nowhere")
    assert machine() == (1, ["files"])


def test_a_program_that_cannot_run(machine, tmp_path):
    (tmp_path / TOOLS / "ti_cnnperfsim.out").chmod(0o644)
    assert machine() == (1, ["programs"])


def test_another_releases_library_comes_first(machine, tmp_path, monkeypatch):
    older = shutil.copytree(tmp_path / TOOLS, tmp_path / "older")
    monkeypatch.setenv("LD_LIBRARY_PATH", f"{older}:{os.environ['LD_LIBRARY_PATH']}")
    assert machine() == (1, ["loader path"])


@pytest.mark.parametrize(
    ("batch", "opset", "ir_version", "failed"),
    [(1, 19, 8, []), ("N", 11, 8, ["input sizes"]), (1, 20, 8, ["opset"]), (1, 11, 9, ["IR version"])],
)
def test_the_model(machine, tmp_path, batch, opset, ir_version, failed):
    model = onnx_model(batch)
    model.opset_import[0].version, model.ir_version = opset, ir_version
    model.graph.node.append(helper.make_node("QuantizeLinear", ["y", "w"], ["q"]))
    (tmp_path / "a.onnx").write_bytes(model.SerializeToString())
    assert machine(tmp_path / "a.onnx") == (len(failed), failed)
    assert machine(tmp_path / "a.onnx", status="warning")[1] == ["Q/DQ nodes"]


@pytest.mark.parametrize(
    ("config", "right", "wrong"),
    [
        ("MSMCSIZE_KB = 1024\nDEVICE_NAME = 4", "am62a", "am67a"),
        ("MSMCSIZE_KB = 968\nDEVICE_NAME = 4", "am62a", "tda4ven"),
        ("MSMCSIZE_KB = 2944\nDEVICE_NAME = 1", "am69a", "am68a"),
        ("MSMCSIZE_KB = 3072\nDEVICE_NAME = 1", "tda4vpe", "am68a"),
        ("MSMCSIZE_KB = 24576\nDEVICE_NAME = 4\nMATPANELSIZE = 128", "tda54", "am67a"),
    ],
)
def test_socs_of_one_device_id_are_told_apart(machine, monkeypatch, tmp_path, config, right, wrong):
    (tmp_path / TOOLS / "device_config.cfg").write_text(config)
    for name, result in ((right, (0, [])), (wrong, (1, ["SOC"]))):
        monkeypatch.setenv("SOC", name)
        assert machine() == result
