"""A folder on disk or inside an archive, holding only the files worth opening."""

import os
import re
import tarfile
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path, PurePath, PurePosixPath

from tidl_logparse.errors import ReadError
from tidl_logparse.inputs.file import LIMIT_BYTES, STREAM_ERRORS, TOO_LARGE, File, from_stream

MAX_DEPTH = 64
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

    def children(self) -> "list[File | Folder]":
        if self.depth > MAX_DEPTH:
            raise ReadError(f"{self.path}: folders nest more than {MAX_DEPTH} deep")
        if self.members is not None:
            return [self.members[name] for name in sorted(self.members)]
        try:
            with os.scandir(self.path) as entries:
                kept = sorted((entry for entry in entries if not _SKIPPED.search(entry.name)), key=lambda e: e.name)
            return [
                File(Path(entry.path)) if entry.is_file() else Folder(Path(entry.path), self.depth + 1)
                for entry in kept
                if entry.is_dir(follow_symlinks=False) or (entry.is_file() and _WANTED.search(entry.name))
            ]
        except OSError as error:
            raise ReadError(f"{self.path}: {error.strerror}") from error

    def files(self) -> Iterator[File]:
        """Every file below it, a folder's own before those of its subfolders."""
        children = self.children()
        yield from (child for child in children if isinstance(child, File))
        for child in children:
            if isinstance(child, Folder):
                yield from child.files()


def open_path(path: Path) -> File | Folder:
    if os.path.isdir(path):  # noqa: PTH112 - Path.is_dir raises on a name that is too long
        return Folder(path)
    if os.path.exists(path) and not path.is_file():  # noqa: PTH110 - a pipe, which can be read only once
        with path.open("rb") as stream:
            return from_stream(stream)
    return _open_archive(path) if _ARCHIVE.search(path.name) else File(path)


def _open_archive(path: Path) -> Folder:
    """Read the wanted members into memory, in one pass. Nothing is written to disk."""
    root = Folder(path, members={})
    try:
        for parts, data in _zip_members(path) if path.suffix.lower() == ".zip" else _tar_members(path):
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
        raise ReadError(f"{path}: {reason}") from error
    return root


def _wanted_parts(member_name: str) -> list[str]:
    parts = [part for part in PurePosixPath(member_name.replace("\\", "/")).parts if part.strip("/.")]
    wanted = parts and _WANTED.search(parts[-1]) and not any(_SKIPPED.search(part) for part in parts)
    return parts[: MAX_DEPTH + 2] if wanted else []


def _refuse_beyond_limits(path: Path, members: int, size: int) -> None:
    if members > MAX_MEMBERS:
        raise ReadError(f"{path}: holds more than {MAX_MEMBERS:,} files; unpack it first")
    if size > LIMIT_BYTES:
        raise ReadError(f"{path}: {TOO_LARGE}; unpack it first")


def _zip_members(path: Path) -> Iterator[tuple[list[str], bytes]]:
    with zipfile.ZipFile(path) as archive:
        wanted = [info for info in archive.infolist() if not info.is_dir() and _wanted_parts(info.filename)]
        _refuse_beyond_limits(path, len(wanted), sum(info.file_size for info in wanted))
        for info in wanted:
            with archive.open(info) as member:
                yield _wanted_parts(info.filename), member.read(info.file_size)


def _tar_members(path: Path) -> Iterator[tuple[list[str], bytes]]:
    size = 0
    with tarfile.open(path) as archive:
        for count, info in enumerate(archive, 1):
            # Skipping a member means decompressing it, so all of them count.
            size += info.size
            _refuse_beyond_limits(path, count, size)
            if info.isfile() and (parts := _wanted_parts(info.name)) and (member := archive.extractfile(info)):
                yield parts, member.read()
