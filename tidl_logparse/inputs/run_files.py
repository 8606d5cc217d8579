"""The files of one run, each parsed."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import IO, Any

from tidl_grammars.files import FORMATS
from tidl_grammars.records import Entry, R, select
from tidl_logparse.errors import MissingExtraError, ReadError
from tidl_logparse.inputs.discovery import (
    SNIFFED_BYTES,
    FoundRun,
    count_runs,
    find_runs,
    home,
    is_named_as_compile_log,
    is_named_as_log,
    is_of_another_job,
)
from tidl_logparse.inputs.file import File, check_encoding, from_stream
from tidl_logparse.inputs.folder import Folder, open_file, open_path
from tidl_logparse.inputs.parsed_file import (
    FileKind,
    LogKind,
    ParsedFile,
    UnrecognisedError,
    early_error,
    may_be_a_log,
    parse_file,
)
from tidl_logparse.inputs.source_model import Model, model_format, read_model
from tidl_logparse.knowledge.catalogue import Finding, kinds
from tidl_logparse.wording import listed

Input = str | os.PathLike[str] | IO[bytes] | IO[str]
Inputs = Input | Iterable[Input]

_ARTIFACT_NAME = re.compile(
    "|".join([*(kind.usual_name for kind in FORMATS), r"netLog\.txt$", "^(artifacts|tempDir)$"])
)
_MOST_RUNS_LISTED = 20


@dataclass
class RunFiles:
    name: str
    parsed: list[ParsedFile] = field(default_factory=list)
    model: Entry[Model] | None = None
    model_file: File | None = None
    findings: list[Finding] = field(default_factory=list)
    """Of files that could not be read."""
    named: frozenset[str] = frozenset()
    """The sources that the user gave one by one."""
    has_folder: bool = False

    def without(self, sources: Iterable[str]) -> "RunFiles":
        unwanted = set(sources)
        return replace(self, parsed=[parsed for parsed in self.parsed if parsed.file.source not in unwanted])

    def of_kind(self, *kinds: FileKind) -> list[ParsedFile]:
        """The files of these kinds, in the order of the kinds."""
        return [parsed for kind in kinds for parsed in self.parsed if parsed.kind == kind]

    def entries(self, *kinds: FileKind) -> list[Entry[object]]:
        return [entry for parsed in self.of_kind(*kinds) for entry in parsed.entries]

    def all(self, kind: type[R]) -> list[Entry[R]]:
        """The records of one type, from everything but console text."""
        artifacts = (parsed for parsed in self.parsed if not isinstance(parsed.kind, LogKind))
        return [entry for parsed in artifacts for entry in select(parsed.entries, kind)]


def open_inputs(inputs: Sequence[Inputs], encoding: str) -> list[File | Folder]:
    check_encoding(encoding)
    items: list[Any] = []
    for given in inputs:
        if isinstance(given, Iterable) and not (isinstance(given, str | bytes) or hasattr(given, "read")):
            items.extend(given)
        else:
            items.append(given)
    if not items:
        raise ReadError("No input was given. Give a log, a folder or an archive.")
    for item in items:
        if not (isinstance(item, (str, os.PathLike)) or hasattr(item, "read")):
            raise ReadError(f"An input is a path or an open file, not a value of the type {type(item).__name__}.")
    return [
        open_path(Path(item)) if isinstance(item, (str, os.PathLike)) else open_file(from_stream(item))
        for item in items
    ]


def read_places(places: Sequence[File | Folder], encoding: str) -> RunFiles:
    """Read what a user named as the parts of one run."""
    parts = [_locate(place, encoding) for place in places]
    partitions = {
        Path(home(file)).resolve(): part.name for part in parts for file in part.files if file.name == "allowedNode.txt"
    }
    if len(set(partitions.values())) > 1:
        names = listed(dict.fromkeys(partitions.values()), 10)
        raise ReadError(f"{names} are different runs. Read each by itself, or compare them with diff.")
    return read_found(parts, encoding)


def read_found(parts: Sequence[FoundRun], encoding: str) -> RunFiles:
    named = [file for part in parts if not part.in_folder for file in part.files]
    found = [file for part in parts if part.in_folder for file in part.files]
    files = RunFiles(parts[0].name, named=frozenset(file.source for file in named), has_folder=bool(found))
    seen: set[object] = set()
    for file, is_named in [*((file, True) for file in named), *((file, False) for file in found)]:
        identity = os.path.abspath(home(file) / file.name) if file.data is None or not is_named else id(file)  # noqa: PTH100
        # A damaged file is not marked as seen, so that its copy is still read.
        if identity not in seen and not model_format(file):
            is_meant = is_named_as_compile_log(file) and not is_of_another_job(file, found)
            if parsed := _parse(files, file, encoding, is_named=is_named, is_meant=is_meant):
                files.parsed.append(parsed)
                seen.add(identity)
    files.findings += list(_failed_starts(files, found, encoding))
    _add_model(files, [file for file in named if model_format(file)], [file for file in found if model_format(file)])
    if not (files.parsed or files.model):
        reason = files.findings[0].message if files.findings else "the folder holds no TIDL log or artifact"
        raise ReadError(f"{files.name}: nothing to read: {reason}")
    return files


def _locate(place: File | Folder, encoding: str) -> FoundRun:
    if isinstance(place, File):
        return FoundRun(place.source, (place,), in_folder=False)
    name = File(place.path).source
    if count_runs(place, encoding) > 1:
        raise ReadError(f"{name} holds several runs; name one of them, or use compare:{_list_runs(place, encoding)}")
    return FoundRun(name, tuple(place.files()), in_folder=True)


def _list_runs(folder: Folder, encoding: str) -> str:
    names = [run.name for run in islice(find_runs(folder, encoding), _MOST_RUNS_LISTED + 1)]
    if len(names) > _MOST_RUNS_LISTED:
        names[-1] = "..."
    return "".join(f"\n  {name}" for name in names)


def _parse(files: RunFiles, file: File, encoding: str, *, is_named: bool, is_meant: bool) -> ParsedFile | None:
    """`is_meant` says that its name and its place make it the compile's log."""
    expected = is_named_as_log(file) or _ARTIFACT_NAME.search(file.name)
    try:
        if not (is_named or expected):
            # Folders hold large files of the user's own; their start is enough to rule them out.
            parse_file(file, encoding, as_log=may_be_a_log(file), most=SNIFFED_BYTES)
    except UnrecognisedError:
        return None
    except ReadError:
        pass  # only the start was read, so the whole file decides
    try:
        return parse_file(file, encoding, as_log=is_named or may_be_a_log(file), any_error=is_named or is_meant)
    except ReadError as error:
        if is_named:
            raise
        is_of_another_program = is_named_as_compile_log(file) and not is_meant
        if is_meant:
            files.findings.append(replace(_damaged(file, error), kind=kinds()["log-without-compile"]))
        elif expected and not is_of_another_program:
            files.findings.append(_damaged(file, error))
        return None


def _failed_starts(files: RunFiles, found: list[File], encoding: str) -> Iterator[Finding]:
    """Without a compile log, a log of any name that begins with an error may be of a script that never started."""
    read = {parsed.file.source for parsed in files.parsed}
    read |= {finding.source or "" for finding in files.findings if finding.kind.code == "log-without-compile"}
    for file in found if files.parsed and not files.of_kind(LogKind.COMPILE) else ():
        if may_be_a_log(file) and file.source not in read and (error := early_error(file, encoding)):
            yield Finding.of("log-without-compile", f"{file.name} begins with an error, and shows no compile", error)


def _damaged(file: File, error: Exception) -> Finding:
    return Finding.of("damaged-file", f"{file.name}: {str(error).removeprefix(f'{file.source}: ')}", file.source)


def _add_model(files: RunFiles, named: list[File], found: list[File]) -> None:
    candidates = named or found
    if len(candidates) > 1:
        message = f"There are several source models ({listed(file.source for file in candidates)}). Name one of them"
        if named or not files.parsed:
            raise ReadError(message)
        files.findings.append(Finding.of("model-not-read", message))
    elif candidates:
        [file] = candidates
        try:
            files.model, files.model_file = Entry(file.source, 0, read_model(file)), file
        except MissingExtraError as error:
            if named:
                raise ReadError(f"{file.source}: {error}") from error
            files.findings.append(Finding.of("model-not-read", f"{file.name} was not read. {error}", file.source))
        except ReadError as error:
            if named:
                raise
            files.findings.append(_damaged(file, error))
