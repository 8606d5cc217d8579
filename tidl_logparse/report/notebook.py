"""How a Run and a Diff display themselves in Jupyter."""

from tidl_logparse.analysis.comparison import Diff
from tidl_logparse.report.templating import fill
from tidl_logparse.run import Run
from tidl_logparse.views.changes import changes
from tidl_logparse.views.summary import summary


def run_html(run: Run) -> str:
    return fill("notebook.html", page=summary(run))


def diff_html(diff: Diff) -> str:
    return fill("notebook.html", page=changes(diff))
