"""Compiles each suggestion with the real TIDL, and scores the build on frames that the search never saw."""

import time

import numpy as np

import tidl_logparse as tl
from benchmarks import measuring, real_tidl
from benchmarks.networks import DEFAULT_CONFIG, command_line, detector
from tests.support.corpus import CORPUS
from tidl_logparse.knowledge.option_names import ASYMMETRIC_STYLE, DEFAULT_STYLE, POWER_OF_TWO_STYLE

PLAIN = [
    {"quantizationStyle": style, "calibrationOption": level, "biasCalibrationIterations": 5 if level & 4 else 1}
    for style, levels in ((DEFAULT_STYLE, (0, 7, 132)), (POWER_OF_TWO_STYLE, (7,)), (ASYMMETRIC_STYLE, (0, 4, 132)))
    for level in levels
]


def gains(networks, tools, work):
    """The outputs' SQNR in dB. The search gets the first half of the frames, and TIDL the second half."""
    over_plain, misses = [], []
    for network in networks:
        given, unseen = np.array_split(network.frames(), 2)

        def real_db(name, config, network=network, unseen=unseen):
            build = work / network.name / name
            network.compile(tools, build, config)
            return real_tidl.measured_sqnr_db(tools, build, network.model, unseen)

        built_db = real_db("default", DEFAULT_CONFIG)
        plain_db = max(built_db, *(real_db("plain", config) for config in PLAIN if config != PLAIN[1]))
        run = network.read(work / network.name / "default")
        found = tl.suggest(run, frames=given, calibration=network.frames("calib.bin"))
        config = real_tidl.parse_config(found.import_config)
        suggested_db = real_db("suggested", config) if config else built_db
        same_frames_db = tl.simulate(run, unseen, network.frames("calib.bin"), found.options or None).sqnr_db
        print(
            f"{network.name:<13} built {built_db:5.1f}  best plain {plain_db:5.1f}  suggested {suggested_db:5.1f}  "
            f"predicted {found.sqnr_db:5.1f}, on TIDL's frames {same_frames_db:5.1f}  MACs {found.cost.mac_share:.0%}",
            flush=True,
        )
        over_plain.append(suggested_db - plain_db)
        misses.append(abs(found.sqnr_db - suggested_db))
    measuring.report("the largest loss against the best plain option", -min(over_plain), most=0.5)
    measuring.report("the mean gain over the best plain option", np.mean(over_plain), least=2)
    measuring.report("the worst prediction", max(misses), most=2)


def mistakes(networks, _tools, _work):
    """The first cause that is named for the recorded builds with a wrong calibration."""
    for network in networks:
        for build in sorted((CORPUS / "fixed-point" / network.name).glob("*-*")):
            calibration = real_tidl.read_config(build)["inData"].removeprefix("../")
            if calibration != "calib.bin":
                result = network.simulate(network.read(build), calibration=calibration)
                print(f"{network.name}/{build.name:<12} {result.sqnr_db:5.1f} dB  {result.culprits['cause'][0]}")


def speed(networks, tools, work):
    """The time of a whole search."""
    for network in (network for network in networks if network.name == "mobilenetv2"):
        build, start = work / network.name / "default", time.perf_counter()
        run = network.compile(tools, build, DEFAULT_CONFIG)
        real_tidl.infer(tools, build, network.frames())
        real, search = time.perf_counter() - start, _seconds_of_a_search(network, run)
        measuring.report(f"{network.name}: {search:.0f} s, over {real:.0f} s for TIDL", search / real, most=15)
    network = detector(work, size=640, frames=8)
    run = network.compile(tools, network.folder / "default", {"numFrames": 4})
    print(f"640×640, {run.overview.macs / 1e9:.1f} GMAC, 8 frames: {_seconds_of_a_search(network, run):.0f} s")


def _seconds_of_a_search(network, run):
    start = time.perf_counter()
    tl.suggest(run, frames=network.frames(), calibration=network.frames("calib.bin"))
    return time.perf_counter() - start


if __name__ == "__main__":
    command_line(__doc__, (gains, mistakes, speed))
