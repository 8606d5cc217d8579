"""Does the network still do its job? Each task says how far fixed point agrees with float, and needs no labels."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tidl_logparse.accuracy import detections
from tidl_logparse.accuracy.pipeline import Pipeline
from tidl_logparse.errors import CannotAnswerError
from tidl_logparse.simulation.model import Array, Frame, Model
from tidl_logparse.wording import counted, dims, listed, share_with_margin

Outputs = dict[str, Array]
"""Of one frame, by name."""
TaskName = str | Callable[[Outputs, Outputs], float]
MIN_DETECTIONS = 10
_MAX_CLASSES = 256
_USUAL_THRESHOLD = 0.3


class Agreement(NamedTuple):
    share: float
    margin: float
    """Half of its 95 % interval, from the spread between the frames."""
    words: str

    def __str__(self) -> str:
        return share_with_margin(self.share, self.margin)


class Task:
    """For each frame and each class, a task counts what fixed point kept of float's answer, lost, and added."""

    def counts(self, wanted: Outputs, got: Outputs) -> Array:
        raise NotImplementedError

    def words(self, figure: str, kept: int, lost: int, added: int) -> str:
        raise NotImplementedError

    def distance(self, wanted: Array, got: Array) -> float:
        """Between one frame's results, by a smooth measure that follows the task better than the SQNR; or NaN."""
        return np.nan

    def doubt(self, counts: Array) -> str | None:
        """Why these frames cannot judge the task."""
        return None if counts[..., :2].any() else "The float model finds nothing in these frames"

    def agreement(self, counts: Array) -> Agreement | None:
        """`counts` has a leading axis of frames."""
        if self.doubt(counts):
            return None
        totals = counts.sum(axis=0)
        # Even frames that all agree leave room for others that do not.
        margin = max(1.96 * standard_error(without_each_frame(counts)), 2 / (totals.sum() + 2))
        figure = Agreement(float(_share(totals)), float(margin), "")
        return figure._replace(words=self.words(str(figure), *map(round, totals.sum(axis=0))))


def _share(totals: Array) -> Array:
    """The mean over the classes that occur."""
    whole = totals.sum(axis=-1)
    return np.asarray((totals[..., 0] / np.where(whole, whole, 1)).sum(-1) / np.maximum((whole > 0).sum(-1), 1))


def without_each_frame(counts: Array) -> Array:
    return _share(counts.sum(axis=0) - counts)


def standard_error(left_out: Array) -> float:
    """The jackknife's, of a figure that was computed with each frame left out in turn."""
    return float(np.sqrt((len(left_out) - 1) * left_out.var())) if len(left_out) > 1 else 0.5


@dataclass(frozen=True)
class Classification(Task):
    output: str

    def counts(self, wanted: Outputs, got: Outputs) -> Array:
        a, b = wanted[self.output], got[self.output]
        same = a == b if a.dtype.kind in "iu" else a.reshape(len(a), -1).argmax(1) == b.reshape(len(b), -1).argmax(1)
        return np.array([[same.sum(), same.size - same.sum(), 0]])

    def distance(self, wanted: Array, got: Array) -> float:
        """Hellinger's, between the classes' probabilities. The SQNR weighs most the frames that leave no doubt."""
        sides = np.array([wanted.ravel(), got.ravel()], float)
        are_probabilities = wanted.min() >= 0 and np.isclose(wanted.sum(), 1, 0.01)
        odds = np.maximum(sides, 1e-12) if are_probabilities else np.exp(sides - sides.max(axis=1, keepdims=True))
        roots = np.sqrt(odds / odds.sum(axis=1, keepdims=True))
        return float(np.square(roots[0] - roots[1]).sum())

    def words(self, figure: str, kept: int, lost: int, added: int) -> str:
        return f"the top class agrees with float on {figure} of the frames"


@dataclass(frozen=True)
class Segmentation(Task):
    output: str
    class_axis: int | None
    """None for a mask of one channel, or of class numbers."""
    threshold: float | None
    """For a mask of one channel."""

    def counts(self, wanted: Outputs, got: Outputs) -> Array:
        a, b = self._classes(wanted[self.output]), self._classes(got[self.output])
        counts = [np.bincount(pixels, minlength=_MAX_CLASSES) for pixels in (a[a == b], a[a != b], b[a != b])]
        return np.stack(counts, axis=1)[0 if self.threshold is None else 1 :]

    def _classes(self, values: Array) -> Array:
        if self.class_axis is not None:
            values = values.argmax(self.class_axis)
        elif self.threshold is not None:
            values = values > self.threshold
        return np.clip(values, 0, _MAX_CLASSES - 1).astype(np.intp).ravel()

    def words(self, figure: str, kept: int, lost: int, added: int) -> str:
        return f"the masks agree with float at a mean IoU of {figure}"


@dataclass(frozen=True)
class Detection(Task):
    decode: detections.Decoder
    threshold: float

    def counts(self, wanted: Outputs, got: Outputs) -> Array:
        a, b = (self.decode(list(outputs.values()), self.threshold) for outputs in (wanted, got))
        kept = detections.count_kept(a, b)
        return np.array([[kept, len(a.scores) - kept, len(b.scores) - kept]])

    def doubt(self, counts: Array) -> str | None:
        found = int(counts[..., :2].sum())
        return None if found >= MIN_DETECTIONS else f"The float model makes only {counted(found, 'detection')} here"

    def words(self, figure: str, kept: int, lost: int, added: int) -> str:
        return f"the detections agree with float to {figure}: {kept:,} of {kept + lost:,} kept, and {added:,} added"


@dataclass(frozen=True)
class OwnMeasure(Task):
    measure: Callable[[Outputs, Outputs], float]

    def counts(self, wanted: Outputs, got: Outputs) -> Array:
        share = float(self.measure(wanted, got))
        if not 0 <= share <= 1:
            raise CannotAnswerError(f"A task's function must give a share from 0 to 1, not {share}.")
        return np.array([[share, 1 - share, 0]])

    def words(self, figure: str, kept: int, lost: int, added: int) -> str:
        return f"by your measure, the outputs agree with float to {figure}"


class _Example(NamedTuple):
    """One frame in float, from which a task is recognised."""

    model: Model
    frame: Frame
    outputs: Outputs
    pipeline: Pipeline

    @property
    def sides(self) -> tuple[int, ...]:
        shape = next(iter(self.frame.values())).shape
        return shape[1:3] if shape[-1] <= 3 else shape[2:]

    @property
    def last_operators(self) -> set[str]:
        return {node.op_type for node in self.model.nodes[-3:]}


def _classification(example: _Example, *, is_asked_for: bool) -> Task | None:
    """An embedding has the shape of class scores too."""
    (name, values), *others = example.outputs.items()
    is_a_vector = sum(size > 1 for size in values.shape[1:]) == 1 or (values.dtype.kind in "iu" and values.size == 1)
    says_so = re.search("(?i)logit|prob|class", name) or {"Softmax", "ArgMax"} & example.last_operators
    is_sure = not others and (says_so or values.size in (1000, 1001))
    return Classification(name) if is_a_vector and (is_asked_for or is_sure) else None


def _segmentation(example: _Example, *, is_asked_for: bool) -> Task | None:
    """A depth map or a picture has the shape of a mask too."""
    (name, values), *others = example.outputs.items()
    axes = [axis for axis, size in enumerate(values.shape) if axis and size > 1]
    if len(axes) not in (2, 3):
        return None
    says_so = bool(re.search("(?i)seg|mask|class|logit", name) or {"Softmax", "ArgMax"} & example.last_operators)
    if len(axes) == 3:
        task = Segmentation(name, min(axes[0], axes[-1], key=lambda axis: values.shape[axis] in example.sides), None)
    elif values.dtype.kind in "iu" or "ArgMax" in example.last_operators:
        task = Segmentation(name, None, None)
    else:
        task = Segmentation(name, None, 0.5 if "Sigmoid" in example.last_operators else 0)
        says_so |= bool(task.threshold and np.mean(np.abs(values - 0.5) > 0.4) > 0.9)
    return task if is_asked_for or (says_so and not others) else None


def _detection(example: _Example, *, is_asked_for: bool) -> Task | None:
    outputs = list(example.outputs.values())
    stated = example.pipeline.postprocess.get("detection_threshold")
    threshold = float(stated) if isinstance(stated, (int, float)) else None
    if decoder := detections.yolo_decoder(outputs, example.sides):
        return Detection(decoder, threshold or detections.YOLO_THRESHOLD)
    has_nms = any(node.op_type == "NonMaxSuppression" for node in example.model.nodes)
    if (has_nms or is_asked_for) and detections.are_final_boxes(outputs):
        return Detection(detections.final_boxes, threshold or _USUAL_THRESHOLD)
    return None


_TASKS = {"detection": _detection, "classification": _classification, "segmentation": _segmentation}


def find_task(asked: TaskName | None, model: Model, frame: Frame, pipeline: Pipeline) -> Task | None:
    """The task that the user names, or that param.yaml names, or that the outputs show beyond doubt."""
    if callable(asked):
        return OwnMeasure(asked)
    if asked is not None and asked.lower() not in _TASKS:
        raise CannotAnswerError(f"The task is {listed(_TASKS)} or a function, not {asked!r}.")
    outputs = dict(zip(model.outputs, model.up_to(model.outputs).results(frame), strict=True))
    example = _Example(model, frame, outputs, pipeline)
    if make := _TASKS.get((asked or pipeline.task_type).lower()):
        task = make(example, is_asked_for=True)
        if task is None and asked:
            shapes = listed(dims(values.shape) for values in outputs.values())
            raise CannotAnswerError(f"We know no {asked} with the outputs {shapes}. In Python, give your own function.")
        return task
    return next(filter(None, (make(example, is_asked_for=False) for make in _TASKS.values())), None)
