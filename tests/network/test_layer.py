"""What follows from a layer's own fields."""

from types import SimpleNamespace

import pytest

from tidl_logparse.network.layer import Layer, Shape, shape_of


def layer(kind, **fields):
    return Layer(0, "log", None, f"TIDL_{kind}Layer", **fields)


@pytest.mark.parametrize(
    ("printed", "dims"),
    [
        ((2, 3, 4, 5), (2, 3, 4, 5)),
        ((2, 1, 1, 3, 4, 5), (2, 3, 4, 5)),
        ((2, 7, 1, 3, 4, 5), (2, 7, 1, 3, 4, 5)),
        ((2, 1, 7, 3, 4, 5), (2, 1, 7, 3, 4, 5)),
        ((2, 0, 4, 5), (2, 0, 4, 5)),
        ((0, 0, 0, 0), None),
        ((3, 4, 5), None),
    ],
)
def test_the_extra_axes_are_kept_only_if_used(printed, dims):
    assert shape_of(printed).dims == dims


def test_a_bare_layer_claims_nothing():
    bare = layer("Convolution")
    assert bare.key == (0, 0)
    assert bare.further_outputs == 0
    assert bare.name_may_be_cut is False
    assert bare.is_described is False


def test_a_layer_prints_without_its_neighbours():
    neighbours = [layer("Pooling")]
    assert "Pooling" not in repr(layer("Convolution", producers=neighbours, readers=neighbours))


def test_roles():
    layers = [layer("Data"), layer("Data", is_output=True), layer("ConstData"), layer("Pooling")]
    assert [own.role for own in layers] == ["input", "output", "constant", "intermediate"]
    assert [own.computes for own in layers] == [False, False, False, True]


@pytest.mark.parametrize(
    ("kind", "kernel", "size", "is_global"),
    [
        ("Pooling", (0, 0), (None, None), True),
        ("Pooling", (7, 7), (1, 1), True),
        ("Pooling", (2, 2), (1, 2), False),
        ("Convolution", (7, 7), (1, 1), False),
    ],
)
def test_a_global_pooling_has_no_kernel_or_one_output_value(kind, kernel, size, is_global):
    assert layer(kind, kernel=kernel, out_shape=Shape(h=size[0], w=size[1])).is_global_pooling == is_global


def test_a_gelu_is_a_batch_norm_with_that_activation():
    cases = [("BatchNorm", "TIDL_GELU"), ("BatchNorm", "TIDL_RelU"), ("Convolution", "TIDL_GELU")]
    assert [layer(kind, activation=activation).is_table_activation for kind, activation in cases] == [
        True,
        False,
        False,
    ]


@pytest.mark.parametrize(
    ("kind", "name", "reads", "writes", "is_barrier"),
    [
        ("DataConvert", "a__3", ["uint8"], "int16", True),
        ("DataConvert", "a__3", ["int16"], "uint8", True),
        ("DataConvert", "a__3", [None], None, True),
        ("DataConvert", "a__3", ["uint8"], "int8", False),
        ("DataConvert", "a__3", ["uint8"], "float32", False),
        ("DataConvert", "a__3", [], None, False),
        ("DataConvert", "a_3", ["uint8"], "int16", False),
        ("Convolution", "a__3", ["uint8"], "int16", False),
    ],
)
def test_a_barrier_is_a_made_up_convert_between_8_and_16_bits(kind, name, reads, writes, is_barrier):
    producers = [layer("Convolution", element_type=own) for own in reads]
    assert layer(kind, name=name, element_type=writes, producers=producers).is_barrier == is_barrier


@pytest.mark.parametrize(
    ("kind", "fields", "count"),
    [
        ("Pooling", {"kernel": (3, 3)}, 0),
        ("BatchNorm", {}, 6),
        ("InnerProduct", {"producers": [layer("Data")]}, 10 * 5),
        ("InnerProduct", {"producers": [layer("Data"), layer("ConstData")]}, 0),
        ("Convolution", {"kernel": (3, 3), "groups": 2}, 3 * 3 * 2 * 6),
        ("Convolution", {"macs": 5400}, 5400 // (5 * 5)),
        ("Convolution", {"kernel": (3, 3)}, None),
        ("Convolution", {"groups": 2}, None),
        ("Convolution", {"macs": 5400, "out_shape": Shape(c=6)}, None),
        ("Deconv2D", {"macs": 5400}, None),
    ],
)
def test_weights_are_counted_from_the_kernel_or_else_the_macs(kind, fields, count):
    shapes = {"in_shape": shape_of((1, 4, 10, 10)), "out_shape": shape_of((1, 6, 5, 5))}
    assert layer(kind, **shapes | fields).weight_count == count


@pytest.mark.parametrize(
    ("compute", "transfer", "bound"),
    [(1, 0, "compute"), (0, 1, "transfer"), (5, 5, "compute"), (0, 0, None), (None, 5, None), (5, None, None)],
)
def test_a_layer_is_bound_by_what_takes_longer(compute, transfer, bound):
    cost = SimpleNamespace(compute_cycles=compute, transfer_cycles=transfer, weight_space="L2")
    assert layer("Convolution", cost=cost).bound == bound


@pytest.mark.parametrize(
    ("kind", "channels", "groups", "per_output", "is_depthwise"),
    [
        ("Convolution", (2, 4), 2, 9, True),
        ("Convolution", (4, 4), 2, 9, False),
        ("Convolution", (1, 1), 1, 9, False),
        ("Pooling", (4, 4), None, 9, False),
        *(("Convolution", (8, 8), None, taps, True) for taps in (1, 3, 9, 25, 49)),
        ("Convolution", (8, 8), None, 18, False),
        ("Convolution", (8, 4), None, 9, False),
        ("Convolution", (9, 9), None, 9, False),
    ],
)
def test_a_depthwise_convolution_shows_by_its_groups_or_its_macs(kind, channels, groups, per_output, is_depthwise):
    reads, writes = (shape_of((1, count, 5, 5)) for count in channels)
    own = layer(kind, in_shape=reads, out_shape=writes, groups=groups, macs=per_output * channels[1] * 25)
    assert own.is_depthwise == is_depthwise


def test_macs_per_output_need_macs_and_a_shape():
    assert layer("Convolution", macs=9).macs_per_output is None
    assert layer("Convolution", out_shape=shape_of((1, 1, 1, 1))).macs_per_output is None
