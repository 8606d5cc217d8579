"""The options of a compile, gathered from the log and the config files."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from tidl_grammars.console.setup import Version
from tidl_grammars.files import FORMATS
from tidl_grammars.files.configs import INFERENCE_CONFIG
from tidl_grammars.records import Entry, Option, select
from tidl_logparse.compilation.compile_log import CompileLog
from tidl_logparse.inputs.parsed_file import ParsedFile
from tidl_logparse.inputs.run_files import RunFiles
from tidl_logparse.knowledge.catalogue import Finding
from tidl_logparse.knowledge.option_names import common_name, holds_a_path, split_names
from tidl_logparse.wording import listed


@dataclass(frozen=True)
class Options:
    entries: list[Entry[Option]]
    """Each spelling once, from the most trusted file that has it."""
    of_inference: list[Entry[Option]]
    """An inference config uses the importer's keys, but says nothing of the compile."""
    findings: list[Finding]

    @property
    def tensor_bits(self) -> int | None:
        """The stand-alone importer has two keys, and weights above 8 bits make the tensors 16-bit too."""
        features, weights = self.number("tensor_bits"), self.number("numParamBits")
        if weights is None or (weights <= 8 and features is not None):
            return features and (16 if 8 < features < 32 else features)
        return 32 if weights == 32 else 16 if weights > 8 else 8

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


def collect_options(files: RunFiles, log: CompileLog, inferences: list[Entry[object]]) -> Options:
    versions = [
        Entry(entry.source, entry.line, Option(entry.record.component, entry.record.version))
        for entry in (*log.all(Version), *select(inferences, Version))
    ]
    # param.yaml gets edited for deployment, so result.yaml goes before it.
    kinds = (kind for kind in FORMATS if kind is not INFERENCE_CONFIG)
    artifacts = sorted(files.of_kind(*kinds), key=lambda parsed: parsed.file.name != "result.yaml")
    by_spelling: dict[str, Entry[Option]] = {}
    for group in ([*versions, *log.all(Option)], *(select(parsed.entries, Option) for parsed in artifacts)):
        for name, entry in {entry.record.name: entry for entry in group}.items():
            by_spelling.setdefault(name, entry)
    return Options(
        list(by_spelling.values()), select(files.entries(INFERENCE_CONFIG), Option), [*_disagreements(artifacts)]
    )


def _disagreements(artifacts: list[ParsedFile]) -> Iterator[Finding]:
    """Paths are left out, since packaging a model changes them."""
    result, param = (
        {
            entry.record.name: entry
            for own in artifacts
            if own.file.name == name
            for entry in select(own.entries, Option)
        }
        for name in ("result.yaml", "param.yaml")
    )
    values = ((name, result[name].record.value, entry.record.value) for name, entry in param.items() if name in result)
    differing = {
        name: f"{common_name(name)} is {ran or 'empty'} and {packed or 'empty'}"
        for name, ran, packed in values
        if split_names(ran.lower()) != split_names(packed.lower()) and not holds_a_path(name)
    }
    if differing:
        message = f"result.yaml and param.yaml disagree: {listed(differing.values())}"
        yield Finding.of("options-disagree", message, param[next(iter(differing))], len(differing))
