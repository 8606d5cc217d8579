"""What the docs show is what the product does."""

import os
import re
import shlex
import shutil
import subprocess
import sys

import nbclient
import nbformat
import pytest
from matplotlib import pyplot

import tidl_logparse as tl
from docs import generate
from docs.generate import PROSE_PAGES, ROOT
from tests.support.samples import SAMPLES

SIMULATED = re.compile(r"(?ms)^\$ tidl-logparse [^\n]*--frames.*?(?=^```)")
FRACTION = re.compile(r"-?\d+\.\d+")


def assert_alike(printed, shown):
    """The last digits of float sums differ between processors, so a simulated figure may be a little off."""
    assert SIMULATED.sub("", printed) == SIMULATED.sub("", shown), "run `make docs`"
    for ours, theirs in zip(SIMULATED.findall(printed), SIMULATED.findall(shown), strict=True):
        assert FRACTION.sub("#", ours).split() == FRACTION.sub("#", theirs).split(), "run `make docs`"
        figures = [[float(figure) for figure in FRACTION.findall(text)] for text in (ours, theirs)]
        assert figures[0] == pytest.approx(figures[1], abs=0.3, rel=0.02), "run `make docs`"


@pytest.mark.parametrize("page", [generate.tables, generate.failures])
def test_generated_pages_are_current(page):
    assert (ROOT / "docs" / f"{page.__name__}.md").read_text(encoding="utf-8") == page(), "run `make docs`"


@pytest.mark.parametrize("path", PROSE_PAGES, ids=lambda path: path.stem)
def test_examples_run_and_print_what_is_shown(path, cli, tmp_path):
    text = path.read_text(encoding="utf-8")
    shutil.copytree(SAMPLES, tmp_path / "sample_logs")
    printed = generate.with_output(text, lambda arguments: cli(*arguments, folder=tmp_path).out)
    assert_alike(printed, text)
    for command in re.findall(r"(?m)^tidl-logparse (.*sample_logs.*)", text):
        assert cli(*shlex.split(command, comments=True), folder=tmp_path).code == 0, command
    exec("".join(re.findall(r"(?s)```python\n(.*?)```", text)), {})
    pyplot.close("all")
    for link in re.findall(r"\]\((?!https:)([^)#]+)", text):
        assert (path.parent / link).exists(), link


def test_the_commands_of_the_ci_jobs_fail_a_slower_build_and_pass_the_same_one(tmp_path):
    text = (ROOT / "docs" / "ci.md").read_text(encoding="utf-8")
    save, *jobs = re.findall(r"(?m)^[ -]*tidl-logparse (\w+ build .*)", text)

    def status(command):
        command = f"{shlex.quote(sys.executable)} -m tidl_logparse {command}"
        environment = {**os.environ, "GITHUB_STEP_SUMMARY": "summary.md"}
        return subprocess.run(command, shell=True, cwd=tmp_path, env=environment, check=False).returncode

    shutil.copytree(SAMPLES / "8bit", tmp_path / "build")
    assert [status(command) for command in dict.fromkeys((save, *jobs))] == [0, 0, 0, 0]
    shutil.copytree(SAMPLES / "mixed", tmp_path / "build", dirs_exist_ok=True)
    assert [status(command) for command in jobs if command.startswith("check")] == [1, 1]
    assert "**FAILED:** Estimated time" in (tmp_path / "summary.md").read_text(encoding="utf-8")


def test_every_public_name_exists_and_is_documented():
    text = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    assert all(getattr(tl, name) and f"tl.{name}" in text for name in tl.__all__)


@pytest.mark.parametrize("name", ["tour", "mixed_precision"])
def test_notebooks_run_and_are_kept_with_outputs(name):
    notebook = nbformat.read(ROOT / "notebooks" / f"{name}.ipynb", as_version=4)
    assert all(cell.outputs for cell in notebook.cells if cell.cell_type == "code")
    nbclient.execute(notebook, cwd=ROOT / "notebooks", timeout=120)
