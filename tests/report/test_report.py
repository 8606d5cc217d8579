"""The report, in a real browser."""

import shutil

import pytest
from playwright.sync_api import sync_playwright

import tidl_logparse as tl
from tests.support.console import layer_table
from tests.support.network import detector
from tests.support.reading import read_text

SCRIPT = "<script>document.title='run'</script>"


@pytest.fixture
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--host-resolver-rules=MAP * ~NOTFOUND"])


def hostile_table():
    net = detector(64)
    net.layers[39].name = SCRIPT
    return layer_table(net)


def test_the_page_sorts_and_filters_and_asks_for_nothing(browser, cli, tmp_path):
    (log := tmp_path / "a.log").write_text(hostile_table())
    cli("report", log, "-o", path := tmp_path / "report.html")
    page, complaints, requests = browser.new_page(), [], []
    for event, seen in (("console", complaints), ("pageerror", complaints), ("request", requests)):
        page.on(event, lambda own, seen=seen: seen.append(own))
    page.goto(path.as_uri())

    def column(title):
        at = page.locator("#layers th").all_inner_texts().index(title)
        return page.locator(f"#layers tbody tr:visible td:nth-child({at + 1})").all_inner_texts()

    macs = sorted(read_text(hostile_table()).layers["macs"], reverse=True)
    for expected in (macs, macs[::-1]):
        page.get_by_role("button", name="MACs").click()
        assert column("MACs") == [f"{count:,}" for count in expected]
    page.fill("#filter", "STAGE2 pool")
    assert (column("Name"), page.inner_text("#count")) == (["/stage2/MaxPool"], "1 of 43 layers")
    page.fill("#filter", "<script")
    assert column("Name") == [SCRIPT]
    assert page.title() == "a.log: unknown"
    assert page.evaluate("document.images.length && [...document.images].every(it => it.naturalWidth)")
    assert complaints == []
    assert [request.url for request in requests if not request.url.startswith("data:")] == [path.as_uri()]


def test_sections_stand_in_order_and_only_with_data(cli, tmp_path):
    cli("report", "run_b.log", "--baseline", "run_a.log", "-o", tmp_path / "a.html")
    html = (tmp_path / "a.html").read_text(encoding="utf-8")
    places = [html.index(f'id="{name}"') for name in ("findings", "totals", "changes", "plots", "layers")]
    assert places == sorted(places)
    cli("report", "failed.log", "-o", tmp_path / "b.html")
    html = (tmp_path / "b.html").read_text(encoding="utf-8")
    assert "calibration-failed" in html
    assert not any(f'id="{name}"' in html for name in ("changes", "plots", "layers"))


def test_runs_and_diffs_display_themselves_with_text_escaped(sample):
    run = read_text(hostile_table())
    for html in (run._repr_html_(), tl.diff(sample("import.log"), run)._repr_html_()):
        assert "&lt;script&gt;" in html
        assert "<script" not in html
