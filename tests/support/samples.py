"""Writes sample_logs: `python -m tests.support.samples`."""

from pathlib import Path

import tidl_logparse as tl
from tests.support.artifacts import NET, artifact_files, binary_files, write_artifacts, write_files
from tests.support.console import cycle_table, import_log, runtime_log
from tests.support.network import detector
from tests.support.simulation import Simulation

SAMPLES = Path(__file__).parents[2] / "sample_logs"

_SEED = 1


def logs():
    failed = runtime_log(96).partition("-------- Running")[0]
    failed += "[TIDL Import]  ERROR: Failed to run calibration pass, system command returned error: 35584\n"
    return {
        "import.log": import_log(detector()),
        "run_a.log": import_log(detector(size=416)),
        "run_b.log": import_log(detector(size=416, classes=20, extra_block=True)),
        "failed.log": failed,
    }


def slow_detector():
    net = detector(size=416)
    for layer in net.layers[1:]:
        layer.element_type, layer.weight_bits = layer.element_type.replace("8", "16"), 16
    return binary_files(net, bits=16)


def write_samples(folder):
    write_files(folder, logs())
    write_files(folder / "slow", slow_detector())
    simulation = Simulation(_SEED)
    build = simulation.build()
    run = tl.read(write_artifacts(folder / "8bit", build))
    dumps = simulation.write_dumps(folder / "traces/float"), simulation.write_dumps(folder / "traces/8bit", build)
    write_files(
        folder,
        {"traces/float/subgraph_0_tidl_net.bin.layer_info.txt": artifact_files(build)[f"{NET}.bin.layer_info.txt"]},
    )
    names = tl.suggest(run, tl.compare_traces(run, *dumps), budget=0.3).outputs
    mixed = simulation.build(set(tl.widen(run, names)["data_id"]))
    simulation.write_dumps(folder / "traces/mixed", mixed)
    write_files(folder / "8bit", binary_files(build))
    write_files(folder / "mixed", binary_files(mixed))
    write_artifacts(folder / "mixed", mixed, outputs=", ".join(names) + ",")
    cycles = {
        row.layer: int(row.est_cycles * 1.1) + 150 * (row.layer % 4)
        for row in run.perfsim.itertuples()
        if row.est_cycles
    }
    write_files(folder, {"board.log": logs()["import.log"].partition("\n")[0] + "\n" + cycle_table(cycles)})


if __name__ == "__main__":
    write_samples(SAMPLES)
