"""A program written against a release keeps working."""

from tests.support.surface import RELEASED, surface


def test_the_public_surface_is_the_recorded_one():
    recorded, present = set(RELEASED.read_text(encoding="utf-8").splitlines()), surface()
    assert sorted(recorded - present) == [], "users rely on these"
    assert sorted(present - recorded) == [], "each is a new promise; record it with `python -m tests.support.surface`"
