"""A folder on disk or inside an archive, holding only the files worth opening."""

import os
import re
import tarfile
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePath, PurePosixPath

from tidl_logparse.errors import ReadError
from tidl_logparse.inputs.file import LIMIT_BYTES, STREAM_ERRORS, TOO_LARGE, File, from_stream

MAX_DEPTH = 64
MAX_LINKS = 3
MAX_MEMBERS = 200_000

_ARCHIVE = re.compile(r"(?i)\.(zip|tar|tgz|txz|tbz2?|tar\.(gz|xz|bz2))$")
_WANTED = re.compile(
    r"(?i)(^[^.]+|\.(log(\.\d+)?|txt|out|err|csv|svg|html|ya?ml|cfg|onnx|tflite|bin))(\.(gz|xz|bz2))?$"
)
# Large, internal or redundant files; and what the mixed-precision search's trials leave.
_SKIPPED = re.compile(
    r"^(\.|__MACOSX$|wlinfolog|nc_infofile|bufinfolog.*\.txt$|runtimes_visualization|calib_raw_data)"
    r"|_float\.bin$|_calib\.layer_info\.txt$|_autoMixedPrecArtifacts$"
)


@dataclass
class Folder:
    path: PurePath
    depth: int = 0
    members: "dict[str, File | Folder] | None" = field(default=None, repr=False)
    """What it holds, if it lies in an archive."""
    linked_from: tuple[Path, ...] = ()
    """The folders in which a link was followed on the way here."""
    archives: set[PurePath] = field(default_factory=set, repr=False)
    """The archives that were met below the folder that the user named. They are not opened."""

    def children(self) -> "list[File | Folder]":
        if self.depth > MAX_DEPTH or len(self.linked_from) > MAX_LINKS:
            raise ReadError(f"{self.path}: folders nest more than {MAX_DEPTH} deep, or links more than {MAX_LINKS}")
        if self.members is not None:
            return [self.members[name] for name in sorted(self.members)]
        try:
            with os.scandir(self.path) as entries:
                kept = [entry for entry in entries if not _SKIPPED.search(entry.name)]
        except OSError as error:
            raise ReadError(f"{self.path}: {error.strerror}") from error
        kept.sort(key=lambda entry: entry.name)
        return [child for entry in kept if (child := self._child(entry))]

    def _child(self, entry: os.DirEntry[str]) -> "File | Folder | None":
        """A link that leads nowhere counts as a file, so that it is reported if it is missed."""
        path = Path(entry.path)
        if entry.is_dir(follow_symlinks=False):
            return replace(self, path=path, depth=self.depth + 1)
        if entry.is_symlink() and os.path.isdir(path):
            target, here = path.resolve(), path.parent.resolve()
            is_a_loop = any(folder.is_relative_to(target) for folder in (*self.linked_from, here))
            is_read_anyway = target.is_relative_to(here) and not _SKIPPED.search(target.name)
            if is_a_loop or is_read_anyway:
                return None
            return replace(self, path=path, depth=self.depth + 1, linked_from=(*self.linked_from, here))
        if _ARCHIVE.search(entry.name):
            self.archives.add(path)
        if _WANTED.search(entry.name) and (os.path.isfile(path) or not os.path.exists(path)):
            return File(path)
        return None

    def files(self) -> Iterator[File]:
        """Every file below it, a folder's own before those of its subfolders."""
        children = self.children()
        yield from (child for child in children if isinstance(child, File))
        for child in children:
            if isinstance(child, Folder):
                yield from child.files()


def open_path(path: Path) -> File | Folder:
    if os.path.isdir(path):
        return Folder(path)
    if os.path.isfile(path) or not os.path.exists(path):
        return open_file(File(path))
    try:
        with path.open("rb") as pipe:  # which can be read only once
            return open_file(from_stream(pipe))
    except OSError as error:
        raise ReadError(f"{path}: {error.strerror}") from error


def open_file(file: File) -> File | Folder:
    """An archive is known by its content. Its name only serves to call a damaged one damaged."""
    is_named_as_archive = _ARCHIVE.search(file.path.name)
    head = b"" if is_named_as_archive else file.read(tarfile.BLOCKSIZE)
    is_zip = head.startswith(b"PK\3\4") or file.path.suffix.lower() == ".zip"
    is_tar = head[257:262] == b"ustar"
    return _open_archive(file, is_zip) if is_zip or is_tar or is_named_as_archive else file


def _open_archive(file: File, is_zip: bool) -> Folder:
    """Read the wanted members into memory, in one pass. Nothing is written to disk."""
    root = Folder(file.path, members={})
    members = _zip_members(file) if is_zip else _tar_members(file)
    try:
        for parts, data in members:
            if _ARCHIVE.search(parts[-1]):
                root.archives.add(file.path.joinpath(*parts))
                continue
            folder = root
            for name in parts[:-1]:
                assert folder.members is not None
                child = folder.members.get(name)
                if not isinstance(child, Folder):
                    child = folder.members[name] = Folder(folder.path / name, folder.depth + 1, {})
                folder = child
            assert folder.members is not None
            folder.members[parts[-1]] = File(folder.path / parts[-1], data)
    except (*STREAM_ERRORS, tarfile.TarError, zipfile.BadZipFile, RuntimeError, ValueError) as error:
        reason = (
            getattr(error, "strerror", None) or f"the archive is damaged ({str(error).splitlines()[0].rstrip(':')})"
        )
        raise ReadError(f"{file.path}: {reason}") from error
    return root


def _wanted_parts(member_name: str) -> list[str]:
    parts = [part for part in PurePosixPath(member_name.replace("\\", "/")).parts if part.strip("/.")]
    wanted = parts and (_WANTED.search(parts[-1]) or _ARCHIVE.search(parts[-1]))
    return parts[: MAX_DEPTH + 2] if wanted and not any(_SKIPPED.search(part) for part in parts) else []


def _refuse_beyond_limits(path: PurePath, members: int, size: int) -> None:
    if members > MAX_MEMBERS:
        raise ReadError(f"{path}: holds more than {MAX_MEMBERS:,} files; unpack it first")
    if size > LIMIT_BYTES:
        raise ReadError(f"{path}: {TOO_LARGE}; unpack it first")


def _zip_members(file: File) -> Iterator[tuple[list[str], bytes]]:
    with file.open_raw() as raw, zipfile.ZipFile(raw) as archive:
        wanted = [info for info in archive.infolist() if not info.is_dir() and _wanted_parts(info.filename)]
        _refuse_beyond_limits(file.path, len(wanted), sum(info.file_size for info in wanted))
        for info in wanted:
            with archive.open(info) as member:
                yield _wanted_parts(info.filename), member.read(info.file_size)


def _tar_members(file: File) -> Iterator[tuple[list[str], bytes]]:
    size = 0
    with file.open_raw() as raw, tarfile.open(fileobj=raw) as archive:
        for count, info in enumerate(archive, 1):
            # Skipping a member means decompressing it, so all of them count.
            size += info.size
            _refuse_beyond_limits(file.path, count, size)
            if info.isfile() and (parts := _wanted_parts(info.name)) and (member := archive.extractfile(info)):
                yield parts, member.read()
