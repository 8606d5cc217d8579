"""Will a compile work on this machine? Nothing is changed, and none of TI's programs is run."""

import json
import os
import platform
import re
import shutil
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path
from typing import Literal, NamedTuple

from tidl_logparse.errors import CannotAnswerError, import_extra
from tidl_logparse.inputs.file import File
from tidl_logparse.inputs.source_model import Model, model_format, read_model
from tidl_logparse.knowledge import socs
from tidl_logparse.wording import counted, dims, listed, size

Status = Literal["ok", "warning", "failed"]
Version = tuple[int, ...]

CPU_INFO = Path("/proc/cpuinfo")
SHARED_MEMORY = Path("/dev/shm")

_RUNTIME_LIBRARY = "libvx_tidl_rt.so"
_PROGRAMS = ("PC_dsp_test_dl_algo.out", "ti_cnnperfsim.out")
_IMPORTERS = {
    "onnx": ("tidl_model_import_onnx.so", "libtidl_onnxrt_EP.so"),
    "tflite": ("tidl_model_import_tflite.so", "libtidl_tfl_delegate.so"),
}
_WHEEL_RANGES = {
    "1.14.0+10000000": ((9, 2, 6, 0), (10, 0, 0, 0)),
    "1.14.0+10000005": ((10, 0, 0, 5), (10, 1, 0, 0)),
    "1.15.0": ((10, 1, 0, 1), (11, 2, 10, 0)),
}
_MODEL_LIMITS = {(8,): (11, 8), (9, 1): (18, 8), (10, 1): (19, 8), (11, 2, 11): (21, 10)}
"""The highest opset and IR version, from each release on."""
_ASK_ONNXRUNTIME = "import json, onnxruntime as o; print(json.dumps([o.__version__, o.get_available_providers()]))"
_DOWNLOAD = "Download the tools again with TI's setup.sh."


class Check(NamedTuple):
    name: str
    status: Status
    message: str
    fix: str | None = None


def _check(name: str, passed: object, message: str, fix: str, otherwise: Status = "failed") -> Check:
    return Check(name, "ok", message) if passed else Check(name, otherwise, message, fix)


def examine(model_path: Path | None) -> list[Check]:
    if model_path and not model_format(File(model_path)):
        raise CannotAnswerError(f"{model_path}: give an .onnx or a .tflite model.")
    model = read_model(File(model_path)) if model_path else None
    tools = Path(os.environ["TIDL_TOOLS_PATH"]) if os.environ.get("TIDL_TOOLS_PATH") else None
    release = _release(tools) if tools else None
    runtime = _tflite_runtime() if model and model.format == "tflite" else _onnxruntime(release, is_needed=bool(model))
    return [
        *(_model(model, release) if model else ()),
        *(_traps(File(model_path)) if model_path and model and model.format == "onnx" else ()),
        *_machine(),
        *_python(wheel_works=runtime.status == "ok"),
        *_tools(tools, release, model.format if model else None),
        runtime,
    ]


def _machine() -> Iterator[Check]:
    system = f"{platform.system()} on {platform.machine()}"
    yield _check("platform", system == "Linux on x86_64", system, "Compile on a Linux PC with an x86-64 processor.")
    if system != "Linux on x86_64":
        return
    has_avx = os.access(CPU_INFO, os.R_OK) and "avx" in CPU_INFO.read_text(errors="replace").split()
    fix = "Calibration will probably stop on an illegal instruction. Set TIDL_RT_AVX_REF=0, or use another machine."
    message = f"The processor has {'' if has_avx else 'no '}AVX"
    yield _check("AVX", has_avx or os.environ.get("TIDL_RT_AVX_REF") == "0", message, fix)
    free = shutil.disk_usage(SHARED_MEMORY).free if os.access(SHARED_MEMORY, os.W_OK) else 0
    fix = "A large model ends in a bus error. Start the container with --shm-size=4g."
    yield _check("/dev/shm", free >= 1 << 30, f"/dev/shm has {size(free)} free", fix, "warning" if free else "failed")


def _python(*, wheel_works: bool) -> Iterator[Check]:
    """Both matter only to TI's wheels, so a wheel that works has the last word."""
    fix = "TI's wheels install only on Python 3.10, or on 3.6 for release 8."
    yield _check("Python", sys.version_info[:2] == (3, 10), f"Python {platform.python_version()}", fix, "warning")
    numpy = _installed("numpy") or "0"
    fix = "TI's wheels are built for numpy 1. Run pip install 'numpy<2'."
    yield _check("numpy", int(numpy.split(".")[0]) < 2, f"numpy {numpy}", fix, "warning" if wheel_works else "failed")


def _installed(package: str) -> str | None:
    return next((distribution.version for distribution in metadata.distributions(name=package)), None)


def _text(path: Path) -> str:
    return File(path).text("utf-8", 1 << 20) if os.path.isfile(path) and os.access(path, os.R_OK) else ""


def _release(tools: Path) -> Version | None:
    match = re.search(r"(\d\d)[_.](\d\d)[_.](\d\d)[_.](\d\d)", f"{_text(tools / 'version.yaml')} {tools}")
    return tuple(map(int, match.groups())) if match else None


def _tools(tools: Path | None, release: Version | None, runtime: str | None) -> Iterator[Check]:
    if not (tools and os.path.isdir(tools)):
        message = f"TIDL_TOOLS_PATH is {tools}, which is no folder" if tools else "TIDL_TOOLS_PATH is not set"
        yield Check("tools", "failed", message, "Export TIDL_TOOLS_PATH as the tidl_tools folder of your SoC.")
        return
    message = f"The tools are in {tools}"
    if release:
        message += ", release " + "_".join(f"{part:02}" for part in release)
    fix = "TIDL puts this path into shell commands without quotes. Move the folder to a plain path."
    yield _check("tools", not re.search(r"""[\s;&|$`'"()<>*?]""", str(tools)), message, fix)
    choices = (_IMPORTERS[runtime],) if runtime else (*_IMPORTERS.values(), ("tidl_model_import.out",))
    lacking_by_importer = [_unreadable(tools, names) for names in choices]
    missing = _unreadable(tools, ("device_config.cfg", _RUNTIME_LIBRARY, *_PROGRAMS))
    if all(lacking_by_importer):
        missing += lacking_by_importer[0]
    message = f"The tools folder lacks {listed(missing)}" if missing else "The tools folder has the files of a compile"
    yield _check("files", not missing, message, _DOWNLOAD)
    if stuck := [name for name in _PROGRAMS if name not in missing and not os.access(tools / name, os.X_OK)]:
        yield Check("programs", "failed", f"TIDL cannot run {listed(stuck)}", "Run chmod +x on these files.")
    yield _loader_path(tools)
    yield _soc(tools)


def _unreadable(folder: Path, names: tuple[str, ...]) -> list[str]:
    return [name for name in names if not os.access(folder / name, os.R_OK)]


def _loader_path(tools: Path) -> Check:
    folders = [Path(folder) for folder in os.environ.get("LD_LIBRARY_PATH", "").split(":") if folder]
    first = next((folder for folder in folders if os.access(folder / _RUNTIME_LIBRARY, os.R_OK)), None)
    fix = "Put the tools folder first in LD_LIBRARY_PATH."
    if first is None:
        return Check("loader path", "failed", f"LD_LIBRARY_PATH has no {_RUNTIME_LIBRARY}", fix)
    is_of_the_tools = (first / _RUNTIME_LIBRARY).resolve() == (tools / _RUNTIME_LIBRARY).resolve()
    return _check("loader path", is_of_the_tools, f"{_RUNTIME_LIBRARY} comes from {first}", fix)


def _soc(tools: Path) -> Check:
    """The tools decide the SoC, not the variable, and the board never checks."""
    config = dict(
        re.findall(
            r"(?m)^\s*(DEVICE_NAME|MSMCSIZE_KB|MATPANELSIZE)\s*=\s*([0-9]{1,9})", _text(tools / "device_config.cfg")
        )
    )
    device, on_chip_kb, width = (config.get(name) for name in ("DEVICE_NAME", "MSMCSIZE_KB", "MATPANELSIZE"))
    fitting = socs.by_device(int(device), matrix_width=int(width or 0)) if device else []
    if fitting and on_chip_kb:
        # The budget of MSMC has moved a little between releases.
        nearest_kb = min((soc.on_chip_kb for soc in fitting), key=lambda usual: abs(usual - int(on_chip_kb)))
        fitting = [soc for soc in fitting if soc.on_chip_kb == nearest_kb]
    built_for = socs.in_words(fitting) or "an SoC that it does not name"
    name = os.environ.get("SOC", "")
    message = f"SOC is {name or 'not set'}, and device_config.cfg is for {built_for}"
    if not name:
        return Check("SOC", "warning", message, "TI's scripts need the variable. Export it, for example SOC=am62a.")
    if not (wanted := socs.by_name(name)):
        return Check("SOC", "failed", message, "Set SOC to an SoC with a C7x: am62a, am67a, am68pa, am68a or am69a.")
    fix = "Point TIDL_TOOLS_PATH at the tools of your SoC. The board does not notice a build for another SoC."
    return _check("SOC", wanted[0] in fitting, message, fix, "failed" if fitting else "warning")


def _onnxruntime(release: Version | None, *, is_needed: bool) -> Check:
    """A child process asks, because a broken wheel can crash the process that imports it."""
    fix = "Install TI's onnxruntime_tidl wheel in a fresh virtual environment, and let no other package replace it."
    try:
        child = subprocess.run([sys.executable, "-Bc", _ASK_ONNXRUNTIME], capture_output=True, timeout=60, check=False)
    except subprocess.TimeoutExpired:
        return Check("onnxruntime", "failed", "Importing onnxruntime did not end within a minute", fix)
    if child.returncode:
        error = child.stderr.decode(errors="replace").strip().rpartition("\n")[2] or f"status {child.returncode}"
        if "No module named 'onnxruntime'" not in error:
            return Check("onnxruntime", "failed", f"onnxruntime cannot be imported: {error}", fix)
        has_another = not is_needed and any(map(_installed, ("tflite_runtime", "tvm", "tidlruntime")))
        return Check("onnxruntime", "warning" if has_another else "failed", "onnxruntime is not installed", fix)
    version, providers = json.loads(child.stdout.splitlines()[-1])
    if "TIDLCompilationProvider" not in providers:
        return Check("onnxruntime", "failed", f"onnxruntime {version} is the stock package, which has no TIDL", fix)
    version = _installed("onnxruntime_tidl") or version
    low, high = _WHEEL_RANGES.get(version, ((0,), (99,)))
    fits = release is None or low <= release <= high
    message = f"onnxruntime {version} is TI's"
    if not fits:
        message += ", but is of another release than the tools"
    return _check("onnxruntime", fits, message, "Install the wheel that came with these tools.")


def _tflite_runtime() -> Check:
    """TI's wheel has the name of the stock package, so the two cannot be told apart."""
    version = _installed("tflite_runtime")
    message = (
        f"tflite_runtime {version} is installed, and must be TI's" if version else "tflite_runtime is not installed"
    )
    return _check("TFLite", version, message, "Install TI's tflite_runtime wheel.")


def _model(model: Model, release: Version | None) -> Iterator[Check]:
    inputs = [tensor for tensor in model.tensors if (tensor.graph, tensor.role) == (0, "input")]
    are_fixed = all(tensor.dims is not None and None not in tensor.dims for tensor in inputs)
    message = listed(f"The input {tensor.name} is {dims(tensor.dims)}" for tensor in inputs)
    yield _check("input sizes", are_fixed, message, "Export the model with fixed input sizes, batch included.")
    if model.format == "onnx":
        newest = max(_MODEL_LIMITS.values())
        reached = [limit for first, limit in _MODEL_LIMITS.items() if first <= (release or (11, 0))]
        limits = reached[-1] if reached else newest
        whose = "these tools take" if release else "releases 10.1 to 11.2.4 take"
        for what, version, limit, most in zip(("opset", "IR version"), model.versions, limits, newest, strict=True):
            message = f"The model has {what} {version}, and {whose} up to {limit}"
            fix = f"Export with a lower {what}."
            yield _check(what, version <= limit, message, fix, "failed" if release or version > most else "warning")
        count = sum(node.op in ("QuantizeLinear", "DequantizeLinear") for node in model.nodes)
        fix = "Set 'advanced_options:prequantized_model': 1, or each of these nodes splits the graph."
        message = f"The model has {counted(count, 'Q or DQ node') if count else 'no Q or DQ node'}"
        yield _check("Q/DQ nodes", not count, message, fix, "warning")


def _traps(file: File) -> Iterator[Check]:
    onnx = import_extra("onnx", "onnx")
    from tidl_logparse.forecasting.traps import find_traps
    from tidl_logparse.simulation.model import Model as Graph

    places = defaultdict(list)
    for place, trap in find_traps(Graph(onnx.load(file.path), file.source)):
        places[trap].append(place)
    for trap, nodes in places.items():
        message = f"{listed(nodes, 3)}: {trap.cause}"
        yield Check(trap.code, "failed" if trap.is_certain else "warning", message, f"{trap.fix}.")
    if not places:
        yield Check("traps", "ok", "The model has none of the known traps")
