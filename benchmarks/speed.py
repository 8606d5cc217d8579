"""Speed and memory, as ratios within one run: `make bench`."""

import runpy
import shutil
import tarfile
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

import tidl_logparse as tl
from benchmarks import baseline
from benchmarks.measuring import peak_bytes, python, report, seconds
from tests.support.artifacts import write_artifacts
from tests.support.binaries import net_bin
from tests.support.console import import_log, layer_table
from tests.support.corpus import ABSENT, CORPUS
from tests.support.network import Network, residual_chain
from tests.support.samples import SAMPLES
from tidl_grammars.console.layer_table import parse_row
from tidl_logparse.inputs.parsed_file import _log_parser

_WARM_UP = f"from benchmarks.speed import *; read({str(SAMPLES / 'import.log')!r})"


def read(path):
    for cached in (_log_parser().parse_short_line, parse_row):  # an earlier round must not help
        cached.cache_clear()
    run = tl.read(path)
    return run.layers, run.passes, run.memrecs, run.buffer_segments, run.io_tensors, run.findings, run.verdict


def long_logs(folder, name, write):
    long, short = folder / "long.log", folder / "short.log"
    for iterations, frames in ((50, 50), (500, 1)):
        long.write_text(write(iterations, frames), encoding="utf-8")
        short.write_text(write(iterations // 10, frames), encoding="utf-8")
        size = long.stat().st_size
        print(f"{name}: {iterations} iterations × {frames} frames, {size / 1e6:.0f} MB")
        theirs, ours, tenth = seconds(partial(baseline.read, long), partial(read, long), partial(read, short))
        report("  speed, over the baseline script's", theirs / ours, least=3)
        report("  peak memory, over the file's size", peak_bytes(_WARM_UP, f"read({str(long)!r})") / size, most=3)
        report("  time, over that for a tenth of the iterations", ours / tenth, most=12)


def start_up(path, most):
    ours, pandas = seconds(
        partial(python, "-m", "tidl_logparse", "summary", path), partial(python, "-c", "import pandas")
    )
    report(f"summary {path.parent.name}/{path.name}, over `import pandas`", ours / pandas, most=most)


def structure(folder):
    def analyse(path):
        run = tl.read(path, bits=8)
        structure = tl.structure(run)
        questions = (
            structure.stored_layers,
            structure.broken_links,
            structure.unconnected,
            structure.temporary_tensors,
            structure.largest_tensor,
        )
        return (
            run.findings,
            structure.downstream_of("stem"),
            structure.upstream_of("add0"),
            [ask() for ask in questions],
        )

    for layers in (10_000, 1_000):
        (folder / f"{layers}.txt").write_text(layer_table(residual_chain(layers)))
    large, small = seconds(partial(analyse, folder / "10000.txt"), partial(analyse, folder / "1000.txt"), rounds=3)
    report("lifetimes and structure of 10,000 layers, over 1,000", large / small, most=15)


def traces(folder):
    net = Network()
    x = net.input("in", 1, 512, 512)
    values = np.random.default_rng(0).random(16 * 512 * 512, dtype=np.float32)
    for data_id in range(1, 9):
        x = net.conv(f"conv{data_id}", x, 16)
        for side, dump in (("float", values), ("fixed", values.round(2))):
            (folder / side).mkdir(exist_ok=True)
            dump.tofile(folder / side / f"t{data_id:04}_00001_00016_00512x00512_float.bin")
    (log := folder / "net.txt").write_text(layer_table(net))
    peak = peak_bytes(_WARM_UP, f"tl.compare_traces(*{[str(log), str(folder / 'float'), str(folder / 'fixed')]})")
    report("peak memory of comparing traces, over the largest tensor", peak / values.nbytes, most=4)


def binaries(folder):
    paths = [folder / f"{size}_tidl_net.bin" for size in (4, 200)]
    for path, megabytes in zip(paths, (4, 200), strict=True):
        path.write_bytes(net_bin(residual_chain(120), release="10.1", weights=megabytes * 10**6 - 10**6))
    ours, pandas, empty = seconds(
        lambda: tl.read(paths[0]).layers, partial(python, "-c", "import pandas"), partial(python, "-c", "")
    )
    report("reading a 4 MB net.bin, over `import pandas`", ours / (pandas - empty), most=0.1)
    small, large = (peak_bytes(_WARM_UP, f"read({str(path)!r})") for path in paths)
    report("peak memory for a 200 MB net.bin, in MB above that for 4 MB", (large - small) / 1e6, most=20)


def largest_report(folder):
    def command(layers):
        build = write_artifacts(folder / f"{layers}-layers", residual_chain(layers))
        return partial(python, "-m", "tidl_logparse", "report", build, "-o", folder / f"{layers}.html")

    largest, with_graph, pandas = seconds(command(1536), command(990), partial(python, "-c", "import pandas"), rounds=3)
    report("report of 990 layers with its graph, over `import pandas`", with_graph / pandas, most=30)
    report("report of 1,536 layers, over `import pandas`", largest / pandas, most=15)
    report("  size in MB", (folder / "1536.html").stat().st_size / 1e6, most=5)


def scan(folder):
    with tarfile.open(CORPUS / "operator-logs.tar.xz") as archive:
        archive.extractall(logs := folder / "logs", filter="data")
    for operator in sorted(logs.iterdir())[::4]:
        shutil.copytree(operator, folder / "quarter" / operator.name)
    paths = list(logs.rglob("*.log"))
    command = partial(python, "-m", "tidl_logparse", "scan", logs, "-o", folder / "out", "--jobs")
    theirs, one, two = seconds(
        lambda: [len(baseline.read(path)) for path in paths], partial(command, 1), partial(command, 2), rounds=2
    )
    print(f"scan of {len(paths):,} logs")
    report("  time with one job, over the baseline script's", one / theirs, most=20)
    report("  speed with two jobs, over one", one / two, least=1.5)
    work = "from tidl_logparse.scan.execution import scan; scan([Path({!r})], Path({!r}), 'utf-8', 1, None, int)"
    peaks = [
        peak_bytes("from pathlib import Path", work.format(str(root), str(folder / "out")))
        for root in (logs, folder / "quarter")
    ]
    report("  peak memory, over that for a quarter of the operators", peaks[0] / peaks[1], most=1.2)


def main(folder):
    long_logs(folder, "synthetic log", partial(import_log, residual_chain(88)))
    start_up(SAMPLES / "import.log", most=2)
    structure(folder)
    traces(folder)
    binaries(folder)
    largest_report(folder)
    if not CORPUS.is_dir():
        print(f"No more: {ABSENT}.")
        return
    long_logs(folder, "real log, stretched", runpy.run_path(CORPUS.parent / "bench" / "long_log.py")["stretch"])
    start_up(CORPUS / "yolov7-am68a-11.0" / "import.log", most=2)
    start_up(CORPUS / "yolox-am62a-10.0-16bit", most=3)
    scan(folder)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
