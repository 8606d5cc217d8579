"""Photos become frames as in TI's wrappers. The expected values are worked out from the pictures' geometry."""

import shutil

import numpy as np
import pytest
from PIL import Image

import tidl_logparse as tl
from tests.support.photos import CONFIG
from tests.support.recorded import SAMPLE
from tidl_logparse.accuracy.frames import read_frames
from tidl_logparse.accuracy.pipeline import Pipeline, pipeline_of
from tidl_logparse.simulation.model import ModelInput

LEFT, RIGHT = (200, 100, 10), (20, 40, 60)


@pytest.fixture
def photo(tmp_path):
    """100 pixels high and 200 wide, with one colour in each half."""
    pixels = np.empty((100, 200, 3), np.uint8)
    pixels[:, :100], pixels[:, 100:] = LEFT, RIGHT
    Image.fromarray(pixels).save(tmp_path / "photo.PNG")
    return tmp_path / "photo.PNG"


def frame_of(photo, pipeline, shape, dtype):
    [frame] = read_frames(photo, [ModelInput("image", shape, np.dtype(dtype))], pipeline)
    return frame["image"][0]


@pytest.mark.parametrize(("name", "dtype"), [("yolox-am62a-10.0-16bit", "float32"), ("yolox-tda4vm-mixed", "uint8")])
def test_a_detector_gets_bgr_in_the_corner_of_a_grey_square(real, photo, name, dtype):
    frame = frame_of(photo, pipeline_of(real(name)), (1, 3, 640, 640), dtype)
    assert tuple(frame[:, 0, 0]) == tuple(frame[:, 319, 317]) == LEFT[::-1]
    assert tuple(frame[:, 319, 639]) == RIGHT[::-1]
    assert (frame[:, 320:] == 114).all()


@pytest.mark.parametrize(("name", "side"), [("deeplab-am69a-9.1", 512), ("midas-am62a-9.0-mixed", 256)])
def test_a_pair_of_sizes_stretches(real, photo, name, side):
    frame = frame_of(photo, pipeline_of(real(name)), (1, 3, side, side), "uint8")
    assert tuple(frame[:, -1, side // 2 - 3]) == LEFT
    assert tuple(frame[:, 0, side // 2 + 2]) == RIGHT


@pytest.mark.parametrize("backend", ["pil", "cv2"])
def test_the_shorter_side_is_resized_and_the_middle_is_cut_and_normalised(photo, backend):
    steps = {"backend": backend, "resize": 100, "crop": [99, 97], "data_layout": "NHWC", "reverse_channels": True}
    pipeline = Pipeline("", steps, {"input_mean": [10, 20, 30], "input_scale": [1, 0.5, 0.25]})
    frame = frame_of(photo, pipeline, (1, 99, 97, 3), "float32")
    # The crop starts at column (200 - 97 + 1) // 2 = 52, so its first 48 columns are of the left half.
    assert tuple(frame[0, 47]) == (0, 40, 42.5)
    assert tuple(frame[0, 48]) == (50, 10, -2.5)


def test_padding_in_the_middle_has_its_odd_pixel_at_the_bottom(photo):
    pipeline = Pipeline("", {"resize": 63, "resize_with_pad": True, "pad_color": 7})
    is_padding = frame_of(photo, pipeline, (1, 3, 63, 63), "uint8")[0, :, 0] == 7
    assert list(np.flatnonzero(~is_padding)[[0, -1]]) == [16, 46]


def test_without_the_preprocessing_the_yaml_to_write_is_shown_and_works(tmp_path):
    folder = shutil.copytree(SAMPLE, tmp_path / "build", ignore=shutil.ignore_patterns("config.yaml"))
    with pytest.raises(ValueError, match=r"resize: \[16, 16\]") as refusal:
        tl.simulate(folder, folder / "photos")
    (tmp_path / "mine.yml").write_text(str(refusal.value).partition("\n\n")[2])
    assert tl.simulate([folder, tmp_path / "mine.yml"], folder / "photos").frame_count == 64


def test_a_preprocessing_that_the_calibrated_range_belies_is_the_cause(tmp_path):
    (tmp_path / "raw.yaml").write_text("preprocess:\n  resize: 16\n")
    assert list(tl.simulate([SAMPLE, tmp_path / "raw.yaml"], SAMPLE / "photos").culprits["cause"]) == ["calibration"]


def test_a_damaged_photo_is_named(tmp_path):
    (tmp_path / "cut.jpg").write_bytes(b"\xff\xd8\xff")
    with pytest.raises(tl.ReadError, match=r"cut\.jpg"):
        tl.simulate(SAMPLE, tmp_path)


def test_a_config_that_was_pasted_with_hard_spaces_gives_the_same_figure(tmp_path):
    folder = shutil.copytree(SAMPLE, tmp_path / "build")
    (folder / "config.yaml").write_text(CONFIG.replace(": ", ":\xa0"), encoding="utf-8")
    assert tl.simulate(folder, SAMPLE / "photos").sqnr_db == tl.simulate(SAMPLE, SAMPLE / "photos").sqnr_db
