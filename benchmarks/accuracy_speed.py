"""The time of the questions on accuracy, in float passes of onnxruntime over the same frames: `make bench`."""

import tempfile
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

import tidl_logparse as tl
from benchmarks.measuring import peak_bytes, python, report, seconds
from tests.support import onnx_models
from tests.support.photos import write_photos

CALIBRATION_FRAMES = 12


def prepared(folder, model, size, count):
    """A forecast needs no TIDL, and takes the same passes as a build: a calibration, and then the frames."""
    folder.mkdir()
    onnx.save(model, folder / "model.onnx")
    np.save(folder / "calibration.npy", onnx_models.frames((1, 3, size, size), CALIBRATION_FRAMES, seed=0))
    np.save(folder / "frames.npy", onnx_models.frames((1, 3, size, size), count, seed=2))
    return folder


def float_pass(folder):
    session, frames = onnxruntime.InferenceSession(folder / "model.onnx"), np.load(folder / "frames.npy")
    return seconds(lambda: [session.run(None, {"image": frame[None]}) for frame in frames], rounds=3)[0]


def forecast(folder):
    return tl.forecast([folder / "model.onnx", *folder.glob("config.yaml")], "AM68A")


def simulate(folder, frames):
    return tl.simulate(forecast(folder), folder / frames, folder / "calibration.npy")


def questions(title, folder, frames):
    floor, given = float_pass(folder), {"frames": folder / frames, "calibration": folder / "calibration.npy"}
    print(f"{title}: a float pass takes {floor:.2f} s")
    files = (folder / "model.onnx", *folder.glob("config.yaml"), "--soc", "AM68A")
    command = (
        "-m",
        "tidl_logparse",
        "precision",
        *files,
        "--frames",
        given["frames"],
        "--calibration",
        given["calibration"],
    )
    for what, work, most in (
        ("the figure", lambda: simulate(folder, frames), 8),
        ("with its causes", lambda: simulate(folder, frames).culprits, 25),
        ("the same as a command", lambda: python(*command), 25),
        ("the search", lambda: tl.suggest(forecast(folder), **given), 150),
    ):
        report(f"  {what}, in float passes", seconds(work, rounds=1)[0] / floor, most=most)


def peak_gigabytes(folder, frames):
    work = f"simulate(Path({str(folder)!r}), {frames!r}).culprits"
    return peak_bytes("from benchmarks.accuracy_speed import *", work) / 1e9


def main(work):
    classifier = prepared(work / "classifier", onnx_models.mobilenet(224), 224, 200)
    write_photos(classifier, 200, 224)
    questions("a MobileNet of 224×224, on 200 photos", classifier, "photos")
    [taken] = seconds(lambda: tl.repair(forecast(classifier), classifier / "photos", task=lambda *_: 0.5), rounds=1)
    report("  the repair, in minutes", taken / 60, most=10)
    frames = np.load(classifier / "frames.npy")
    np.save(classifier / "few.npy", frames[:50])
    few, many = (peak_gigabytes(classifier, name) for name in ("few.npy", "frames.npy"))
    report(
        "  peak memory for 200 frames over 50, less the mapped file", (many - frames[50:].nbytes / 1e9) / few, most=1.2
    )

    detector = prepared(work / "detector", onnx_models.yolo(640, 24), 640, 32)
    questions("a detector of 640×640, on 32 frames", detector, "frames.npy")
    report("  peak memory in GB", peak_gigabytes(detector, "frames.npy"), most=2)

    large, small = (prepared(work / str(layers), onnx_models.deep(layers), 32, 16) for layers in (1000, 100))
    times = seconds(*(lambda it=it: simulate(it, "frames.npy").culprits for it in (large, small)), rounds=1)
    report(f"the figure and its causes for 1,000 layers ({times[0]:.0f} s), over 100", times[0] / times[1], most=15)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
