import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import matplotlib
import pytest
from hypothesis import HealthCheck, settings

import tidl_logparse as tl
from tests.support.corpus import ABSENT, CORPUS
from tests.support.samples import SAMPLES
from tidl_logparse.cli import main

matplotlib.use("agg")
settings.register_profile(
    "quick", derandomize=True, max_examples=30, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


@dataclass
class Result:
    code: int
    out: str
    err: str


@pytest.fixture(scope="session")
def corpus():
    if not CORPUS.is_dir():
        pytest.skip(ABSENT)
    return CORPUS


@pytest.fixture(scope="session")
def real(corpus):
    return cache(lambda name: tl.read(corpus / name))


@pytest.fixture(scope="session")
def whole_builds(corpus, tmp_path_factory):
    """Each build whose binaries are kept apart, with those merged in."""
    root = tmp_path_factory.mktemp("whole")
    for binaries in filter(Path.is_dir, (corpus / "binaries").iterdir()):
        for part in filter(Path.is_dir, (corpus / binaries.name, binaries)):
            for file in filter(Path.is_file, part.rglob("*")):
                copy = root / binaries.name / file.relative_to(part)
                copy.parent.mkdir(parents=True, exist_ok=True)
                copy.write_bytes(file.read_bytes())
    return sorted(root.iterdir())


@pytest.fixture(scope="session")
def sample():
    return cache(lambda *names: tl.read(*(SAMPLES / name for name in names)))


@pytest.fixture
def cli(monkeypatch, capsys):
    """Runs a command in sample_logs."""

    def run(*arguments, columns=80, folder=SAMPLES):
        monkeypatch.chdir(folder)
        monkeypatch.setenv("COLUMNS", str(columns))
        monkeypatch.delenv("FORCE_COLOR", raising=False)
        monkeypatch.setattr(sys, "unraisablehook", sys.unraisablehook)
        monkeypatch.setattr(sys, "argv", ["tidl-logparse", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit_:
            main()
        return Result(exit_.value.code, *capsys.readouterr())

    return run
