"""Compiles and runs a model with a folder of TIDL's own programs."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import onnxruntime

from tidl_logparse.accuracy.tensor_errors import sqnr_db

IMPORTER, RUNNER = "tidl_model_import.out", "PC_dsp_test_dl_algo.out"
FAILURES = (subprocess.CalledProcessError, FileNotFoundError)
"""The runner can end well without writing its outputs."""


def _as_text(settings):
    """A list stands in quotes, and an empty one is left out."""
    quoted = {key: f'"{value}"' if "16bit" in key else value for key, value in settings.items() if value != ""}
    return "".join(f"{key} = {value}\n" for key, value in quoted.items())


def _run(tools, program, argument, folder, log):
    with (folder / log).open("w") as output:
        command = ["stdbuf", "-oL", Path(tools).resolve() / program, argument]
        subprocess.run(
            command, cwd=folder, stdout=output, stderr=output, stdin=subprocess.DEVNULL, check=True, timeout=3600
        )


def parse_config(text):
    return {key: value.strip('"') for key, value in (line.split(" = ", 1) for line in text.splitlines())}


def read_config(build):
    return parse_config((build / "import.txt").read_text())


def compile_model(tools, model, calibration, folder, config):
    """`config` holds further settings of the import config."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    calibration.tofile(folder / "calib_raw_data.bin")
    # Relative paths, since TIDL copies them into its log and its files.
    tools_from_here = os.path.relpath(Path(tools).resolve(), folder.resolve())
    outputs = onnxruntime.InferenceSession(model).get_outputs()
    count, channels, height, width = calibration.shape
    settings = {
        "modelType": 2, "inputNetFile": os.path.relpath(model, folder), "outputNetFile": "./tidl_net.bin",
        "outputParamsFile": "./tidl_io_", "numParamBits": 8, "inWidth": width, "inHeight": height,
        "inNumChannels": channels, "inFileFormat": 1, "inData": "./calib_raw_data.bin", "numFrames": count,
        "inElementType": 6, "rawDataInElementType": 6, "outElementType": 6,
        "addDataConvertToNet": 3, "debugTraceLevel": 1, "tidlStatsTool": f"{tools_from_here}/{RUNNER}",
        "graphVizTool": f"{tools_from_here}/tidl_graphVisualiser.out",
        "perfSimConfig": f"{tools_from_here}/device_config.cfg",
    }  # fmt: skip
    settings |= config
    settings["outElementType"] = " ".join(str(settings["outElementType"]) for _ in outputs)
    (folder / "import.txt").write_text(_as_text(settings))
    _run(tools, IMPORTER, "import.txt", folder, "import.log")
    return folder


def without_data_converts(calibration, bits):
    """The settings that the runtime derives for add_data_convert_ops 0. The last frame alone sets the input's scale."""
    scale = 2.0 ** (bits - 1 - np.ceil(np.log2(np.abs(calibration[-1]).max())))
    signed = 1 if bits == 8 else 3
    return {"addDataConvertToNet": 0, "inElementType": signed, "outElementType": signed, "inQuantFactor": float(scale)}


def infer(tools, folder, frames):
    """The outputs' names, and for each frame all their values in a row."""
    frames.tofile(folder / "frames_float.bin")
    settings = {
        "inFileFormat": 1, "numFrames": len(frames), "netBinFile": "./tidl_net.bin", "ioConfigFile": "./tidl_io_1.bin",
        "inData": "./frames_float.bin", "outData": "./outputs_float.bin", "flowCtrl": 33, "debugTraceLevel": 1,
        "writeOutput": 2,
    }  # fmt: skip
    (folder / ".infer.txt").write_text(_as_text(settings))
    _run(tools, RUNNER, "s:.infer.txt", folder, ".infer.log")
    names = dict.fromkeys(re.findall(r"Ouput : dataId=\d+, name=([^,]+),", (folder / ".infer.log").read_text()))
    return list(names), np.fromfile(folder / "outputs_float.bin", np.float32).reshape(len(frames), -1)


def measured_sqnr_db(tools, folder, model, frames):
    names, got = infer(tools, folder, frames)
    session = onnxruntime.InferenceSession(model)
    [source] = session.get_inputs()
    results = (session.run(names, {source.name: frame[None]}) for frame in frames)
    wanted = np.array([np.concatenate([output.ravel() for output in outputs]) for outputs in results], np.float64)
    return sqnr_db((wanted**2).sum(), ((wanted - got) ** 2).sum())
