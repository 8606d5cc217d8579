"""Readers of source models. Each needs an optional extra."""

from pathlib import PurePath

from tidl_logparse.errors import ReadError, import_extra
from tidl_logparse.models.model import Model
from tidl_logparse.sources.file import File

_FORMATS = {".onnx": "onnx", ".tflite": "tflite"}


def model_format(file: File) -> str | None:
    return _FORMATS.get(PurePath(file.name).suffix.lower())


def read_model(file: File, format_name: str) -> Model:
    import_extra(format_name, extra=format_name)
    if format_name == "onnx":
        from tidl_logparse.models.onnx_reader import read
    else:
        from tidl_logparse.models.tflite_reader import read

    content = bytes(file.read())
    try:
        return read(file, content)
    except Exception as error:  # protobuf, flatbuffers and numpy each fail in ways of their own
        reason = "a Git LFS pointer" if content.startswith(b"version https://git-lfs") else "damaged, or not one"
        raise ReadError(f"{file.source}: cannot be read as a model in {format_name} format: it is {reason}") from error
