"""Reads the boxes out of a detector's outputs, and pairs the boxes of two runs."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from tidl_logparse.simulation.model import Array

YOLO_THRESHOLD = 0.25
_SAME_OBJECT, _SUPPRESSED = 0.5, 0.45
"""As intersections over unions."""
_MAX_CANDIDATES = 1000


class Boxes(NamedTuple):
    corners: Array
    scores: Array
    labels: Array

    def take(self, rows: Array | list[int]) -> "Boxes":
        return Boxes(*(column[rows] for column in self))

    def above(self, threshold: float) -> "Boxes":
        """The best first."""
        order = np.argsort(-self.scores, kind="stable")[:_MAX_CANDIDATES]
        return self.take(order[self.scores[order] > threshold])


Decoder = Callable[[Sequence[Array], float], Boxes]


def final_boxes(outputs: Sequence[Array], threshold: float) -> Boxes:
    """Four corners, and then a score and a label in either order, in one output or in several."""
    boxes = max(outputs, key=lambda values: (values.size, values.ndim))
    table = boxes.reshape(-1, boxes.shape[-1])
    others = [values.ravel() for values in outputs if values is not boxes and values.size == len(table)]
    columns = [*table.T[4:6], *others]
    is_whole = [np.array_equal(column, np.rint(column)) for column in columns]
    scores = columns.pop(is_whole.index(False) if False in is_whole else 0)
    return Boxes(table[:, :4], scores, columns[0] if columns else np.zeros(len(table))).above(threshold)


def are_final_boxes(outputs: Sequence[Array]) -> bool:
    boxes = max(outputs, key=lambda values: (values.size, values.ndim))
    if boxes.ndim < 2 or boxes.shape[-1] < 4:
        return False
    rows = boxes.size // boxes.shape[-1]
    return boxes.shape[-1] in (5, 6) or any(values is not boxes and values.size == rows for values in outputs)


def yolo_v8(outputs: Sequence[Array], threshold: float) -> Boxes:
    rows = outputs[0][0].T
    return _suppressed(rows[:, :4], rows[:, 4:], threshold)


def yolo_v5(outputs: Sequence[Array], threshold: float) -> Boxes:
    rows = outputs[0][0]
    return _suppressed(rows[:, :4], rows[:, 4:5] * rows[:, 5:], threshold)


def yolo_decoder(outputs: Sequence[Array], sides: Sequence[int]) -> Decoder | None:
    """Ultralytics' joined output has a row for each anchor of its grids. `sides` are the input's."""
    if outputs[0].ndim != 3 or len(sides) != 2:
        return None
    cells = np.cumsum([-(-sides[0] // stride) * -(-sides[1] // stride) for stride in (8, 16, 32, 64)])[2:]
    _, rows, columns = outputs[0].shape
    if columns in cells and rows > 4 and _are_scores(outputs[0][0, 4:]):
        return yolo_v8
    return yolo_v5 if rows in 3 * cells and columns > 5 and _are_scores(outputs[0][0, :, 4:]) else None


def _are_scores(values: Array) -> bool:
    return bool(values.min() >= 0 and values.max() <= 1)


def _suppressed(centres_and_sizes: Array, by_class: Array, threshold: float) -> Boxes:
    centres, sizes = centres_and_sizes[:, :2], centres_and_sizes[:, 2:]
    corners = np.hstack([centres - sizes / 2, centres + sizes / 2])
    boxes = Boxes(corners, by_class.max(axis=1), by_class.argmax(axis=1)).above(threshold)
    overlaps = _overlaps(boxes, boxes) > _SUPPRESSED
    kept: list[int] = []
    for row in range(len(overlaps)):
        if not overlaps[row, kept].any():
            kept.append(row)
    return boxes.take(kept)


def count_kept(wanted: Boxes, got: Boxes) -> int:
    """Each box stands for at most one of the other run."""
    overlaps, kept = _overlaps(wanted, got), 0
    for row in overlaps:
        if row.size and row.max() > _SAME_OBJECT:
            overlaps[:, row.argmax()] = 0
            kept += 1
    return kept


def _overlaps(a: Boxes, b: Boxes) -> Array:
    """Each pair's intersection over its union; 0 for different classes."""
    starts = np.maximum(a.corners[:, None, :2], b.corners[None, :, :2])
    ends = np.minimum(a.corners[:, None, 2:], b.corners[None, :, 2:])
    common = np.clip(ends - starts, 0, None).prod(axis=2)
    areas_a, areas_b = ((boxes.corners[:, 2:] - boxes.corners[:, :2]).prod(axis=1) for boxes in (a, b))
    unions = np.maximum(areas_a[:, None] + areas_b - common, 1e-12)
    return np.asarray(common / unions * (a.labels[:, None] == b.labels))
