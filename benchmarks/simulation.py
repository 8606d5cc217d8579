"""Holds the simulation against the real TIDL."""

import random
from collections import Counter

import numpy as np

import tidl_logparse as tl
from benchmarks import measuring, real_tidl
from benchmarks.networks import DEFAULT_CONFIG, command_line
from tests.support.corpus import CORPUS, labels
from tidl_logparse.knowledge.layer_types import CONVOLUTION
from tidl_logparse.knowledge.option_names import ASYMMETRIC_STYLE, DEFAULT_STYLE, POWER_OF_TWO_STYLE
from tidl_logparse.network.name_lists import as_typed, flaw_in_name, list_name, safe_list
from tidl_logparse.network.widening import Widener

LIMIT_DB = {"as built": 1.5, "anew": 3}
RANDOM_BUILDS_OF_EACH, SEED = 12, 3
OUTPUT_LIST, WEIGHT_LIST = "outputFeature16bitNamesList", "params16bitNamesList"
UNSET = {"numParamBits": 8, "quantizationStyle": 2, "calibrationOption": 0, OUTPUT_LIST: "", WEIGHT_LIST: ""}
FIRMWARES = ("10_01_00_00", "10_01_04_00", "11_00_00_00", "11_00_08_00")


class Tally:
    """Counts the figures that are right, wrong and withheld."""

    def __init__(self):
        self.counts = {how: Counter() for how in LIMIT_DB}

    def add(self, network, build, start, real_db, calibration="calib.bin"):
        """`start` is the build from which this one is foretold."""
        config = real_tidl.read_config(build)
        options = {name: config.get(name, unset) for name, unset in UNSET.items()}
        usual_iterations = 1 if int(options["calibrationOption"]) in (0, 64) else 50
        options["biasCalibrationIterations"] = config.get("biasCalibrationIterations", usual_iterations)
        options["numFrames"] = config["numFrames"]
        line = f"{network.name + '/' + build.name:<30} real {'fails' if real_db is None else f'{real_db:5.1f}'}"
        for how, folder, changes in (("as built", build, None), ("anew", start, options)):
            try:
                simulated_db = network.simulate(network.read(folder), changes, calibration).sqnr_db
            except (ValueError, tl.ReadError) as refusal:
                verdict, shown = "withheld", str(refusal)[:160]
            else:
                is_right = real_db is not None and abs(simulated_db - real_db) <= LIMIT_DB[how]
                verdict, shown = "right" if is_right else "WRONG", f"{simulated_db:.1f}"
            self.counts[how][verdict] += 1
            line += f"  {how} {verdict}: {shown}"
        print(line, flush=True)

    def report(self):
        for how, counts in self.counts.items():
            what = f"{how}: {counts['right']} within {LIMIT_DB[how]} dB, {counts['withheld']} withheld; wrong"
            measuring.report(what, counts["WRONG"], most=0)


def recorded(networks, _tools, _work):
    """The recorded builds."""
    tally = Tally()
    for network in networks:
        builds = CORPUS / "fixed-point" / network.name
        for result in sorted(builds.glob("*/result.tsv")):
            if (build := result.parent).name != "float":
                calibration = real_tidl.read_config(build)["inData"].removeprefix("../")
                tally.add(network, build, builds / "8bit", float(result.read_text().split("\t")[3]), calibration)
    tally.report()


def _random_start(chance, network):
    """The settings that no what-if can change: the firmware, and whether there are DataConverts."""
    config = {}
    if chance.random() < 0.3:
        config["c7xFirmwareVersion"] = chance.choice(FIRMWARES)
    if chance.random() < 0.25:
        config |= real_tidl.without_data_converts(network.frames("calib.bin"), 8)
    return config


def _random_changes(chance, network):
    style = chance.choice((DEFAULT_STYLE, POWER_OF_TWO_STYLE, ASYMMETRIC_STYLE, ASYMMETRIC_STYLE))
    level = chance.choice((0, 4, 132) if style == ASYMMETRIC_STYLE else (64, 7, 132, 15))
    config = {"quantizationStyle": style, "calibrationOption": level}
    config["biasCalibrationIterations"] = chance.choice((2, 5, 10)) if level & 4 else 1
    kind, widener = chance.choice(("8 bits", "outputs", "both lists", "16 bits")), Widener(network)
    if kind in ("8 bits", "16 bits"):
        return config | {"numParamBits": int(kind.split()[0])}
    layers = [layer for layer in network.layers if layer.computes and not flaw_in_name(network, layer)]
    layers = list(filter(widener.can_widen, layers))
    config[OUTPUT_LIST] = safe_list(widener, chance.sample(layers, chance.randint(1, len(layers) // 8 + 1)))
    if kind == "both lists":
        weighted = chance.sample([layer for layer in layers if layer.type == CONVOLUTION], 1)
        config[WEIGHT_LIST] = as_typed(list_name(network, layer) for layer in weighted)
    return config


def random_builds(networks, tools, work):
    """New builds with seeded random styles, levels, widths, lists, firmwares and DataConverts."""
    tally = Tally()
    for network in networks:
        chance = random.Random(f"{network.name} {SEED}")
        for number in range(RANDOM_BUILDS_OF_EACH):
            config = _random_start(chance, network)
            start = work / network.name / "-".join(["default", *map(str, config.values())])
            network.build(tools, start, DEFAULT_CONFIG | config)
            config |= _random_changes(chance, network.read(start).network)
            if "addDataConvertToNet" in config:
                config |= real_tidl.without_data_converts(network.frames("calib.bin"), config.get("numParamBits", 8))
            build = work / network.name / f"random{SEED}-{number}"
            tally.add(network, build, start, network.build(tools, build, config))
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
            aim = 0.5 if network.name == "vit" else 0.2
            measuring.report(f"{network.name}: median error of {len(misses)} tensors, dB", np.median(misses), most=aim)


def scales(_networks, _tools, _work):
    """A build of release 8.6, by TI's own tools."""
    run = tl.read(CORPUS / "alike-with-onnx", CORPUS / "binaries" / "alike-with-onnx")
    [shape] = (tensor.dims for tensor in run.files.model.record.tensors if tensor.name == "image")
    frame = np.random.default_rng(0).random(shape, np.float32)
    print("The rules reproduce {} of its {} scales.".format(*tl.simulate(run, frame).reproduced_scales))


if __name__ == "__main__":
    command_line(__doc__, (recorded, random_builds, tensors, scales))
