"""The error of each tensor against float. Trace dumps and the simulation both make their table here."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import product
from math import inf, log10, sqrt
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tidl_logparse import wording
from tidl_logparse.errors import CannotAnswerError
from tidl_logparse.inputs.source_model import channel_spread
from tidl_logparse.knowledge.layer_types import CONSTANT
from tidl_logparse.network.layer import Layer
from tidl_logparse.network.network import Network
from tidl_logparse.simulation.description import NumberFormat, Range
from tidl_logparse.tables.frames import make_frame
from tidl_logparse.tables.layer_rows import identify
from tidl_logparse.tables.schema import CHANNEL_SPREAD, ELEMENT_TYPE, LAYER_IDENTITY, Column, Row, Table

_TENTHS = "{:.1f}".format
COLUMNS = (
    *LAYER_IDENTITY,
    ELEMENT_TYPE,
    Column("sqnr_db", "number", "signal to quantisation noise; inf if the tensor equals float", "SQNR", _TENTHS),
    Column("sqnr_lost_db", "number", "the SQNR of the layer's worst input, less that of its output", "lost", _TENTHS),
    Column("channel_sqnr_db", "number", "the SQNR of the median channel"),
    Column("rounding_sqnr_db", "number", "the SQNR if the float tensor were only rounded; of the median channel, "
           "if lower", "rounding", _TENTHS),
    Column("noise_added", "number", "an estimate of the noise that the layer causes, over its signal's power"),
    Column("cosine", "number", "cosine similarity of the two tensors", "cosine", "{:.3f}".format),
    Column("max_error", "number", "the largest absolute difference, in real values"),
    Column("saturated_share", "number", "values at a limit of their type, from 0 to 1; a ReLU's zeros do not count",
           "saturated", wording.share),
    Column("problem", "text", "why the tensor has no figures"),
    Column("clipping_sqnr_db", "number", "the SQNR if the float tensor were only clipped to the limits of its type"),
    CHANNEL_SPREAD,
)  # fmt: skip
ERRORS = Table("errors", "tensor", "", COLUMNS)
_BLOCK = 1 << 15
_AMPLIFICATION = 4
"""A sound layer can make the noise that it inherits this much stronger against its signal: 6 dB."""


class NotComparableError(Exception):
    """The message says why, in a few words."""


@dataclass(frozen=True)
class Values:
    stored: NDArray[Any]
    scale: float = 1.0
    zero_point: int = 0

    def blocks(self, channels: int, plane: int) -> Iterator[tuple[slice, NDArray[np.float64]]]:
        """Real values, a row for each of some channels. A block is small, so a mapped file is never held whole."""
        rows = max(_BLOCK // plane, 1)
        for image in self.stored.reshape(-1, channels, plane):
            for first, start in product(range(0, channels, rows), range(0, plane, _BLOCK)):
                block = image[first : first + rows, start : start + _BLOCK].astype(np.float64)
                yield slice(first, first + rows), (block - self.zero_point) / self.scale


def format_of(layer: Layer) -> NumberFormat | None:
    if layer.element_type not in ("uint8", "int8", "uint16", "int16") or not layer.scale or not layer.bits:
        return None
    # The files print a scale in decimal digits, and whether a Clip clips can hang on its last binary digit.
    scale = float(np.float32(layer.scale))
    return NumberFormat(scale, layer.bits, layer.element_type.startswith("int"), layer.zero_point or 0)


def _useful_bounds(layer: Layer) -> Range | None:
    """Values beyond these make no difference, because only table activations read the tensor."""
    bounds = {reader.activation_traits.useful_inputs for reader in layer.readers}
    return bounds.pop() if len(bounds) == 1 else None


class TensorError:
    """Sums up the errors of one tensor, frame by frame."""

    def __init__(self, layer: Layer, number_format: NumberFormat | None) -> None:
        self.layer, self.format = layer, number_format
        self.channels = layer.out_shape.c if layer.out_shape.dims and layer.out_shape.c else 1
        self.signal, self.noise, self.rounding, self.reach = np.zeros((4, self.channels))
        self.total = self.power = self.product = self.clipping = self.largest = 0.0
        self.saturated = self.count = 0

    def add(self, exact: Values, fixed: Values) -> None:
        if exact.stored.size != fixed.stored.size:
            raise NotComparableError(f"the dumps hold {exact.stored.size:,} and {fixed.stored.size:,} values")
        shape = self.layer.out_shape
        plane = (shape.h or 1) * (shape.w or 1) if self.channels > 1 else exact.stored.size
        # What a table activation ignores is no error, and an asymmetric build clips it on purpose.
        bounds = _useful_bounds(self.layer)
        blocks = zip(exact.blocks(self.channels, plane), fixed.blocks(self.channels, plane), strict=True)
        with np.errstate(invalid="ignore", over="ignore"):
            for (channels, wanted), (_, got) in blocks:
                if bounds:
                    self._add_block(channels, np.clip(wanted, *bounds), np.clip(got, *bounds))
                else:
                    self._add_block(channels, wanted, got)

    def _add_block(self, channels: slice, wanted: NDArray[np.float64], got: NDArray[np.float64]) -> None:
        error = got - wanted
        self.signal[channels] += _row_powers(wanted)
        self.noise[channels] += _row_powers(error)
        self.reach[channels] = np.maximum(self.reach[channels], np.abs(wanted).max(axis=1))
        self.total += float(wanted.sum())
        self.power += float(_row_powers(got).sum())
        self.product += float(np.einsum("ij,ij->", wanted, got))
        self.largest = max(self.largest, float(np.abs(error).max()))
        self.count += wanted.size
        if self.format:
            scale, (bottom, top) = self.format.scale, self.format.limits
            self.rounding[channels] += _row_powers(np.rint(wanted * scale) / scale - wanted)
            self.clipping += float(_row_powers(np.clip(wanted, bottom / scale, top / scale) - wanted).sum())
            self.saturated += int(np.count_nonzero(got > (top - 0.5) / scale))
            if bottom and not _useful_bounds(self.layer):
                self.saturated += int(np.count_nonzero(got < (bottom + 0.5) / scale))

    def row(self) -> Row:
        """`varying_share` is the part of the signal's power that is left without its mean."""
        signal = float(self.signal.sum())
        if not np.isfinite(signal + self.noise.sum()):
            raise NotComparableError("a dump holds values that are not finite")
        if self.noise.any() and not signal:
            raise NotComparableError("the float tensor is all zeros")
        row: Row = {
            "sqnr_db": sqnr_db(signal, self.noise.sum()),
            "channel_sqnr_db": self._median_channel_db(self.noise),
            "cosine": self.product / sqrt(signal * self.power) if signal and self.power else None,
            "max_error": self.largest,
            "channel_spread": channel_spread(self.reach),
            "varying_share": 1 - self.total**2 / self.count / signal if signal else 1.0,
        }
        if self.format:
            row["element_type"] = self.format.element_type
            row["rounding_sqnr_db"] = min(sqnr_db(signal, self.rounding.sum()), self._median_channel_db(self.rounding))
            row["clipping_sqnr_db"] = sqnr_db(signal, self.clipping)
            row["saturated_share"] = self.saturated / self.count
        return row

    def _median_channel_db(self, noise: NDArray[np.float64]) -> float:
        alive = self.signal > 0
        return sqnr_db(1, float(np.median(noise[alive] / self.signal[alive]))) if alive.any() else inf


def sqnr_db(signal: float, noise: float) -> float:
    if not (signal and noise):
        return -inf if noise else inf
    return 10 * log10(signal / noise)


def noise_ratio(ratio_db: float) -> float:
    return float(10 ** (-ratio_db / 10))


def error_table(rows: dict[Layer, Row], usual_bits: int, is_never_compared: Callable[[Layer], bool]) -> pd.DataFrame:
    """Behind a tensor that can never be compared, a layer is judged against the last one that could."""
    stand_ins: dict[Layer, list[Layer]] = {}
    for layer, row in rows.items():
        producers = (producer for producer in layer.producers if producer in rows and producer.type != CONSTANT)
        sources = dict.fromkeys(source for producer in producers for source in stand_ins.get(producer, [producer]))
        if "sqnr_db" in row and layer.type != CONSTANT:
            inputs = [rows[source] for source in sources]
            is_linked = layer.inputs is not None and len(layer.producers) == len(layer.inputs)
            are_known = is_linked and all("sqnr_db" in tensor for tensor in inputs)
            row["sqnr_lost_db"] = _lost_db(row, inputs, layer.bits or usual_bits) if are_known else None
            row["noise_added"] = _noise_added(row, inputs if are_known else None)
        elif is_never_compared(layer):
            stand_ins[layer] = list(sources)
    for row in rows.values():
        row.pop("varying_share", None)
    return make_frame(
        COLUMNS, (identify(layer) | {"element_type": layer.element_type} | row for layer, row in rows.items())
    )


def layers_in(errors: pd.DataFrame, network: Network) -> list[Layer]:
    """The layer of each row of a table of errors."""
    by_key = {layer.key: layer for layer in network.layers}
    if not (isinstance(errors, pd.DataFrame) and {"subgraph", "layer"} <= set(errors)):
        raise CannotAnswerError("The errors must be the table that `compare_traces` gives.")
    keys = list(zip(errors["subgraph"], errors["layer"], strict=True))
    if not by_key.keys() >= set(keys):
        raise CannotAnswerError(f"These errors were not measured for {network.name}.")
    return [by_key[key] for key in keys]


def _row_powers(block: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.asarray(np.einsum("ij,ij->i", block, block))


def _lost_db(output: Row, inputs: list[Row], bits: int) -> float:
    worst_input_db = min((tensor["sqnr_db"] for tensor in inputs), default=inf)
    if worst_input_db == inf:
        # Against an exact input, every layer would lose infinitely much. Take the best that its width allows.
        worst_input_db = max(6.02 * bits + 1.76, output["sqnr_db"])
    return 0.0 if output["sqnr_db"] == inf else float(worst_input_db - output["sqnr_db"])


def _noise_added(output: Row, inputs: list[Row] | None) -> float | None:
    """The noise of its own rounding, which shows even behind another culprit; or more, if its inputs explain less."""
    signs = []
    if "rounding_sqnr_db" in output:
        signs.append(min(noise_ratio(output["rounding_sqnr_db"]), _noise(output)))
    if inputs is not None:
        # A layer may cancel its input's mean, and keep all of the noise.
        inherited = max((_noise(tensor) / max(tensor["varying_share"], 1e-3) for tensor in inputs), default=0)
        signs.append(max(_noise(output) - _AMPLIFICATION * inherited, 0))
    return max(signs, default=None)


def _noise(tensor: Row) -> float:
    """A few channels far larger than the rest hide the others' error from the SQNR. The median channel shows it."""
    return noise_ratio(min(tensor["sqnr_db"], tensor["channel_sqnr_db"]))
