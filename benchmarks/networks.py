"""The networks on which the simulation is held against the real TIDL."""

import argparse
import json
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx

import tidl_logparse as tl
from benchmarks import real_tidl
from tests.support import onnx_models

DEFAULT_CONFIG = {"calibrationOption": 7, "biasCalibrationIterations": 5}
"""accuracy_level 1, with fewer iterations than the runtime's 50."""


class Network(NamedTuple):
    """A folder with model.onnx, and with calib.bin and test.bin as raw float32 frames."""

    folder: Path

    @property
    def name(self):
        return self.folder.name

    @property
    def model(self):
        return self.folder / "model.onnx"

    def frames(self, name="test.bin"):
        _, *sizes = (size.dim_value for size in onnx.load(self.model).graph.input[0].type.tensor_type.shape.dim)
        return np.fromfile(self.folder / name, np.float32).reshape(-1, *sizes)

    def build(self, tools, folder, config, frames=None):
        """The real SQNR of this build, or None if TIDL fails. A folder that holds the same build is not made again."""
        result = folder / ".real.json"
        if not (result.exists() and json.loads(result.read_text())["config"] == config):
            try:
                real_tidl.compile_model(tools, self.model, self.frames("calib.bin"), folder, config)
                real_db = real_tidl.measured_sqnr_db(
                    tools, folder, self.model, self.frames() if frames is None else frames
                )
            except real_tidl.FAILURES:
                real_db = None
            result.write_text(json.dumps({"config": config, "sqnr_db": real_db}))
        return json.loads(result.read_text())["sqnr_db"]

    def read(self, build, soc=None):
        return tl.read(build, self.model, soc=soc)

    def simulate(self, run, options=None, calibration="calib.bin"):
        return tl.simulate(run, self.folder / "test.bin", self.folder / calibration, options)


def detector(work):
    folder, shape = work / "yolo96", (1, 3, 96, 96)
    folder.mkdir(exist_ok=True)
    onnx.save(onnx_models.yolo(), folder / "model.onnx")
    onnx_models.frames(shape, 12, seed=0).tofile(folder / "calib.bin")
    onnx_models.frames(shape, 32, seed=1).tofile(folder / "test.bin")
    return Network(folder)


def command_line(description, parts):
    """Runs the chosen parts. Each is called with the networks, TIDL's programs and a folder for builds."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("networks", type=Path, help="a folder for each network, with model.onnx, calib.bin, test.bin")
    parser.add_argument("tools", type=Path, help=f"the folder of {real_tidl.IMPORTER} and {real_tidl.RUNNER}")
    parser.add_argument("--parts", nargs="+", choices=[part.__name__ for part in parts])
    parser.add_argument("--only", nargs="+", metavar="NETWORK")
    parser.add_argument("--keep", type=Path, help="a folder in which to keep the builds")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        work = given.keep or Path(temporary)
        work.mkdir(exist_ok=True)
        networks = [*(Network(model.parent) for model in sorted(given.networks.glob("*/model.onnx"))), detector(work)]
        networks = [network for network in networks if not given.only or network.name in given.only]
        for part in parts:
            if not given.parts or part.__name__ in given.parts:
                print(f"\n{part.__doc__}", flush=True)
                part(networks, given.tools, work)
