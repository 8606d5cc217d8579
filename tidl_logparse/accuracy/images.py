"""Makes frames of photos, in the steps of TI's wrappers."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from tidl_logparse.accuracy.pipeline import Pipeline
from tidl_logparse.errors import CannotAnswerError, ReadError, import_extra
from tidl_logparse.simulation.model import Array, ModelInput
from tidl_logparse.wording import dims

SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".webp", ".tif", ".tiff")
Size = tuple[int, int]
"""The height and the width."""
_TEMPLATE = """No file says how photos become frames. Write that into a YAML file, and give it as one more path:

preprocess:
  backend: pil  # or cv2
  resize: [{height}, {width}]  # one number sets the shorter side
  crop: [{height}, {width}]
  data_layout: {layout}
  reverse_channels: false  # true gives BGR
session:
  input_mean: [123.675, 116.28, 103.53]  # these are ImageNet's; use your own
  input_scale: [0.017125, 0.017507, 0.017429]"""


@dataclass(frozen=True)
class Preprocessing:
    pipeline: Pipeline
    tensor: ModelInput

    def __post_init__(self) -> None:
        if not self.pipeline.preprocess:
            is_channels_last = self.tensor.shape[-1] == 3
            height, width = (None, None, *self.tensor.shape[: -1 if is_channels_last else None])[-2:]
            layout = "NHWC" if is_channels_last else "NCHW"
            raise CannotAnswerError(_TEMPLATE.format(height=height or 224, width=width or 224, layout=layout))

    def frame(self, path: Path) -> Array:
        """Without a batch axis."""
        try:
            return self._as_tensor(self._cropped(self._resized(path)))
        except (CannotAnswerError, ReadError):
            raise
        except (TypeError, ValueError) as error:
            raise CannotAnswerError(f"{self.pipeline.source}: the preprocessing cannot be applied: {error}") from error

    def _option(self, name: str) -> Any:
        return self.pipeline.preprocess.get(name)

    def _resized(self, path: Path) -> Array:
        pads, *where = np.ravel(np.array(self._option("resize_with_pad"), object))
        # Older files name no backend. Only OpenCV's can pad, and the other is the wrappers' default.
        backend = str(self._option("backend") or ("cv2" if pads else "pil")).lower()
        if backend not in _BACKENDS:
            raise ValueError(f"the backend is pil or cv2, not {backend}")
        decode, resize = _BACKENDS[backend]
        pixels = decode(path)
        if not (wanted := self._option("resize")):
            return pixels
        size = _new_size(pixels.shape[:2], wanted, fits_inside=bool(pads))
        pixels = resize(pixels, size, self._option("interpolation"))
        if not pads:
            return pixels
        padded = np.full((*_pair(wanted), 3), self._option("pad_color") or 0, np.uint8)
        top, left = (0, 0) if where == ["corner"] else np.subtract(padded.shape[:2], size) // 2
        padded[top : top + size[0], left : left + size[1]] = pixels
        return padded

    def _cropped(self, pixels: Array) -> Array:
        if not self._option("crop"):
            return pixels
        height, width = _pair(self._option("crop"))
        top, left = (pixels.shape[0] - height + 1) // 2, (pixels.shape[1] - width + 1) // 2
        if height > pixels.shape[0] or width > pixels.shape[1]:
            raise ValueError(f"a crop of {dims((height, width))} is larger than a photo of {dims(pixels.shape[:2])}")
        return pixels[top : top + height, left : left + width]

    def _as_tensor(self, pixels: Array) -> Array:
        values = pixels[..., ::-1] if self._option("reverse_channels") else pixels
        mean, scale = (self.pipeline.session.get(name) for name in ("input_mean", "input_scale"))
        # A model that takes integers has this step folded in, whatever input_optimization says.
        if self.tensor.dtype.kind == "f" and mean is not None and scale is not None:
            values = (values - np.array(mean, np.float32)) * np.array(scale, np.float32)
        is_channels_last = str(self._option("data_layout")).upper() == "NHWC"
        return (values if is_channels_last else values.transpose(2, 0, 1)).astype(self.tensor.dtype)


def _pair(size: Any) -> Size:
    height, width = size if isinstance(size, list) else (size, size)
    return int(height), int(width)


def _new_size(old: tuple[int, ...], wanted: Any, *, fits_inside: bool) -> Size:
    """One side gets the wanted size, and the other is truncated. Only a pair without padding stretches."""
    (height, width), (new_height, new_width) = old, _pair(wanted)
    if isinstance(wanted, list) and not fits_inside:
        return new_height, new_width
    is_wider = width * new_height >= height * new_width
    if is_wider == fits_inside:
        return max(new_width * height // width, 1), new_width
    return new_height, max(new_height * width // height, 1)


def _decode_with_pillow(path: Path) -> Array:
    try:
        with Image.open(path) as photo:
            return np.asarray(photo.convert("RGB"))
    except (OSError, Image.DecompressionBombError) as error:
        raise ReadError(f"{path}: the photo cannot be read: {error}") from error


def _resize_with_pillow(pixels: Array, size: Size, interpolation: int | None) -> Array:
    return np.asarray(Image.fromarray(pixels).resize(size[::-1], interpolation or Image.Resampling.BILINEAR))


def _decode_with_opencv(path: Path) -> Array:
    if (pixels := import_extra("cv2", "opencv").imread(str(path))) is None:
        raise ReadError(f"{path}: the photo cannot be read")
    return np.ascontiguousarray(pixels[..., ::-1])


def _resize_with_opencv(pixels: Array, size: Size, interpolation: int | None) -> Array:
    cv2 = import_extra("cv2", "opencv")
    try:
        return np.asarray(cv2.resize(pixels, size[::-1], interpolation=interpolation or cv2.INTER_LINEAR))
    except cv2.error as error:
        raise ValueError(f"OpenCV cannot resize to {dims(size)} with the interpolation {interpolation}") from error


_BACKENDS = {"pil": (_decode_with_pillow, _resize_with_pillow), "cv2": (_decode_with_opencv, _resize_with_opencv)}
