"""The options of a compile and its wrapper's result, gathered from the log and the config files."""

import re
from dataclasses import dataclass

from tidl_grammars.console.results import BenchmarkResult
from tidl_grammars.console.setup import Version
from tidl_grammars.files import FORMATS
from tidl_grammars.files.configs import INFERENCE_CONFIG
from tidl_grammars.records import Entry, Option, select
from tidl_logparse.inputs.run_files import RunFiles
from tidl_logparse.knowledge.option_names import common_name
from tidl_logparse.log import Log


@dataclass(frozen=True)
class Settings:
    entries: list[Entry[Option]]
    """Each spelling once, from the most trusted file that has it."""
    of_inference: list[Entry[Option]]
    """An inference config uses the importer's keys, but says nothing of the compile."""
    result: Entry[BenchmarkResult] | None
    """The last result that edgeai-benchmark or ModelMaker reported."""

    @property
    def reported(self) -> dict[str, float]:
        return dict(self.result.record.figures) if self.result else {}

    @property
    def tensor_bits(self) -> int | None:
        """The stand-alone importer has two keys, and weights above 8 bits make the tensors 16-bit too."""
        if self.number("DATATYPE") == 1:  # the perf-sim files' own word for 16 bits
            return 16
        features, weights = self.number("tensor_bits"), self.number("numParamBits")
        if weights is None or (weights <= 8 and features is not None):
            return 16 if features and 8 < features < 32 else features
        if weights == 32:
            return 32
        return 16 if weights > 8 else 8

    def find(self, name: str) -> Entry[Option] | None:
        return next((entry for entry in self.entries if common_name(entry.record.name) == name), None)

    def text(self, name: str) -> str:
        return entry.record.value if (entry := self.find(name)) else ""

    def number(self, name: str) -> int | None:
        text = self.text(name)
        return int(text) if text.isascii() and text.isdigit() and len(text) < 10 else None

    def decimal(self, name: str) -> float | None:
        text = self.text(name)
        return float(text) if re.fullmatch(r"[0-9]{1,9}(\.[0-9]*)?", text) else None

    def is_on(self, name: str) -> bool:
        return self.text(name).lower() in ("1", "true")


def collect_settings(files: RunFiles, log: Log) -> Settings:
    versions = [
        Entry(entry.source, entry.line, Option(entry.record.component, entry.record.version))
        for entry in log.printed(Version)
    ]
    # param.yaml gets edited for deployment, so result.yaml goes before it.
    kinds = (kind for kind in FORMATS if kind is not INFERENCE_CONFIG)
    artifacts = sorted(files.of_kind(*kinds), key=lambda parsed: parsed.file.name != "result.yaml")
    by_spelling: dict[str, Entry[Option]] = {}
    for group in ([*versions, *log.compile.all(Option)], *(select(parsed.entries, Option) for parsed in artifacts)):
        for name, entry in {entry.record.name: entry for entry in group}.items():
            by_spelling.setdefault(name, entry)
    results = [*files.all(BenchmarkResult), *log.printed(BenchmarkResult)]
    of_inference = select(files.entries(INFERENCE_CONFIG), Option)
    return Settings(list(by_spelling.values()), of_inference, results[-1] if results else None)
