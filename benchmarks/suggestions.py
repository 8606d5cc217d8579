"""Compiles each suggestion with the real TIDL, and scores the build on frames that the search never saw."""

import shutil
import time
from itertools import product
from unittest import mock

import numpy as np

import tidl_logparse as tl
from benchmarks import measuring, real_tidl
from benchmarks.networks import DEFAULT_CONFIG, command_line, detector
from tests.support.corpus import CORPUS

DEVICES = {"AM68A": {}, "TDA4VM": {"deviceName": 0}}


def gains(networks, tools, work):
    """The outputs' SQNR in dB. The search gets no task and half of the frames, and TIDL the other half."""
    losses, misses, misses_as_built = [], [], []
    for network, soc in product(networks, DEVICES):
        (given, unseen), folder = np.array_split(network.frames(), 2), work / network.name
        calibration, label = network.frames("calib.bin"), f"{network.name:<13} {soc:<7}"
        built_db = network.build(tools, folder / f"built-{soc}", DEFAULT_CONFIG | DEVICES[soc], unseen)
        try:
            run = network.read(folder / f"built-{soc}", soc)
            as_built = tl.simulate(run, unseen, calibration)
            with mock.patch("tidl_logparse.accuracy.experiment.find_task", return_value=None):
                found = tl.suggest(run, frames=given, calibration=calibration)
        except (ValueError, tl.ReadError) as refusal:
            print(f"{label} built {built_db}, withheld: {refusal}", flush=True)
            continue
        suggested_db = built_db
        if config := real_tidl.parse_config(found.import_config):
            suggested_db = network.build(tools, folder / f"suggested-{soc}", config | DEVICES[soc], unseen)
        print(
            f"{label} built {built_db:5.1f} (simulated {as_built.sqnr_db:5.1f})  suggested {suggested_db:5.1f} "
            f"(predicted {found.sqnr_db:5.1f})  MACs {found.cost.mac_share:.0%}",
            flush=True,
        )
        losses.append(built_db - suggested_db)
        misses.append(abs(found.sqnr_db - suggested_db))
        misses_as_built.append(abs(as_built.sqnr_db - built_db))
    measuring.report("the worst figure as built", max(misses_as_built), most=1.5)
    measuring.report("the largest loss against the build", max(losses), most=0.5)
    measuring.report("the worst prediction", max(misses), most=3)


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
        shutil.rmtree(build := work / network.name / "timed", ignore_errors=True)
        start = time.perf_counter()
        network.build(tools, build, DEFAULT_CONFIG)
        real, search = time.perf_counter() - start, _seconds_of_a_search(network, network.read(build))
        measuring.report(f"{network.name}: {search:.0f} s, over {real:.0f} s for TIDL", search / real, most=15)
    network = detector(work, size=640, frames=8)
    network.build(tools, build := network.folder / "default", {"numFrames": 4})
    run = network.read(build)
    print(f"640×640, {run.overview.macs / 1e9:.1f} GMAC, 8 frames: {_seconds_of_a_search(network, run):.0f} s")


def _seconds_of_a_search(network, run):
    start = time.perf_counter()
    tl.suggest(run, frames=network.frames(), calibration=network.frames("calib.bin"))
    return time.perf_counter() - start


if __name__ == "__main__":
    command_line(__doc__, (gains, mistakes, speed))
