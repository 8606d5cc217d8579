import re
import shutil
from itertools import combinations, pairwise

import pytest
from matplotlib import pyplot
from matplotlib.colors import to_hex

import tidl_logparse as tl
from tests.support.artifacts import write_artifacts
from tests.support.binaries import net_bin
from tests.support.console import layer_table
from tests.support.network import Network, detector, residual_chain
from tests.support.reading import read_text
from tests.support.samples import SAMPLES


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


def texts(ax):
    return " ".join(" ".join(text.get_text() for text in ax.texts).split())


def heights(bars):
    return [bar.get_height() for bar in bars]


@pytest.mark.parametrize(
    "arguments",
    [
        "macs run_b.log --baseline run_a.log",
        "memory import.log --baseline mixed",
        "memrecs import.log",
        "memrecs run_b.log --baseline run_a.log",
        "time 8bit board.log --baseline mixed",
        "time board.log",
        "placement mixed --baseline 8bit",
        "roofline mixed --baseline 8bit",
        "lifetimes import.log",
        "precision mixed --baseline 8bit",
        "precision import.log",
        "error 8bit --traces traces/float traces/8bit",
    ],
)
def test_each_kind_is_drawn(cli, tmp_path, arguments):
    assert cli("plot", *arguments.split(), "-o", tmp_path / "a.png").code == 0
    # Axes and text are grey, so colour is data.
    assert (pyplot.imread(tmp_path / "a.png")[..., :3].std(axis=2) > 0.1).mean() > 0.001


@pytest.mark.parametrize(("suffix", "start"), [("svg", b"<?xml"), ("pdf", b"%PDF")])
def test_vector_formats(cli, tmp_path, suffix, start):
    cli("plot", "macs", "import.log", "-o", tmp_path / f"a.{suffix}")
    assert (tmp_path / f"a.{suffix}").read_bytes().startswith(start)


def test_bars_hold_the_tables_figures(sample):
    run, ax = sample("import.log"), pyplot.figure().add_subplot()
    assert tl.plot.macs(run, ax) is ax
    assert heights(ax.containers[0]) == pytest.approx(list(run.layers["macs"] / 1e6))
    assert "/head/conv/Relu (layer 39): 28.9 %" in texts(ax)
    passes = [sum(bar.get_width() for bar in bars) * 2**20 for bars in tl.plot.memrecs(run).containers]
    assert passes == pytest.approx([run.overview.float_memory_bytes, run.overview.fixed_memory_bytes])


def by_label(ax):
    return {bars.get_label().strip(): heights(bars) for bars in ax.containers}


def test_time_draws_the_measurement_beside_the_estimate(sample):
    run = sample("8bit", "board.log")
    assert by_label(tl.plot.time(run)) == {
        "measured at 850 MHz": pytest.approx(list(run.layers["device_cycles"].dropna() / 850)),
        "TI's estimate": pytest.approx(list(run.layers["est_time_us"])),
    }


def test_placement_draws_each_output_in_its_memory_space(sample):
    sizes = sample("mixed").layers.groupby("memory_space")["out_bytes"]
    expected = {space: pytest.approx(list(group / 2**20)) for space, group in sizes}
    assert by_label(tl.plot.placement(sample("mixed"))) == expected


@pytest.mark.parametrize(("on_chip_kb", "is_drawn"), [(100, True), (968, False)])
def test_a_budget_far_above_the_outputs_does_not_flatten_their_bars(on_chip_kb, is_drawn):
    run = read_text(net_bin(detector(64), on_chip_kb=on_chip_kb))
    assert (tl.plot.placement(run).get_ylim()[1] > on_chip_kb / 1024) == is_drawn


def test_precision_draws_each_range_in_its_width(sample):
    wide = sample("mixed").layers.query("element_type == 'uint16'")
    assert by_label(tl.plot.precision(sample("mixed")))["16 bits"] == pytest.approx(
        list(wide.range_max - wide.range_min)
    )


def test_the_roofline_draws_each_convolutions_rate(sample):
    run = sample("8bit")
    rates = (run.layers["macs"] / run.perfsim["est_cycles"])[run.layers["layer_type"] == "TIDL_ConvolutionLayer"]
    drawn = [y for points in tl.plot.roofline(run).collections for _, y in points.get_offsets()]
    assert sorted(drawn) == pytest.approx(sorted(rates), rel=0.01)


def test_lifetimes_draws_a_span_for_each_tensor(sample):
    tensors = sample("8bit").tensors
    drawn = [(bar.get_x() + 0.5, bar.get_width()) for bar in tl.plot.lifetimes(sample("8bit")).patches]
    assert sorted(drawn) == sorted(zip(tensors.first_use, tensors.last_use - tensors.first_use + 1, strict=True))


def test_error_draws_each_tensors_sqnr(sample):
    errors = tl.compare_traces(sample("8bit"), SAMPLES / "traces/float", SAMPLES / "traces/8bit")
    line, culprits = tl.plot.error(sample("8bit"), errors).lines
    assert list(line.get_ydata()) == pytest.approx(list(errors["sqnr_db"].dropna()))
    assert list(culprits.get_xdata()) == list(errors.nlargest(2, "noise_added")["layer"])


def test_a_baselines_own_layers_are_drawn_too(sample):
    own, other = tl.plot.macs(sample("run_a.log"), baseline=sample("run_b.log")).containers
    assert len(own) == 43
    assert len(other) == 49
    assert sum(heights(other)) * 1e6 == pytest.approx(sample("run_b.log").overview.macs)


def test_memory_says_what_it_assumed(sample):
    assert "8 bits are assumed for 40 tensors" in texts(tl.plot.memory(sample("import.log")))
    ax = tl.plot.memory(sample("mixed"))
    assert "assumed" not in texts(ax)
    assert heights(ax.containers[0]) == pytest.approx(list(sample("mixed").layers["out_bytes"].dropna() / 2**20))


@pytest.mark.parametrize("layers", [6, 2000])
def test_names_never_overlap(layers):
    ax = tl.plot.macs(read_text(layer_table(residual_chain(layers))))
    ax.figure.canvas.draw()
    boxes = [text.get_window_extent() for text in ax.texts if "(layer" in text.get_text()]
    assert len(boxes) == 4
    assert not any(a.overlaps(b) for a, b in combinations(boxes, 2))


@pytest.mark.parametrize("kind", ["time", "precision", "macs"])
def test_no_line_crosses_a_name(sample, kind):
    ax = getattr(tl.plot, kind)(sample("8bit"))
    ax.figure.canvas.draw()
    names = [text for text in ax.texts if "(layer" in text.get_text()]
    assert len(names) == 4
    for higher, lower in combinations(names, 2):
        x = ax.transAxes.transform(higher.get_position())[0]
        assert not lower.get_window_extent().containsx(x)


def test_dollar_signs_are_no_formula(tmp_path):
    net = Network()
    net.output(net.conv(r"$\nonsense{$", net.input("in", 1, 4, 4), 1))
    run = tl.read(write_artifacts(tmp_path / r"_$\x$", net))
    for kind in (tl.plot.macs, tl.plot.time, tl.plot.roofline):
        ax = kind(run, baseline=run)
        ax.figure.canvas.draw()
        assert "nonsense" in texts(ax)


def test_many_bars_are_one_collection_with_the_same_figures():
    run = read_text(layer_table(residual_chain(600)))
    [bars] = tl.plot.macs(run).collections
    assert [path.vertices[:, 1].max() * 1e6 for path in bars.get_paths()] == pytest.approx(list(run.layers["macs"]))


@pytest.mark.parametrize("kind", [tl.plot.memory, tl.plot.lifetimes])
def test_no_two_leader_lines_share_a_column(sample, kind):
    columns = sorted(text.xyann[0] for text in kind(sample("import.log")).texts if getattr(text, "arrow_patch", None))
    assert len(columns) > 1
    assert all(right - left > 0.02 for left, right in pairwise(columns))


def test_small_records_share_a_row_and_few_widths_get_a_small_chart(sample):
    rows = [label.get_text() for label in tl.plot.memrecs(sample("import.log")).get_yticklabels()]
    assert len(rows) == 8
    assert rows[-1] == "the small ones together (9)"
    ax = tl.plot.precision(sample("import.log"))
    assert [bar.get_width() for bar in ax.patches] == [8, 16]
    assert ax.figure.get_figheight() < 3


def test_a_baseline_is_labelled_and_has_one_colour_in_every_plot(sample):
    for kind in (tl.plot.macs, tl.plot.time, tl.plot.memory):
        own, other = kind(sample("mixed"), baseline=sample("8bit")).containers
        assert "(baseline)" in other.get_label()
        assert "(baseline)" not in own.get_label()
        assert to_hex(own[0].get_facecolor()) == "#0072b2"
        assert to_hex(other[0].get_facecolor()) == "#999999"


@pytest.mark.skipif(not shutil.which("dot"), reason="Graphviz is not installed")
def test_the_graph_is_shaded_by_time_marks_widths_and_can_be_cut(cli, sample, tmp_path):
    cut = "--downstream-of", sample("mixed").layers["name"][13], "--upstream-of", "stage2/block1/project"
    assert cli("plot", "graph", "mixed", *cut, "-o", tmp_path / "a.svg").code == 0
    svg = (tmp_path / "a.svg").read_text(encoding="utf-8")
    nodes = re.findall(r'data-layer="layer-0-(\d+)">\s*<polygon fill="(#\w+)" stroke="([#\w]+)"', svg)
    assert [int(number) for number, *_ in nodes] == [13, 14, 15]
    assert svg.count('class="edge"') == 2
    darkest = min(nodes, key=lambda node: node[1])
    assert int(darkest[0]) == sample("mixed").layers["est_time_us"][13:16].idxmax()
    assert [border == "#cc79a7" for *_, border in nodes] == [True, True, False]
    assert "more time" in svg
    cli("plot", "graph", "import.log", "-o", tmp_path / "b.svg")
    assert "more MACs" in (tmp_path / "b.svg").read_text(encoding="utf-8")


def test_without_graphviz_the_graph_says_how_to_install_it(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")
    result = cli("plot", "graph", "mixed", "-o", tmp_path / "a.png")
    assert result.code == 2
    assert "apt install graphviz" in result.err
