"""Takes the README's picture of the report: `make docs`."""

import shutil

from playwright.sync_api import sync_playwright

import tidl_logparse as tl
from docs.generate import ROOT
from tidl_logparse.report.document import report_html

# The picture leaves out some sections, so that it can show the top of the page together with a plot and the table.
_SHORTER = """
#advice .tidl-sections > :nth-child(n+3), #totals .tidl-sections, #plots :is(figure ~ *, .hint), #graph, footer {
  display: none;
}
.scroller { max-height: 150px; }
"""

if __name__ == "__main__":
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1140, "height": 1400})
        page.set_content(report_html(tl.read(ROOT / "sample_logs/8bit", ROOT / "sample_logs/board.log")))
        page.add_style_tag(content=_SHORTER)
        page.locator('#plots [data-layer="layer-0-22"] path').first.hover()
        page.locator("html").screenshot(path=ROOT / "docs" / "report.png")
