"""Which files make one run.

Each model's folder is one run. Exactly: a run is the highest folder with at most one allowedNode.txt, one compile
log, one directory of netLogs and one model's net.bin files, copies aside, and with no folder of a model that died
before it wrote any of these. Any other log or net.bin is a run by itself.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import PurePath

from tidl_grammars.files import net_bin
from tidl_logparse.errors import ReadError
from tidl_logparse.inputs.file import File
from tidl_logparse.inputs.folder import Folder
from tidl_logparse.inputs.parsed_file import FileKind, LogKind, may_be_a_log, parse_file

SNIFFED_BYTES = 1 << 17
_NAMED_AS_LOG = re.compile(r"(?i)\.log(\.\d+)?$")
_NAMED_AS_COMPILE_LOG = re.compile(r"(?i)(^|[_.-])(run|import|compile|compilation)([_.-].*)?\.log$")
_OF_A_WRAPPER = ("param.yaml", "result.yaml")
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


def is_named_as_compile_log(file: File) -> bool:
    return bool(_NAMED_AS_COMPILE_LOG.search(file.name))


def is_of_another_job(log: File, files: Iterable[File]) -> bool:
    """Many programs write a run.log, such as a training. A compile's lies with its artifacts, or above them."""
    if re.search("(?i)import|compil", log.name):
        return False
    binaries = [file for file in files if re.search(net_bin.FORMAT.usual_name, file.name)]
    return bool(binaries) and not any(file.path.is_relative_to(home(log)) for file in binaries)


def is_of_a_runtime(file: File) -> bool:
    """Whether it is named as the runtimes name a subgraph's binaries. Any other net.bin is a whole model."""
    return bool(re.search(r"._tidl_(net|io_1)\.bin$", file.name))


def net_name(file: File) -> str:
    """What a net.bin or an io.bin shares with its partner, and with the text files named after it."""
    return re.sub(r"tidl_io(.*?)_?\d$", r"tidl_net\1", file.name.removesuffix(".bin"))


def _is_a_net_bin(file: File) -> bool:
    try:
        return file.name.endswith(".bin") and net_bin.has_stamp(file.read(net_bin.HEAD_BYTES))
    except ReadError:
        return False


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
        elif _is_a_net_bin(child) and not is_of_a_runtime(child):
            files = (file for file in children if isinstance(file, File))
            partners = (file for file in files if net_name(file) == net_name(child) or file.name.startswith(child.name))
            yield FoundRun(child.source, tuple(partners), in_folder=True)


def count_runs(folder: Folder, encoding: str) -> int:
    """0, 1, or 2 for any more. It stops at the first sign of a second run."""
    partitions, logs, remains = set(), set(), set()
    networks: dict[PurePath, list[File]] = {}
    models: dict[PurePath, list[File]] = {}
    for file in folder.files():
        if file.name == "allowedNode.txt":
            partitions.add(home(file))
        elif _DESCRIBES_NETWORK.search(file.name):
            networks.setdefault(home(file), []).append(file)
        elif is_of_a_runtime(file) or _is_a_net_bin(file):
            binaries = models.setdefault(home(file) / ("" if is_of_a_runtime(file) else file.name), [])
            # A copy in tempDir may be unfinished, so only the first of one name counts.
            if all(binary.name != file.name for binary in binaries):
                binaries.append(file)
        elif (kind := _sniff(file, encoding)) is LogKind.COMPILE:
            logs.add(home(file) / file.name)
        elif _may_remain_of_a_dead_compile(file, kind):
            remains.add(home(file))
        if len(partitions) > 1 or len(logs) > 1:
            return 2
    with_tables = [files for files in networks.values() if any(file.name.endswith("netLog.txt") for file in files)]
    if any(len(directories) > 1 and not _are_copies(directories) for directories in (with_tables, [*models.values()])):
        return 2
    # A folder with only such remains, beside another model's folder, is of a model that died in set-up.
    products = {*partitions, *logs, *networks, *models}
    barren = {place for place in remains if not any(product.is_relative_to(place) for product in products)}
    folders = remains | {log.parent for log in logs}
    if any(not (dead.is_relative_to(other) or other.is_relative_to(dead)) for dead in barren for other in folders):
        return 2
    return 1 if partitions or logs or with_tables or models or remains else 0


def _may_remain_of_a_dead_compile(file: File, kind: FileKind | None) -> bool:
    if kind is LogKind.MESSAGES:
        return is_named_as_log(file)
    return file.name in _OF_A_WRAPPER or (kind is None and is_named_as_compile_log(file))


def _are_copies(directories: list[list[File]]) -> bool:
    """Whether each directory holds nothing but copies of the fullest one's files."""
    fullest, *others = sorted(directories, key=len, reverse=True)
    originals = {file.name: file for file in fullest}
    return all(
        file.name in originals and file.read() == originals[file.name].read() for files in others for file in files
    )


def _sniff(file: File, encoding: str) -> FileKind | None:
    try:
        return parse_file(file, encoding, most=SNIFFED_BYTES).kind if may_be_a_log(file) else None
    except ReadError:
        return None
