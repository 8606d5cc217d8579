"""The tensors that the user's script feeds the model."""

import hashlib
import os
import tempfile
import zipfile
import zlib
from collections.abc import Mapping, Sequence
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tidl_grammars.files.partition import SubgraphField
from tidl_logparse import wording
from tidl_logparse.accuracy import images
from tidl_logparse.accuracy.pipeline import RUNTIME_FRAMES, Pipeline, calibration_file
from tidl_logparse.errors import CannotAnswerError, ReadError
from tidl_logparse.run import Run
from tidl_logparse.simulation.model import Array, Frame, ModelInput
from tidl_logparse.simulation.network import in_parallel
from tidl_logparse.wording import dims, listed

Frames = ArrayLike | Mapping[str, ArrayLike] | str | os.PathLike[str]
_SUFFIXES = (".npy", ".npz", ".bin", *images.SUFFIXES)
MAX_BYTES = 4 << 30
_HOW = "Save the preprocessed tensors with numpy.save('frames.npy', numpy.stack(frames))."


def read_frames(given: Frames, inputs: Sequence[ModelInput], pipeline: Pipeline, what: str = "frames") -> list[Frame]:
    """Files are mapped into memory where their format allows. `what` names frames that are given as arrays."""
    if not isinstance(given, (str, os.PathLike)):
        frames = _split(given, inputs, what)
    else:
        path, what = Path(given), str(given)
        files = _files_in(path) if os.path.isdir(path) else [path]
        photos = [file for file in files if file.suffix.lower() in images.SUFFIXES]
        if 0 < len(photos) < len(files):
            raise CannotAnswerError(f"{path} holds both photos and tensors. Give a folder with only one of the two.")
        frames = _of_photos(photos, inputs, pipeline) if photos else _of_tensors(files, inputs, what)
    if not frames:
        raise CannotAnswerError(f"{what}: there is no frame. {_HOW}")
    return frames


def _refuse_past_the_limit(size: int, what: object) -> None:
    if size > MAX_BYTES:
        limit = f"more than the limit of {wording.size(MAX_BYTES)}"
        raise CannotAnswerError(f"{what}: the frames take {wording.size(size)}, {limit}. Give fewer frames.")


def _of_tensors(files: list[Path], inputs: Sequence[ModelInput], what: str) -> list[Frame]:
    _refuse_past_the_limit(sum(map(_unpacked_size, files)), what)
    return [frame for file in files for frame in _split(_load(file, inputs), inputs, str(file))]


def _of_photos(photos: list[Path], inputs: Sequence[ModelInput], pipeline: Pipeline) -> list[Frame]:
    """The frames lie in a temporary file, so that they need no memory of their own."""
    if len(inputs) > 1:
        raise CannotAnswerError(f"The model has {len(inputs)} inputs, and a photo fills only one. {_HOW}")
    preprocessing = images.Preprocessing(pipeline, inputs[0])
    first = preprocessing.frame(photos[0])
    _refuse_past_the_limit(first.nbytes * len(photos), photos[0].parent)
    with tempfile.TemporaryFile() as file:
        stack = np.memmap(file, first.dtype, "w+", shape=(len(photos), *first.shape))
    for number, frame in enumerate(in_parallel(preprocessing.frame, photos)):
        if frame.shape != first.shape:
            raise CannotAnswerError(f"{pipeline.source} leaves the photos in different sizes. Add a resize or a crop.")
        stack[number] = frame
    return _split(stack, inputs, f"the photos, as {pipeline.source} preprocesses them")


def frames_in_temp_dir(run: Run, inputs: Sequence[ModelInput]) -> list[Frame]:
    """The calibration frames that the runtime left, if the first subgraph reads the model's own inputs."""
    if (path := calibration_file(run)) is None:
        return []
    stated = (field.record for field in run.files.all(SubgraphField))
    order = next(
        (field.value.split(",") for field in stated if (field.subgraph, field.key) == (0, "inDataNames")), None
    )
    order = order or [layer.name for layer in run.network.subgraphs[0].layers if layer.is_input and layer.name]
    by_name = {tensor.name: tensor for tensor in inputs}
    names = [name for name in order if name] or list(by_name)
    if set(names) != by_name.keys():
        return []
    try:
        return _of_tensors([path], [by_name[name] for name in names], str(path))
    except CannotAnswerError:
        return []  # such as a file of an earlier compile, at another size


def distinct(frames: Sequence[Frame]) -> list[Frame]:
    """A repeated frame adds no evidence."""
    by_content: dict[tuple[bytes, ...], Frame] = {}
    for frame in frames:
        by_content.setdefault(
            tuple(hashlib.sha1(np.ascontiguousarray(values).data).digest() for values in frame.values()), frame
        )
    return list(by_content.values())


def range_of(frames: Sequence[Frame], name: str) -> tuple[float, float]:
    return min(float(frame[name].min()) for frame in frames), max(float(frame[name].max()) for frame in frames)


def _files_in(folder: Path) -> list[Path]:
    try:
        return sorted(
            file for file in folder.iterdir() if file.suffix.lower() in _SUFFIXES and not file.name.startswith(".")
        )
    except OSError as error:
        raise ReadError(f"{folder}: {error.strerror}") from error


def _unpacked_size(path: Path) -> int:
    """0 for a file that cannot be read, of which `_load` will tell."""
    try:
        if not zipfile.is_zipfile(path):
            return path.stat().st_size
        with zipfile.ZipFile(path) as archive:
            return sum(member.file_size for member in archive.infolist())
    except (OSError, zipfile.BadZipFile):
        return 0


def _load(path: Path, inputs: Sequence[ModelInput]) -> Any:
    try:
        if path.suffix.lower() == ".bin":
            return _raw(path, inputs)
        with path.open("rb") as file:
            is_numpy = file.read(6).startswith((b"\x93NUMPY", b"PK"))
        if not is_numpy:
            raise ReadError(f"{path}: neither a photo nor a .npy, .npz or raw .bin file. {_HOW}")
        loaded = np.load(path, mmap_mode="r", allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            return loaded
        with loaded:
            return dict(loaded)
    except OSError as error:
        raise ReadError(f"{path}: {error.strerror or error}") from error
    except MemoryError as error:  # a header may promise far more than its file holds
        raise ReadError(f"{path}: its frames do not fit into memory. Give fewer frames.") from error
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise ReadError(f"{path}: damaged, or holds Python objects, which are never loaded. {_HOW}") from error


def _raw(path: Path, inputs: Sequence[ModelInput]) -> dict[str, Array]:
    """A raw file holds frame after frame, and in each frame input after input."""
    if any(None in tensor.shape for tensor in inputs):
        raise CannotAnswerError(f"{path}: a raw file needs a model whose input sizes are fixed. {_HOW}")
    # The runtime writes its calibration frames in float, whatever the model takes.
    is_the_runtimes = path.name.endswith(RUNTIME_FRAMES)
    record = np.dtype([(tensor.name, "<f4" if is_the_runtimes else tensor.dtype, tensor.shape) for tensor in inputs])
    if (size := path.stat().st_size) % record.itemsize or not size:
        wanted = listed(f"{dims(tensor.shape)} {record[tensor.name].base}" for tensor in inputs)
        raise CannotAnswerError(f"{path}: {size:,} bytes are no whole frames of {record.itemsize:,} bytes ({wanted}).")
    records = np.memmap(path, record, "r")
    return {tensor.name: records[tensor.name].astype(tensor.dtype, copy=False) for tensor in inputs}


def _split(given: Any, inputs: Sequence[ModelInput], what: str) -> list[Frame]:
    names = [tensor.name for tensor in inputs]
    if not isinstance(given, Mapping):
        given = {"arr_0": given}
    if len(names) == len(given) == 1:
        given = dict(zip(names, given.values(), strict=True))
    if missing := [name for name in names if name not in given]:
        raise CannotAnswerError(
            f"{what}: the model's input {missing[0]!r} is missing. Give a .npz with {listed(names)}."
        )
    stacks = [_stack(given[tensor.name], tensor, what) for tensor in inputs]
    if len({len(stack) for stack in stacks}) > 1:
        raise CannotAnswerError(f"{what}: the inputs have different numbers of frames: {listed(map(len, stacks))}.")
    return [dict(zip(names, frame, strict=True)) for frame in zip(*stacks, strict=True)]


def _stack(given: Any, tensor: ModelInput, what: str) -> Array:
    """One input's values, with an axis of frames before the model's own axes."""
    if isinstance(given, (list, tuple)) and len(set(map(np.shape, given))) > 1:
        raise CannotAnswerError(f"{what}: the frames differ in their shapes.")
    values = np.asarray(given)
    wanted, dtype = tensor.shape, tensor.dtype
    takes = f"the model's input {tensor.name!r} takes"
    if not values.size:
        return values.reshape(0)
    if values.dtype.kind != dtype.kind or (dtype.kind != "f" and not np.can_cast(values.dtype, dtype)):
        raise CannotAnswerError(f"{what}: the values are {values.dtype.name}, but {takes} {dtype.name}. {_HOW}")
    sizes = values.shape[max(values.ndim - len(wanted) + 1, 0) :]
    fits = len(sizes) == len(wanted) - 1 and all(
        size == (want or size) for size, want in zip(sizes, wanted[1:], strict=True)
    )
    if not fits or values.ndim > len(wanted) + 1 or values.size % ((wanted[0] or 1) * prod(sizes)):
        hint = " Put the channels first." if sizes[-1:] + sizes[:-1] == wanted[1:] else ""
        raise CannotAnswerError(f"{what}: the shape is {dims(values.shape)}, but {takes} {dims(wanted)}.{hint}")
    stack: Array = values.reshape(-1, wanted[0] or 1, *sizes).astype(dtype, copy=False)
    for number, frame in enumerate(stack):
        if not np.isfinite(frame).all():
            raise CannotAnswerError(
                f"{what}: frame {number} holds NaN or infinity as {dtype.name}. Check the preprocessing."
            )
    return stack
