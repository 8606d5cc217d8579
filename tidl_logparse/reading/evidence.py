"""Everything that the files of one run say, as records."""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import IO

from tidl_grammars.files import FORMATS
from tidl_grammars.files.format import Format
from tidl_grammars.records import Entry, R, select
from tidl_logparse.errors import MissingExtraError, ReadError
from tidl_logparse.findings import Finding, finding
from tidl_logparse.models import model_format, read_model
from tidl_logparse.models.model import Model
from tidl_logparse.reading.discovery import Located, count_runs, find_runs, home, is_named_as_log
from tidl_logparse.reading.document import Document, Log, UnrecognisedError, may_be_a_log, read_document
from tidl_logparse.sources.file import File, from_stream
from tidl_logparse.sources.folder import Folder, open_path
from tidl_logparse.wording import listed

Input = str | os.PathLike[str] | IO[bytes] | IO[str]

_ARTIFACT_NAME = re.compile("|".join([*(it.usual_name for it in FORMATS), r"netLog\.txt$"]))
_MOST_RUNS_LISTED = 20


@dataclass
class Evidence:
    name: str
    documents: list[Document] = field(default_factory=list)
    model: Entry[Model] | None = None
    findings: list[Finding] = field(default_factory=list)
    """Of files that could not be read."""

    def of_kind(self, *kinds: Log | Format) -> list[Document]:
        """The documents of these kinds, in the order of the kinds."""
        return [document for kind in kinds for document in self.documents if document.kind is kind]

    def in_files(self, kind: type[R]) -> list[Entry[R]]:
        """The records of one type, from everything but console text."""
        files = (document for document in self.documents if isinstance(document.kind, Format))
        return [entry for document in files for entry in select(document.entries, kind)]


def gather(inputs: Sequence[Input], encoding: str) -> Evidence:
    """Read what a user named as the parts of one run."""
    if not inputs:
        raise ReadError("no input: give a log, a folder or an archive")
    parts = [_locate(item, encoding) for item in inputs]
    partitions = {
        Path(home(file)).resolve(): it.name for it in parts for file in it.files if file.name == "allowedNode.txt"
    }
    if len(set(partitions.values())) > 1:
        names = listed(dict.fromkeys(partitions.values()))
        raise ReadError(f"{names} are different runs; read each by itself, or compare them with diff or --baseline")
    return read_located(parts, encoding)


def read_located(parts: Sequence[Located], encoding: str) -> Evidence:
    evidence = Evidence(parts[0].name)
    named = [file for part in parts if not part.in_folder for file in part.files]
    found = [file for part in parts if part.in_folder for file in part.files]
    seen: set[object] = set()
    for file, is_named in [*((file, True) for file in named), *((file, False) for file in found)]:
        identity = os.path.abspath(home(file) / file.name) if file.data is None or not is_named else id(file)  # noqa: PTH100
        if identity not in seen and not model_format(file):
            _add_document(evidence, file, encoding, is_named=is_named)
            # A damaged file does not stand in for its copy.
            if evidence.documents and evidence.documents[-1].file is file:
                seen.add(identity)
    _add_model(evidence, [file for file in named if model_format(file)], [file for file in found if model_format(file)])
    if not (evidence.documents or evidence.model):
        reason = evidence.findings[0].message if evidence.findings else "it holds no TIDL log or artifact"
        raise ReadError(f"{evidence.name}: nothing to read: {reason}")
    return evidence


def _locate(item: Input, encoding: str) -> Located:
    place = open_path(Path(item)) if isinstance(item, (str, os.PathLike)) else from_stream(item)
    if isinstance(place, File):
        return Located(place.source, (place,), in_folder=False)
    name = File(place.path).source
    if count_runs(place, encoding) > 1:
        raise ReadError(f"{name} holds several runs; name one of them, or use scan:{_list_runs(place, encoding)}")
    return Located(name, tuple(place.files()), in_folder=True)


def _list_runs(folder: Folder, encoding: str) -> str:
    names = [run.name for run in islice(find_runs(folder, encoding), _MOST_RUNS_LISTED + 1)]
    return "".join(f"\n  {name}" for name in names[:_MOST_RUNS_LISTED] + ["..."] * (len(names) > _MOST_RUNS_LISTED))


def _add_document(evidence: Evidence, file: File, encoding: str, *, is_named: bool) -> None:
    expected = is_named_as_log(file) or _ARTIFACT_NAME.search(file.name)
    try:
        if not (is_named or expected):
            # Folders hold large files of the user's own; their start is enough to rule them out.
            read_document(file, encoding, as_log=may_be_a_log(file), most=1 << 17)
    except UnrecognisedError:
        return
    except ReadError:
        pass  # only the start was read, so the whole file decides
    try:
        evidence.documents.append(read_document(file, encoding, as_log=is_named or may_be_a_log(file)))
    except ReadError as error:
        if is_named:
            raise
        if expected:
            evidence.findings.append(finding("damaged-file", _shortened(error, file), file.source))


def _shortened(error: Exception, file: File) -> str:
    return f"{file.name}: {str(error).removeprefix(f'{file.source}: ')}"


def _add_model(evidence: Evidence, named: list[File], found: Iterable[File]) -> None:
    candidates = named or list(found)
    if len(candidates) > 1:
        message = f"several source models ({listed(file.source for file in candidates)}); name one of them"
        if named or not evidence.documents:
            raise ReadError(message)
        evidence.findings.append(finding("model-not-read", f"There are {message}"))
    elif candidates:
        [file] = candidates
        try:
            evidence.model = Entry(file.source, 0, read_model(file, model_format(file) or ""))
        except MissingExtraError as error:
            if named:
                raise ReadError(f"{file.source}: {error}") from error
            evidence.findings.append(finding("model-not-read", f"{file.name} was not read: {error}", file.source))
        except ReadError as error:
            if named:
                raise
            evidence.findings.append(finding("damaged-file", _shortened(error, file), file.source))
