"""The options of a compile, gathered from the log and the config files."""

from dataclasses import dataclass

from tidl_grammars.console.settings import SocFolder, Version
from tidl_grammars.files import benchmark_yaml, configs, nbinfo, perfsim
from tidl_grammars.records import Entry, Option, select
from tidl_logparse.diagnosis.story import Story
from tidl_logparse.knowledge import socs
from tidl_logparse.knowledge.settings import common_name
from tidl_logparse.knowledge.socs import Soc
from tidl_logparse.reading.evidence import Evidence

# Most trusted first, after the log itself.
_FORMATS = (
    benchmark_yaml.FORMAT,
    configs.IMPORT_CONFIG,
    perfsim.FORMAT,
    configs.PERFSIM_CONFIG,
    configs.CALIBRATION_CONFIG,
    nbinfo.FORMAT,
)


@dataclass(frozen=True)
class Settings:
    options: list[Entry[Option]]
    """Each spelling once, from the most trusted file that has it."""
    socs: list[Soc]
    """The SoCs that fit; they all have the same core."""
    soc_name: str | None

    def find(self, name: str) -> Entry[Option] | None:
        return next((entry for entry in self.options if common_name(entry.record.name) == name), None)

    def text(self, name: str) -> str | None:
        entry = self.find(name)
        return entry.record.value if entry else None

    def number(self, name: str) -> int | None:
        text = self.text(name) or ""
        return int(text) if text.isascii() and text.isdigit() and len(text) < 10 else None


def collect_settings(evidence: Evidence, story: Story) -> Settings:
    versions = [Entry(it.source, it.line, Option(it.record.component, it.record.version)) for it in story.all(Version)]
    # param.yaml gets edited for deployment, so result.yaml goes before it.
    documents = sorted(
        evidence.of_kind(*_FORMATS), key=lambda it: (_FORMATS.index(it.kind), it.file.name != "result.yaml")
    )
    groups = [[*versions, *story.compile.all(Option)], *(select(it.entries, Option) for it in documents)]
    options: dict[str, Entry[Option]] = {}
    for group in groups:
        for name, entry in {entry.record.name: entry for entry in group}.items():
            options.setdefault(name, entry)
    settings = Settings(list(options.values()), [], None)
    return Settings(settings.options, *_soc(settings, story))


def _soc(settings: Settings, story: Story) -> tuple[list[Soc], str | None]:
    paths = (settings.text(name) or "" for name in ("tidl_tools_path", "FILENAME_NET"))
    folders = [
        *(entry.record.name for entry in story.all(SocFolder)),
        *(part for it in paths for part in it.split("/")),
    ]
    for name in (settings.text("target_device") or "", *folders):
        if found := socs.by_name(name):
            return found, name.upper()
    device_id = settings.number("DEVICE_NAME")
    found = [] if device_id is None else socs.by_device_id(device_id)
    return found, " or ".join(soc.names[0] for soc in found) or None
