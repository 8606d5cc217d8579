"""What a build's ranges and scales prove without frames."""

import pytest

import tidl_logparse as tl
from tests.support.artifacts import artifact_files, binary_files, write_files
from tests.support.network import Network
from tests.support.reading import codes


def build(folder, input_range=(-2.1, 2.6), scores=(0, 200), clip_scale=256 / 6):
    net = Network()
    x = net.add("Data", "image", (), (3, 8, 8), 0, element_type="float32")
    x = net.add("DataConvert", "image_netFormat", [x], (3, 8, 8), element_type="int8", float_range=input_range)
    x = net.conv("stem", x, 4)
    vars(net.layers[x]).update(activation="Clip", float_range=(0, 6), scale=clip_scale)
    branches = net.conv("boxes", x, 4), net.conv("scores", x, 4)
    net.layers[branches[1]].float_range = scores
    net.output(net.concat("joined", *branches))
    return tl.read(write_files(folder, artifact_files(net) | binary_files(net)))


@pytest.mark.parametrize(
    ("change", "code"),
    [
        ({}, None),
        ({"input_range": (0, 255)}, None),
        ({"input_range": (16, 235)}, None),
        ({"input_range": (0, 0)}, "calibration-input"),
        ({"input_range": (-2.1, -1.4)}, "calibration-input"),
        ({"scores": (0, 1)}, "drowned-input"),
        ({"clip_scale": 128 / 6}, "clip-overshoots"),
    ],
)
def test_each_sign_has_its_finding(tmp_path, change, code):
    found = set(codes(build(tmp_path, **change))) & {"calibration-input", "drowned-input", "clip-overshoots"}
    assert found == ({code} if code else set())


@pytest.mark.parametrize(("after", "moved"), [((0, 255), True), ((0, 1), True), ((-1.9, 2.6), False)])
def test_diff_leads_with_a_moved_input_range(cli, tmp_path, after, moved):
    build(tmp_path / "a"), build(tmp_path / "b", input_range=after)
    headline = cli("diff", "a", "b", folder=tmp_path, columns=200).out.splitlines()[0]
    assert ("range of the input image went from [-2.1 to 2.6]" in headline) == moved
