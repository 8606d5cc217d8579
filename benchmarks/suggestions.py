"""Compiles each suggestion with the real TIDL, and scores the build on frames that the search never saw."""

from itertools import product
from unittest import mock

import numpy as np

import tidl_logparse as tl
from benchmarks import measuring, real_tidl
from benchmarks.networks import DEFAULT_CONFIG, command_line
from tests.support.corpus import CORPUS

DEVICES = {"AM68A": {}, "TDA4VM": {"deviceName": 0}}


def gains(networks, tools, work):
    """The outputs' SQNR in dB. The search gets no task and half of the frames, and TIDL the other half."""
    losses, misses, misses_as_built = [], [], []
    for network, soc in product((it for it in networks if not (it.folder / "own.bin").exists()), DEVICES):
        (given, unseen), folder = np.array_split(network.frames(), 2), work / network.name
        calibration, label = network.frames("calib.bin"), f"{network.name:<13} {soc:<7}"
        built_db = network.build(tools, start := folder / f"built-{soc}", DEFAULT_CONFIG | DEVICES[soc], unseen)
        if built_db == 0:
            # All zeros, which the fold of a BatchNorm can cause. We name that cure, so a user would start from it.
            config = DEFAULT_CONFIG | DEVICES[soc] | {"foldPreBnConv2D": 0}
            built_db = network.build(tools, start := folder / f"unfolded-{soc}", config, unseen)
        try:
            run = network.read(start, soc)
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


if __name__ == "__main__":
    command_line(__doc__, (gains, mistakes))
