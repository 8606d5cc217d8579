"""Compiles each repair with the real TIDL, and scores the build on frames that the repair never saw."""

import time
from itertools import product

import numpy as np
import onnxruntime

import tidl_logparse as tl
from benchmarks import real_tidl
from benchmarks.networks import command_line
from benchmarks.suggestions import DEVICES


def top_classes(networks, tools, work):
    """For classifiers with own.bin to repair on, and with labels.npy for test.bin."""
    for network in (network for network in networks if (network.folder / "own.bin").exists()):
        frames, calibration = network.frames(), network.frames("calib.bin")
        session, labels = onnxruntime.InferenceSession(network.model), np.load(network.folder / "labels.npy")
        in_float = np.array(
            [session.run(None, {session.get_inputs()[0].name: frame[None]})[0].argmax() for frame in frames]
        )
        for soc, device in DEVICES.items():
            (folder := work / network.name / soc).mkdir(parents=True, exist_ok=True)
            start = time.perf_counter()
            found = tl.repair(tl.forecast(network.model, soc), network.frames("own.bin"), calibration)
            seconds, model = time.perf_counter() - start, network.model
            if found.model:
                found.save(model := folder / "repaired.onnx")
            config = real_tidl.parse_config(found.import_config) | device
            build = real_tidl.compile_model(tools, model, calibration, folder / "build", config)
            classes = real_tidl.infer(tools, build, frames)[1].argmax(axis=1)
            change = 100 * (np.mean(classes == labels) - np.mean(in_float == labels))
            print(
                f"{network.name:<18} {soc:<7} top-1 {change:+.1f}  agreement {np.mean(classes == in_float):.1%} "
                f"(predicted {found.judged}; options alone {(found.without_repair or found).judged})  "
                f"16-bit {found.cost.mac_share:.0%}  layers {found.added_layers:+}  MACs {found.mac_growth:+.0%}  "
                f"time {found.time_growth or 0:+.0%}  {found.sqnr_db:.1f} dB  {seconds:.0f} s",
                flush=True,
            )


def against_options(networks, tools, work):
    """The real SQNR of the repair and of the options alone, on the half of the frames that neither saw."""
    for network, soc in product((it for it in networks if not (it.folder / "own.bin").exists()), DEVICES):
        (given, unseen), calibration = np.array_split(network.frames(), 2), network.frames("calib.bin")
        try:
            found = tl.repair(tl.forecast(network.model, soc), given, calibration)
        except ValueError as refusal:
            print(f"{network.name:<18} {soc:<7} withheld: {refusal}", flush=True)
            continue
        if not found.model:
            print(f"{network.name:<18} {soc:<7} options alone do as well", flush=True)
            continue
        (folder := work / network.name / soc).mkdir(parents=True, exist_ok=True)
        found.save(repaired := folder / "repaired.onnx")
        figures = []
        for model, suggestion in ((repaired, found), (network.model, found.without_repair)):
            config = real_tidl.parse_config(suggestion.import_config) | DEVICES[soc]
            build = real_tidl.compile_model(tools, model, calibration, folder / "build", config)
            real_db = real_tidl.measured_sqnr_db(tools, build, network.model, unseen)
            figures.append(f"{real_db:.1f} (predicted {suggestion.sqnr_db:.1f}, {suggestion.judged})")
        print(f"{network.name:<18} {soc:<7} repaired {figures[0]}  options alone {figures[1]}", flush=True)


if __name__ == "__main__":
    command_line(__doc__, (top_classes, against_options))
