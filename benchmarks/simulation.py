"""Holds the simulation against the real TIDL: its figures, its speed and its memory."""

import random

import numpy as np

import tidl_logparse as tl
from benchmarks import measuring, real_tidl
from benchmarks.networks import DEFAULT_CONFIG, command_line, detector
from tests.support.corpus import CORPUS, labels
from tidl_logparse.knowledge.option_names import ASYMMETRIC_STYLE, DEFAULT_STYLE, POWER_OF_TWO_STYLE
from tidl_logparse.network import name_lists as lists
from tidl_logparse.network.harms import harms
from tidl_logparse.network.widening import Widener

RUINED_DB = 5
NEW_BUILDS_OF_EACH = 6
OUTPUT_LIST, WEIGHT_LIST = "outputFeature16bitNamesList", "params16bitNamesList"
UNSET = {
    "numParamBits": 8, "quantizationStyle": 2, "calibrationOption": 0, "biasCalibrationIterations": 1, "numFrames": 12,
    OUTPUT_LIST: "", WEIGHT_LIST: "",
}  # fmt: skip


class Tally:
    def __init__(self):
        self.misses = {"as built": [], "anew": []}

    def add(self, network, build, default_run, real_db):
        config = real_tidl.read_config(build)
        calibration = config["inData"].removeprefix("../") if config["inData"].startswith("../") else "calib.bin"
        options = {name: config.get(name, unset) for name, unset in UNSET.items()}
        line = f"{network.name + '/' + build.name:<34} real {real_db:6.2f}"
        for how, asked in (("as built", (network.read(build), None)), ("anew", (default_run, options))):
            try:
                simulated_db = network.simulate(*asked, calibration).sqnr_db
            except ValueError as refusal:
                line += f"  {how} refused: {str(refusal)[:40]}"
                simulated_db = 0
            else:
                line += f"  {how} {simulated_db:6.2f}"
            self.misses[how].append(0 if max(real_db, simulated_db) < RUINED_DB else abs(simulated_db - real_db))
        print(line, flush=True)

    def report(self):
        for (how, misses), limit in zip(self.misses.items(), (1, 2), strict=True):
            spread = f"median {np.median(misses):.2f}, worst {max(misses):.1f}"
            what = f"{how}: share of {len(misses)} within {limit} dB; {spread}"
            measuring.report(what, np.mean(np.array(misses) <= limit), least=0.9)


def recorded(networks, _tools, _work):
    """The recorded builds."""
    tally = Tally()
    for network in networks:
        builds = CORPUS / "fixed-point" / network.name
        for result in sorted(builds.glob("*/result.tsv")):
            if (build := result.parent).name != "float":
                tally.add(network, build, network.read(builds / "8bit"), float(result.read_text().split("\t")[3]))
    tally.report()


def _random_config(chance, network, number):
    """The styles take turns, and so do 8 bits, two kinds of lists, and 16 bits."""
    style = (DEFAULT_STYLE, ASYMMETRIC_STYLE, POWER_OF_TWO_STYLE)[number % 3]
    level = chance.choice((0, 4, 132) if style == ASYMMETRIC_STYLE else (64, 7, 132))
    config = {"quantizationStyle": style, "calibrationOption": level}
    config["biasCalibrationIterations"] = chance.choice((2, 5, 10)) if level & 4 else 1
    kind, rules = chance.choice(("8 bits", "outputs", "both lists", "16 bits")), Widener(network)
    if kind in ("8 bits", "16 bits"):
        return config | {"numParamBits": int(kind.split()[0])}
    layers = [layer for layer in network.layers if layer.computes and not lists.flaw_in_name(network, layer)]
    layers = list(filter(rules.can_widen, layers))
    plan = rules.safe(chance.sample(layers, chance.randint(1, len(layers) // 5 + 1)), [])
    if harms(network, plan, is_asymmetric=style == ASYMMETRIC_STYLE):
        return _random_config(chance, network, number)
    config[OUTPUT_LIST] = f'"{lists.as_typed(lists.safe_names(network, plan))}"'
    if kind == "both lists":
        weighted = chance.sample([layer for layer in layers if layer.type == "TIDL_ConvolutionLayer"], 1)
        config[WEIGHT_LIST] = f'"{lists.as_typed(lists.list_name(network, layer) for layer in weighted)}"'
    return config


def new(networks, tools, work):
    """New builds, with seeded random options and lists."""
    tally = Tally()
    for network in networks:
        default_run = network.compile(tools, work / network.name / "default", DEFAULT_CONFIG)
        chance = random.Random(network.name)
        for number in range(NEW_BUILDS_OF_EACH):
            build = work / network.name / f"random{number}"
            try:
                network.compile(tools, build, _random_config(chance, default_run.network, number))
                real_db = real_tidl.measured_sqnr_db(tools, build, network.model, network.frames())
            except real_tidl.FAILURES:
                real_db = 0
            tally.add(network, build, default_run, real_db)
    tally.report()


def tensors(networks, _tools, _work):
    """Each tensor's SQNR, against that of the real dumps of one frame."""
    for network in networks:
        misses = []
        for truth in (CORPUS / "tidl-runs" / network.name).glob("TRUTH*.tsv"):
            build = truth.with_name(truth.stem.partition("-")[2] or "8bit")
            [frame] = (np.fromfile(dump, np.float32) for dump in build.glob("traces/*_0000_*_float.bin"))
            frame = frame.reshape(network.frames()[:1].shape)
            calibration = network.frames("calib.bin")[: int(real_tidl.read_config(build)["numFrames"])]
            errors = tl.simulate(network.read(build), frame, calibration).errors
            simulated = errors.dropna(subset="sqnr_db").set_index("name")["sqnr_db"]
            real = {row["name"]: float(row["sqnr_db"]) for row in labels(truth) if row["sqnr_db"][0].isdigit()}
            misses += [abs(db - real[name]) for name, db in simulated.items() if name in real]
        if misses:
            # A transformer has layers that are only computed in float.
            aim = 0.5 if network.name == "vit" else 0.2
            measuring.report(f"{network.name}: median error of {len(misses)} tensors, dB", np.median(misses), most=aim)


def scales(_networks, _tools, _work):
    """A build of release 8.6, by TI's own tools."""
    run = tl.read(CORPUS / "alike-with-onnx", CORPUS / "binaries" / "alike-with-onnx")
    [shape] = (tensor.dims for tensor in run.files.model.record.tensors if tensor.name == "image")
    frame = np.random.default_rng(0).random(shape, np.float32)
    print("The rules reproduce {} of its {} scales.".format(*tl.simulate(run, frame).reproduced_scales))


def speed(networks, tools, work):
    """A what-if, against a real compile and inference."""
    for network in (network for network in networks if network.name == "mobilenetv2"):
        default, build = work / "default", work / "what-if"
        network.compile(tools, default, DEFAULT_CONFIG)
        for config in (
            DEFAULT_CONFIG,
            DEFAULT_CONFIG | {"quantizationStyle": ASYMMETRIC_STYLE, "calibrationOption": 4},
        ):
            real, simulated = measuring.seconds(
                lambda: (network.compile(tools, build, config), real_tidl.infer(tools, build, network.frames())),  # noqa: B023
                lambda: network.simulate(network.read(default), config),  # noqa: B023
                rounds=2,
            )
            measuring.report(
                f"{network.name}: {real:.0f} s for TIDL, over {simulated:.1f} s", real / simulated, least=3
            )


def memory(_networks, tools, work):
    """The peak memory for a detector of 640 × 640 pixels."""
    peaks = {}
    for frames in (8, 32):
        network = detector(work, size=640, width=32, frames=frames)
        build = network.folder / "default"
        if not peaks:
            network.compile(tools, build, {"numFrames": 1, "calibrationOption": 7, "biasCalibrationIterations": 1})
        paths = [str(path) for path in (build, network.model, network.folder / "test.bin")]
        work_done = "it = tl.simulate(tl.read({!r}, {!r}), {!r}); it.errors; it.culprits".format(*paths)
        peaks[frames] = measuring.peak_bytes("import tidl_logparse as tl", work_done)
        measuring.report(f"GB with {frames} frames", peaks[frames] / 1e9, most=2)
        peaks[frames] -= network.frames().nbytes
    measuring.report("32 frames against 8, less the frames themselves", peaks[32] / peaks[8], most=1.2)


if __name__ == "__main__":
    command_line(__doc__, (recorded, new, tensors, scales, speed, memory))
