"""Which frames calibrate, and whether those can be the frames that the build was calibrated with."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from tidl_logparse.findings.quantisation import has_moved
from tidl_logparse.network.layer import Range
from tidl_logparse.simulation.frames import range_of
from tidl_logparse.simulation.graph import Frame
from tidl_logparse.simulation.recipe import Recipe

SEEN, UNSEEN = slice(0, None, 2), slice(1, None, 2)
"""Of the frames: those that may be used to calibrate and to search, and those that are kept for checking."""
_USUAL_FRAMES = 20
"""The runtime's default for calibration_frames."""


@dataclass(frozen=True)
class FrameChoice:
    frames: Sequence[Frame]
    given: Sequence[Frame]
    """The calibration frames, if the user gave any."""
    built: Recipe
    built_ranges: dict[str, Range]
    """Of the inputs."""

    def for_a_compile(self, recipe: Recipe) -> Sequence[Frame]:
        if self.given:
            return self.given[: recipe.frames]
        return self.frames[SEEN][: recipe.frames or _USUAL_FRAMES]

    def for_a_replay(self, recipe: Recipe) -> Sequence[Frame]:
        """Frames of another calibration would spoil the corrected biases of the build."""
        frames = self.for_a_compile(recipe)
        return self.frames[SEEN][: len(frames)] if self.are_given_of_another_build else frames

    @cached_property
    def are_given_of_another_build(self) -> bool:
        return bool(self.given) and not self._fit_the_build(self.for_a_compile(self.built))

    def keeps_the_built_ranges(self, recipe: Recipe) -> bool:
        """Without the compile's own frames, its ranges are still known for its own way of calibrating."""
        return not self.given and recipe.finds_ranges_as(self.built) and self._frames_fit_the_build

    @cached_property
    def _frames_fit_the_build(self) -> bool:
        return self._fit_the_build(self.frames)

    def _fit_the_build(self, frames: Sequence[Frame]) -> bool:
        names = self.built_ranges.keys() & frames[0].keys()
        return not any(has_moved(self.built_ranges[name], range_of(frames, name)) for name in names)
