"""TIDL's rules for widening, on networks of a few layers."""

from dataclasses import replace

import pytest

from tidl_logparse.errors import CannotAnswerError
from tidl_logparse.knowledge.option_names import Style
from tidl_logparse.network.harms import harms
from tidl_logparse.network.layer import Layer
from tidl_logparse.network.network import Network
from tidl_logparse.network.subgraph import Subgraph
from tidl_logparse.network.widening import Widener, is_flexible, is_guessed

GELU = {"activation": "TIDL_GELU"}


def layer(kind, name="", *inputs, element_type="uint8", **fields):
    return Layer(0, "log", None, f"TIDL_{kind}Layer", name, inputs=inputs, element_type=element_type, **fields)


def conv(name, source):
    return layer("Convolution", name, source)


def rules(*layers, bits=8, release="11_02"):
    """The layers name their inputs. The first layer is an input called `in`."""
    layers = [layer("Data", "in"), *layers]
    ids = {own.name: at for at, own in enumerate(layers) if not own.is_output}
    layers = [
        replace(layer, number=at, data_id=at, inputs=tuple(map(ids.get, layer.inputs)), producers=[], readers=[])
        for at, layer in enumerate(layers)
    ]
    return Widener(Network("net", [Subgraph(0, layers, complete=True)], 1, None, bits, release))


def names(layers):
    return " ".join(sorted(own.name for own in layers))


def barriers(plan):
    return " ".join(f"{barrier.producer.name}>{barrier.reader.name}" for barrier in plan.barriers)


def test_a_pooling_of_unknown_kind_is_flexible_only_if_global():
    assert [is_flexible(layer("Pooling", kernel=(size, size))) for size in (0, 2)] == [True, False]


def test_only_undescribed_poolings_and_batch_norms_are_guessed():
    layers = [layer("Pooling"), layer("BatchNorm"), layer("Pooling", is_described=True), layer("Convolution")]
    assert list(map(is_guessed, layers)) == [True, True, False, False]


@pytest.mark.parametrize(
    ("kind", "source", "element_type", "bits", "can"),
    [
        ("Reshape", "a", "int16", 8, True),
        ("Reshape", "a", "int32", 32, False),
        ("Reshape", "a", "float32", 8, False),
        ("Reshape", "a", "float32", 32, True),
        ("Convolution", "a", "float32", 32, True),
        ("DataConvert", "a", "float32", 32, False),
        ("DataConvert", "in", "float32", 32, True),
        ("DetectionOutput", "in", "float32", 32, False),
        ("Reshape", "a", None, 8, True),
        ("Data", "a", None, 8, True),
        ("DataConvert", "a", None, 8, False),
        ("DataConvert", "in", None, 8, True),
    ],
)
def test_what_is_float_in_an_8_bit_build_stays_float(kind, source, element_type, bits, can):
    found = rules(conv("a", "in"), layer(kind, "b", source, element_type=element_type), bits=bits)
    assert found.can_widen(found.network.layers[-1]) == can


def test_names_cannot_be_followed_without_links():
    unlinked = Subgraph(0, [Layer(0, "log", None, name="a")], complete=False)
    with pytest.raises(CannotAnswerError, match="which layer feeds which"):
        Widener(Network("net", [unlinked], 1, None, 8, None)).find("a")


def test_an_inputs_name_means_its_convert_and_a_barriers_name_its_producer():
    barrier = layer("DataConvert", "a__1", "a", element_type="int16")
    assert names(rules(conv("a", "in"), barrier).find("a__1")) == "a"
    net = rules(conv("a", "in"), layer("Data", "a", "a", is_output=True))
    assert [own.number for own in net.find("a")] == [1]


@pytest.mark.parametrize(("release", "found"), [("11_02", "a>b"), ("12_00", "a>b"), ("11_01", ""), (None, "")])
def test_barriers_come_with_release_11_2(release, found):
    net = rules(layer("Reshape", "a", "in"), layer("Reshape", "b", "a"), release=release)
    assert barriers(net.apply("b,")) == found


def test_every_name_of_a_sequence_but_the_last_makes_barriers():
    net = rules(layer("Reshape", "a", "in"), layer("Reshape", "b", "a"), conv("c", "b"), conv("d", "c"))
    assert [barriers(net.apply(listed)) for listed in (["d", "b", "c"], ["d", "c", "b"])] == ["a>b", ""]


@pytest.mark.parametrize(
    ("other", "outputs", "found"),
    [
        (layer("Convolution", "b", "in"), "a b c", ""),
        (layer("DataConvert", "b", "in"), "a b c", ""),
        (layer("ConstData", "b"), "a b c", ""),
        (layer("Reshape", "b", "in", element_type="int32"), "a c", ""),
        (layer("Reshape", "b", "in"), "a c", "b>c"),
    ],
)
def test_only_a_rigid_neighbour_is_put_behind_a_barrier(other, outputs, found):
    plan = rules(conv("a", "in"), other, layer("Concat", "c", "a", "b")).apply("a,")
    assert names(plan.outputs) == outputs
    assert barriers(plan) == found


def test_barriers_follow_the_spread_through_rigid_layers_only():
    def found(kind):
        layers = conv("a", "in"), layer(kind, "b", "a"), layer("Reshape", "c", "in"), layer("Concat", "d", "b", "c")
        return barriers(rules(layer("ConstData", "first"), *layers).apply("a,"))

    assert [found("Reshape"), found("Convolution"), found("GridSample")] == ["c>d", "", ""]


@pytest.mark.parametrize(("listed", "split"), [("a", "gelu"), ("gelu", "gelu"), ("a gelu", ""), ("b", "")])
def test_a_gelu_is_split_if_only_one_side_is_wide(listed, split):
    net = rules(conv("a", "in"), layer("BatchNorm", "gelu", "a", **GELU), conv("b", "gelu"))
    assert names(harm.layer for harm in harms(net.network, net.apply(listed), Style.SYMMETRIC)) == split


@pytest.mark.parametrize(
    ("listed", "outputs", "reading", "weights"),
    [
        ("a", "a add b", "add c", "a b c"),
        ("c", "c gelu", "d gelu", "c d gelu"),
        ("gelu", "c gelu", "d gelu", "c d gelu"),
        ("d", "d", "", "d"),
    ],
)
def test_a_safe_plan_takes_in_adds_and_both_sides_of_a_gelu(listed, outputs, reading, weights):
    start = conv("a", "in"), conv("b", "in"), layer("EltWise", "add", "a", "b"), conv("c", "add")
    net = rules(*start, layer("BatchNorm", "gelu", "c", **GELU), conv("d", "gelu"))
    plan = net.safe(net.find(listed))
    assert names(plan.outputs) == outputs
    assert names(plan.reading) == reading
    assert names(plan.weights) == weights


def test_output_layers_and_barriers_are_never_widened():
    ends = layer("DataConvert", "a__1", "a", element_type="int16"), layer("Data", "out", "a__1", is_output=True)
    found = rules(conv("a", "in"), *ends)
    assert list(map(found.can_widen, found.network.layers[-2:])) == [False, False]
