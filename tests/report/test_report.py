"""The report, in a real browser."""

import re
import shutil

import networkx as nx
import pytest
from playwright.sync_api import expect, sync_playwright

import tidl_logparse as tl
from tests.support.artifacts import write_artifacts
from tests.support.console import SUCCESS, runtime_log
from tests.support.console import layer_table as printed_table
from tests.support.network import detector, residual_chain
from tests.support.reading import read_text
from tests.support.recorded import SAMPLE
from tidl_logparse import wording
from tidl_logparse.network.arm import arm_links
from tidl_logparse.report.document import report_html
from tidl_logparse.report.layer_table import layer_table

HOSTILE = '</svg></script><img src=x onerror="document.title=1">&amp;\\N'[:50]
ROWS = "#layers tr[id^=layer]:visible"


def network(**options):
    net = detector(64, widths=(8, 16), **options)
    max(net.layers, key=lambda layer: layer.macs).name = HOSTILE
    net.layers[3].name = "/after/Concat/Relu"
    net.layers[5].element_type = "uint16"
    return net


NET = network()
HEAVIEST = [layer.name for layer in NET.layers].index(HOSTILE)


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pages")
    run, old = (
        tl.read(write_artifacts(folder / name, net))
        for name, net in (("new", NET), ("old", network(classes=1, extra_block=True)))
    )
    for name, html in (("one", report_html(run)), ("two", report_html(run, old))):
        (folder / f"{name}.html").write_text(html, encoding="utf-8")
    return folder


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--host-resolver-rules=MAP * ~NOTFOUND"])


@pytest.fixture(params=[(1280, "light"), (1280, "dark"), (390, "light"), (390, "dark")], ids=str)
def page(browser, pages, request):
    """It may ask for nothing but our own files, and complain of nothing."""
    width, scheme = request.param
    page, complaints, requests = browser.new_page(viewport={"width": width, "height": 800}, color_scheme=scheme), [], []
    for event, seen in (("console", complaints), ("pageerror", complaints), ("request", requests)):
        page.on(event, lambda own, seen=seen: seen.append(own))
    page.goto((pages / "one.html").as_uri())
    yield page
    assert complaints == []
    assert page.title() == "new: compiled"
    assert all(own.url.startswith((pages.as_uri(), "data:")) for own in requests)
    page.close()


def column(page, title):
    at = page.locator("#layers th").all_inner_texts().index(title)
    return page.locator(f"{ROWS} > td:nth-child({at + 1})").all_inner_texts()


def test_searching_filtering_and_sorting(page, pages):
    def numbers(keep):
        return [str(at) for at, layer in enumerate(NET.layers) if keep(layer)]

    for words, keep in (
        ("Concat", lambda layer: layer.kind == "Concat"),
        ('"concat"', lambda layer: "Concat" in layer.name),
        ("1x16x32", lambda layer: layer.shape == (16, 32, 32)),
        ("STAGE2 pool", lambda layer: layer.name == "/stage2/MaxPool"),
        ("<img", lambda layer: layer.name == HOSTILE),
    ):
        page.fill("#filter", words)
        assert column(page, "Layer") == numbers(keep) != []
    page.goto((pages / "two.html").as_uri())
    page.go_back()
    expect(page.locator("#filter")).to_have_value("<img")
    expect(page.locator(ROWS)).to_have_count(1)
    page.fill("#filter", "")
    page.select_option("[name=type]", "Convolution")
    page.select_option("[name=width]", "16 bits")
    assert column(page, "Layer") == ["5", "26"]
    assert page.inner_text("#count") == f"2 of {len(NET.layers)} layers"
    page.select_option("[name=width]", "")
    page.select_option("[name=space]", "DDR")
    assert column(page, "Layer") == numbers(lambda layer: layer.kind == "Convolution" and layer.bytes > 8192)
    for name in ("type", "space"):
        page.select_option(f"[name={name}]", "")
    macs = sorted((layer.macs for layer in NET.layers), reverse=True)
    for expected in (macs, macs[::-1]):
        page.evaluate("document.querySelector('.scroller').scrollTop = 200")
        page.get_by_role("button", name="MACs").press("Enter")
        assert column(page, "MACs") == [wording.macs(count) for count in expected]
        assert page.evaluate("document.querySelector('.scroller').scrollTop") == 0


def test_a_bar_names_its_layer_and_selects_it(page):
    page.fill("#filter", "pool")
    bar = page.locator(f"#plots [data-layer=layer-0-{HEAVIEST}] path").first
    bar.scroll_into_view_if_needed()
    page.wait_for_timeout(100)
    bar.hover()
    expect(page.locator("#tip")).to_contain_text(f"Layer {HEAVIEST}: {HOSTILE}")
    expect(page.locator("#tip")).to_contain_text("MACs: 1.2 MMAC")
    bar.click()
    expect(page.locator("tr.selected")).to_be_in_viewport()
    expect(page.locator("#detail")).to_contain_text("Kernel height3")
    page.locator("#detail p", has_text="Reads from").locator("a").press("Enter")
    expect(page.locator("tr.selected")).to_have_id(f"layer-0-{HEAVIEST - 1}")
    expect(page.locator("#detail p", has_text="Is read by")).to_contain_text(HOSTILE)
    page.go_back()
    expect(page.locator("tr.selected")).to_have_id(f"layer-0-{HEAVIEST}")
    assert page.locator("img").count() == 0
    assert HOSTILE[-30:] in page.locator("#plots svg").first.text_content()
    if shutil.which("dot"):
        node = page.locator(f"#graph [data-layer=layer-0-{HEAVIEST}]")
        assert HOSTILE[-30:] in node.text_content()
        page.locator("#graph [data-layer=layer-0-1]").click()
        expect(page.locator("tr.selected")).to_have_id("layer-0-1")


def place(locator):
    return locator.evaluate("element => Math.round(element.getBoundingClientRect().top)")


def test_from_the_advice_to_a_layer_and_back_to_the_filter(page):
    page.fill("#filter", "no such layer")
    link = page.locator("#advice .of-layers a").first
    times = page.locator("#advice .of-layers tbody td:last-child").first.bounding_box()
    assert times["x"] + times["width"] <= page.viewport_size["width"]
    link.click()
    expect(page.locator("tr.selected")).to_have_id(f"layer-0-{link.inner_text()}")
    expect(page.locator("tr.selected")).to_be_in_viewport()
    page.go_back()
    expect(page.locator("#filter")).to_have_value("no such layer")
    assert page.locator(ROWS).count() == page.locator("#detail").count() == 0


@pytest.mark.skipif(not shutil.which("dot"), reason="Graphviz is not installed")
def test_from_a_layer_to_its_place_in_the_graph(page):
    page.locator(f"#layer-0-{len(NET.layers) - 2} a").click()
    page.get_by_role("button", name="Show in the graph").click()
    node = page.locator("#graph .selected")
    expect(node).to_be_in_viewport()
    expect(page.locator("#graph figure")).to_be_focused()
    width = node.bounding_box()["width"]
    page.get_by_role("button", name="Zoom in").click()
    assert node.bounding_box()["width"] > 1.3 * width
    expect(node).to_be_in_viewport()


def test_a_click_shows_the_details_and_a_second_click_or_escape_closes_it(page):
    first, second = (page.locator(f"#layer-0-{number} > td").nth(1) for number in (2, 3))
    page.locator("#layer-0-2").evaluate("row => row.scrollIntoView({block: 'center'})")
    first.click()
    expect(first).to_be_in_viewport()
    expect(page.locator("#detail p").last).to_be_in_viewport()
    before = place(first)
    first.click()
    assert place(first) == before
    assert page.locator("#detail").count() == 0
    second.click()
    page.keyboard.press("Escape")
    assert page.locator("#detail, .selected").count() == 0


def test_a_bars_whole_column_names_its_layer(page):
    bar = page.locator("#plots [data-layer=layer-0-4] path").first
    bar.evaluate("bar => bar.scrollIntoView({block: 'center', inline: 'center'})")
    page.wait_for_timeout(100)
    box = bar.bounding_box()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] - 20)
    expect(page.locator("#tip")).to_contain_text("Layer 4:")


def test_shapes_sort_by_size_and_the_number_stays_in_view(page):
    page.get_by_role("button", name="Output shape").press("Enter")
    sizes = [NET.layers[int(number)].elements for number in column(page, "Layer")]
    assert sizes == sorted(sizes, reverse=True)
    page.evaluate("document.querySelector('.scroller').scrollLeft = 999")
    assert page.locator(f"{ROWS} > td").first.bounding_box()["x"] >= 0


def test_a_node_on_the_arm_joins_the_subgraphs_and_is_found(real, browser):
    run = real("fcnn-3-subgraphs")
    graph = run.network.graph.copy()
    graph.add_edges_from(arm_links(run.network, run.partition.with_offload))
    assert len(graph) - len(run.network.layers) == 4
    assert nx.is_weakly_connected(graph)
    page = browser.new_page()
    page.set_content(report_html(run))
    page.fill("#filter", "cnn.6/MaxPool")
    assert "Arm" in column(page, "Layer")
    page.close()


def test_with_frames_the_page_has_the_accuracy(cli, tmp_path):
    cli("report", "classifier", "--frames", "classifier/frames.npy", "-o", tmp_path / "a.html")
    html = (tmp_path / "a.html").read_text(encoding="utf-8")
    section = html.partition('id="accuracy"')[2].partition("</section>")[0]
    assert "SQNR 24." in section
    assert "<svg" in section
    assert 'href="#layer-0-4"' in section
    assert "`" not in html.partition("<main>")[2].partition("<script")[0]


CONTRAST = """(element) => {
  const light = (colour) => colour.match(/\\d+/g).slice(0, 3).map((part) => ((part / 255 + 0.055) / 1.055) ** 2.4)
    .reduce((sum, part, at) => sum + part * [0.2126, 0.7152, 0.0722][at], 0.05);
  const style = getComputedStyle(element), behind = element.closest(".tiles div, body");
  const own = element.closest("svg") ? style.fill : style.color;
  const ratio = light(own) / light(getComputedStyle(behind).backgroundColor);
  return Math.max(ratio, 1 / ratio);
}"""


def test_the_page_fits_is_legible_and_folds_what_is_long(page, pages):
    page.goto((pages / "two.html").as_uri())
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    for selector in (".tiles dt", "p.quiet", ".warning", ".good", "nav a", "#plots text"):
        assert page.locator(selector).first.evaluate(CONTRAST) >= 4.5, selector
    heights = page.locator("#layers td:not(.long), .blocks td.n:not(.long):visible").evaluate_all(
        "cells => cells.map(cell => { const range = new Range(); range.selectNodeContents(cell); "
        "return range.getBoundingClientRect().height })"
    )
    assert max(heights) < 25, "a word is broken over two lines"
    fold = page.locator("#changes .fold", has_text="Show all").last
    before = fold.locator("tr:visible").count()
    fold.locator("summary").press("Enter")
    assert fold.locator("tr:visible").count() > before
    page.get_by_role("link", name="Plots", exact=True).press("Enter")
    expect(page.locator("#plots h2")).to_be_in_viewport()
    page.emulate_media(media="print")
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(255, 255, 255)"
    assert page.locator(".rest tr:not(:visible)").count() == page.locator("nav:visible").count() == 0


def test_with_a_baseline_each_layer_has_before_after_and_change(page, pages):
    page.goto((pages / "two.html").as_uri())
    page.fill("#filter", "/head/pred")
    assert [column(page, f"MACs {when}") for when in ("before", "after", "change")] == [
        ["73,728 MAC"],
        ["98,304 MAC"],
        ["+24,576 MAC"],
    ]
    page.fill("#filter", "")
    page.select_option("[name=change]", "changed")
    assert "MACs" in column(page, "Change")[-1] or "shape" in column(page, "Change")[-1]
    page.select_option("[name=change]", "removed")
    assert [name[:9] for name in column(page, "Name")] == ["/context/"] * 6
    text = page.inner_text("main")
    assert "The baseline is old." in text
    assert "old (baseline)" in text
    assert "--top" not in text
    assert " more;" not in text


def test_the_page_leads_with_what_to_do_and_has_only_sections_with_data(sample):
    html = report_html(sample("8bit"))
    places = [html.index(f'id="{name}"') for name in ("findings", "advice", "totals", "plots", "graph", "table")]
    assert places == sorted(places)
    assert "The time plot is left out. import.log gives no time per layer" in report_html(sample("import.log"))
    html = report_html(sample("failed.log"))
    assert "calibration-failed" not in html, "a code is for programs"
    assert not any(f'id="{name}"' in html for name in ("advice", "changes", "plots", "layers"))
    assert ">runs on the Arm only<" in report_html(read_text("| C7x | 0 | 0 |\n"))


def test_each_bar_of_a_long_network_is_known_and_its_graph_is_left_out():
    html = report_html(read_text(printed_table(residual_chain(1100))))
    assert html.count('data-layer="layer-0-300"') == 2
    assert "the graph would not be legible" in html


def test_runs_and_diffs_display_themselves_with_text_escaped(sample):
    run = read_text(printed_table(NET))
    for html in (run._repr_html_(), tl.diff(sample("import.log"), run)._repr_html_()):
        assert "&lt;img" in html
        assert "<img" not in html


def is_on_top(locator):
    return locator.evaluate("""element => {
        const {x, y, height} = element.getBoundingClientRect();
        return [2, height - 2].every(down => element.contains(document.elementFromPoint(x + 3, y + down)));
    }""")


def test_a_bookmark_shows_its_row_below_the_header(page, pages):
    page.goto("about:blank")
    page.goto((pages / "one.html").as_uri() + "#layer-0-12")
    expect(page.locator("tr.selected")).to_have_id("layer-0-12")
    page.wait_for_timeout(100)
    assert is_on_top(page.locator("tr.selected > td").first)


def test_a_double_click_on_a_link_opens_that_layer(page):
    page.locator("#layer-0-12 a").click()
    link = page.locator("#detail p", has_text="Reads from").locator("a").first
    wanted = link.get_attribute("href")[1:]
    link.dblclick()
    expect(page.locator("tr.selected")).to_have_id(wanted)


def test_back_restores_the_selection_and_the_filter_across_a_section_link(page):
    page.select_option("[name=type]", "Convolution")
    page.locator("#layer-0-2 a").click()
    page.locator("nav a[href='#plots']").click()
    page.locator("#plots [data-layer=layer-0-1] path").first.click(force=True)
    page.go_back()
    expect(page.locator("tr.selected")).to_have_id("layer-0-2")
    expect(page.locator("[name=type]")).to_have_value("Convolution")


def test_a_name_in_a_plot_selects_the_layer_of_that_name(page):
    name = page.locator("#plots figure").nth(1).locator("[data-layer] text").last
    wanted = re.search(r"layer (\d+)\)", name.text_content())[1]
    name.click()
    expect(page.locator("tr.selected")).to_have_id(f"layer-0-{wanted}")


def test_the_sqnr_plot_tells_its_values(browser, tmp_path):
    run = tl.read(SAMPLE)
    html = report_html(run, simulation=tl.simulate(run, SAMPLE / "frames.npy"))
    (tmp_path / "page.html").write_text(html, encoding="utf-8")
    page = browser.new_page()
    page.goto((tmp_path / "page.html").as_uri())
    dot = page.locator("#accuracy figure [data-layer=layer-0-4]").first
    dot.scroll_into_view_if_needed()
    page.wait_for_timeout(100)
    dot.hover()
    expect(page.locator("#tip")).to_contain_text("SQNR: 4.2 dB")


def test_the_changes_need_no_sideways_scroll_on_a_wide_screen(browser, real, tmp_path):
    html = report_html(real("yolox-am62a-10.0-16bit"), real("yolox-tda4vm-mixed"))
    (tmp_path / "page.html").write_text(html, encoding="utf-8")
    page = browser.new_page(viewport={"width": 1920, "height": 1000})
    page.goto((tmp_path / "page.html").as_uri())
    assert page.locator(".scroller").evaluate("box => box.scrollWidth - box.clientWidth") <= 0


def test_a_figure_that_only_the_baseline_has_is_not_shown_as_the_runs(sample):
    run, baseline = sample("8bit/artifacts/tempDir/subgraph_0_tidl_net.bin_netLog.txt"), sample("8bit")
    table = layer_table(run, baseline, tl.diff(baseline, run))["details"]
    time = table["layers"]["layer-0-2"]["figures"][table["keys"].index("est_time_us")]
    assert time.endswith("→ not known")


def test_the_report_has_no_line_of_another_program_and_no_home_folder():
    log = runtime_log(9).replace(
        SUCCESS,
        "export HF_TOKEN=secret1\nERROR: login failed with secret2\n"
        "[TIDL Import] [PARSER] ERROR: Cannot read /home/ada/model.onnx\n"
        'Traceback (most recent call last):\n  File "/mnt/c/Users/ada/run.py", line 3, in <module>\n'
        '    compile(key="secret3")\nRuntimeError: no\n',
    )
    html = report_html(read_text(log))
    assert "Cannot read ~/model.onnx" in html
    assert not re.search(r"secret|\bada\b", html)


def test_the_report_has_what_ti_asks_for_first(real):
    html = report_html(real("deeplab-am69a-10.1"))
    assert re.search(r"firmware \S+ · opset \d+ · symmetric quantisation · accuracy_level 1 · calibration_frames", html)
