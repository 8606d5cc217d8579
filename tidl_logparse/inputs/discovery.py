"""Which files make one run.

A run is the highest folder with at most one allowedNode.txt, one compile log and one
directory of netLogs, copies aside. Any other log is a run by itself.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePath

from tidl_grammars.files.format import Format
from tidl_logparse.errors import ReadError
from tidl_logparse.inputs.file import File
from tidl_logparse.inputs.folder import Folder
from tidl_logparse.inputs.parsed_file import LogKind, may_be_a_log, parse_file

_SNIFFED_BYTES = 1 << 17
_NAMED_AS_LOG = re.compile(r"(?i)\.log(\.\d+)?$")
_DESCRIBES_NETWORK = re.compile(r"(netLog\.txt|layer_info\.txt|\.bin\.(svg|html))$")


@dataclass(frozen=True)
class FoundRun:
    """A run that was found, and not yet read."""

    name: str
    files: tuple[File, ...]
    in_folder: bool
    error: str | None = None


def home(file: File) -> PurePath:
    """The folder that a file belongs to: TIDL copies files from tempDir to the folder above."""
    folder = file.path.parent
    return folder.parent if folder.name == "tempDir" else folder


def is_named_as_log(file: File) -> bool:
    return bool(_NAMED_AS_LOG.search(file.name))


def find_runs(root: File | Folder, encoding: str) -> Iterator[FoundRun]:
    """The runs at or below `root`, one at a time."""
    if isinstance(root, File):
        yield FoundRun(root.source, (root,), in_folder=False)
        return
    name = File(root.path).source
    try:
        if count_runs(root, encoding) == 1:
            yield FoundRun(name, tuple(root.files()), in_folder=True)
            return
    except ReadError:
        pass  # the folder that cannot be listed is reported below, and its neighbours are still found
    try:
        children = root.children()
    except ReadError as error:
        yield FoundRun(name, (), in_folder=True, error=str(error))
        return
    for child in children:
        if isinstance(child, Folder) or is_named_as_log(child) or isinstance(_sniff(child, encoding), LogKind):
            yield from find_runs(child, encoding)


def count_runs(folder: Folder, encoding: str) -> int:
    """0, 1, or 2 for any more. It stops at the first sign of a second run."""
    partitions, logs = set(), set()
    networks: dict[PurePath, list[File]] = {}
    for file in folder.files():
        if file.name == "allowedNode.txt":
            partitions.add(home(file))
        elif _DESCRIBES_NETWORK.search(file.name):
            networks.setdefault(home(file), []).append(file)
        elif _sniff(file, encoding) is LogKind.COMPILE:
            logs.add(home(file) / file.name)
        if len(partitions) > 1 or len(logs) > 1:
            return 2
    with_tables = [files for files in networks.values() if any(file.name.endswith("netLog.txt") for file in files)]
    if len(with_tables) > 1 and not _are_copies(with_tables):
        return 2
    return int(bool(partitions or logs or with_tables))


def _are_copies(directories: list[list[File]]) -> bool:
    """Whether each directory holds nothing but copies of the fullest one's files."""
    fullest, *others = sorted(directories, key=len, reverse=True)
    originals = {file.name: file for file in fullest}
    return all(
        file.name in originals and file.read() == originals[file.name].read() for files in others for file in files
    )


def _sniff(file: File, encoding: str) -> LogKind | Format | None:
    try:
        return parse_file(file, encoding, most=_SNIFFED_BYTES).kind if may_be_a_log(file) else None
    except ReadError:
        return None
