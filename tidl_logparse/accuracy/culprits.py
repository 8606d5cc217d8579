"""The layers that cause a build's error, and each one's cause in words."""

from typing import NamedTuple

import pandas as pd

from tidl_logparse import wording
from tidl_logparse.accuracy.tensor_errors import layers_in, noise_ratio, sqnr_db
from tidl_logparse.findings.quantisation import drowned_input, overshoot
from tidl_logparse.knowledge.layer_types import CONCAT, WITH_WEIGHTS
from tidl_logparse.network.layer import Layer
from tidl_logparse.network.network import Network
from tidl_logparse.tables.frames import make_frame, rows_of
from tidl_logparse.tables.layer_rows import identify
from tidl_logparse.tables.schema import LAYER_IDENTITY, Column, Row

SOUND_DB = 30
"""With an output above this SQNR, a network has no culprits."""
_MAX_CULPRITS = 5
MIN_NOISE_SHARE = 0.05
WIDE = 4
"""From this channel_spread on, a few channels count as far wider than the rest."""
COLUMNS = (
    *LAYER_IDENTITY,
    Column(
        "cause", "text", "calibration, rewriting, overflow, clipping, rounding, wide channels, weights or drowned input"
    ),
    Column("noise_share", "number", "the cause's share of the noise of all causes, from 0 to 1"),
    Column("alone_sqnr_db", "number", "the outputs' SQNR with only this error, on the noisiest frames; NA for traces"),
    Column("reason", "text", "the cause in words"),
)
_EQUALISE = "`tidl-logparse repair` rewrites the model for 8 bits; failing that, train with quantisation (QAT)"
CURES = {
    "calibration": "check the preprocessing of the frames and of the calibration frames",
    "rewriting": "change that part of the model, since TIDL computes it in another way",
    "overflow": "take its input off the output list",
    "clipping": "calibrate with more frames, and with frames that have the extremes of your data",
    "drowned input": "give its inputs similar ranges, or make them separate outputs",
    **dict.fromkeys(("rounding", "wide channels", "weights"), _EQUALISE),
}
"""For a cause that no option cures."""


class Culprit(NamedTuple):
    layer: Layer
    cause: str
    reason: str
    noise: float
    """Over the signal's power: at the outputs if it was simulated, and else in the layer's own tensor."""


def clipping(layer: Layer, noise: float, saturated_share: float | None) -> Culprit:
    if limit := overshoot(layer):
        reason = f"its Clip ends at {limit:.3g} and not at {layer.range_max:.3g}, which 16 bits do not cure"
        return Culprit(layer, "clipping", reason, noise)
    if layer.bits == 16 and layer.activation_traits.wraps_in_16_bits:
        return Culprit(layer, "clipping", "in 16 bits, its values beyond the calibrated range wrap around", noise)
    how_many = f"{wording.share(saturated_share)} of its values" if saturated_share else "its largest values"
    return Culprit(layer, "clipping", f"its calibrated range clips {how_many}, which 16 bits do not cure", noise)


def rounding(layer: Layer, noise: float, errors: Row) -> Culprit:
    """`errors` is the layer's row in a table of errors."""
    if drowned := drowned_input(layer):
        return drowning(layer, noise, *drowned)
    limit = f"rounding alone limits it to {wording.decibels(errors['rounding_sqnr_db'])}"
    if (spread := errors.get("channel_spread") or 1) >= WIDE:
        return Culprit(
            layer, "wide channels", f"a few channels are {spread:.0f}× as wide as the median, so {limit}", noise
        )
    return Culprit(layer, "rounding", limit, noise)


def drowning(layer: Layer, noise: float, source: Layer, bits: float) -> Culprit:
    reason = f"its input {source.name} keeps about {max(bits, 0):.0f} bits beside a far wider input"
    return Culprit(layer, "drowned input", reason, noise)


def in_errors(network: Network, errors: pd.DataFrame) -> list[Culprit]:
    """Every layer that adds noise, the worst first. Dumps show only what each layer does to its own tensor."""
    found = []
    for layer, row in zip(layers_in(errors, network), rows_of(errors), strict=True):
        if not (noise := row["noise_added"]) or noise < 0:
            continue
        by_rounding, by_clipping = (
            0 if row.get(column) is None else noise_ratio(row[column])
            for column in ("rounding_sqnr_db", "clipping_sqnr_db")
        )
        if by_clipping > max(by_rounding, noise / 4):
            found.append(clipping(layer, noise, row["saturated_share"]))
        elif by_rounding >= noise / 2 or (by_rounding and row["sqnr_lost_db"] is None):
            found.append(rounding(layer, noise, row))
        else:
            loss = f"it loses {wording.decibels(row['sqnr_lost_db'])} against its input"
            if layer.type in WITH_WEIGHTS and not layer.is_table_activation:
                found.append(Culprit(layer, "weights", f"{loss}, probably through its weights", noise))
            else:
                found.append(Culprit(layer, "rounding", loss, noise))
    return sorted(found, key=lambda culprit: -culprit.noise)


def of_traces(network: Network, errors: pd.DataFrame) -> pd.DataFrame:
    figures = zip(layers_in(errors, network), errors["sqnr_db"].fillna(0), strict=True)
    outputs = [ratio_db for layer, ratio_db in figures if any(reader.is_output for reader in layer.readers)]
    if min(outputs, default=0) < SOUND_DB:
        return table(in_errors(network, errors))
    # The wide input of a Concat keeps the SQNR high, whatever becomes of the narrow one.
    concats = (layer for layer in network.layers if layer.type == CONCAT)
    drowned = {layer: found for layer in concats if (found := drowned_input(layer))}
    return table([drowning(layer, 4 ** -max(bits, 0), source, bits) for layer, (source, bits) in drowned.items()])


def table(causes: list[Culprit], *, is_at_the_outputs: bool = False) -> pd.DataFrame:
    """The few causes that matter, the worst first. Two errors of a layer with one cause count as the larger."""
    distinct = {(cause.layer, cause.reason): cause for cause in sorted(causes, key=lambda cause: cause.noise)}
    whole = sum(cause.noise for cause in distinct.values())
    worst = sorted(distinct.values(), key=lambda cause: -cause.noise)[:_MAX_CULPRITS]
    rows = [
        identify(cause.layer)
        | {"cause": cause.cause, "noise_share": cause.noise / whole, "reason": cause.reason}
        | {"alone_sqnr_db": sqnr_db(1, cause.noise) if is_at_the_outputs else None}
        for cause in worst
        if cause.noise > MIN_NOISE_SHARE * whole
    ]
    return make_frame(COLUMNS, rows)
