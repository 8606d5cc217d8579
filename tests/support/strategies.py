"""Random networks."""

from functools import partial

from hypothesis import strategies as st

from tests.support.network import Network

_NAMES = st.text("abcXYZ019_/.:;-", min_size=1, max_size=40)


@st.composite
def networks(draw):
    net = Network()
    net.input("input", draw(st.integers(1, 4)), *[draw(st.integers(1, 64))] * 2)
    for at, name in enumerate(draw(st.lists(_NAMES, min_size=1, max_size=12)), 1):
        sources = draw(st.lists(st.integers(0, at - 1), min_size=1, max_size=4))
        if len(sources) == 1:
            net.conv(f"{name}{at:02}", sources[0], draw(st.integers(1, 32)), draw(st.sampled_from([1, 3])))
        else:
            net.concat(f"{name}{at:02}", *sources)
        net.layers[at].element_type = draw(st.sampled_from(["uint8", "int8", "int16"]))
    for at in range(1, len(net.layers)):
        if not net.readers(at):
            net.output(at)
    return net


@st.composite
def mixed_networks(draw):
    """With every kind of layer that widens in its own way, and ranges that give risk signs."""
    net = Network()
    shape = (4, 4, 4)
    net.add("DataConvert", "in_netFormat", [net.input("in", *shape)], shape)
    for at in range(2, draw(st.integers(4, 16))):
        kind, one, other = draw(
            st.tuples(st.sampled_from("cccaajmgsb"), st.integers(1, at - 1), st.integers(1, at - 1))
        )
        {
            "c": partial(net.conv, f"t{at}", one, 4),
            "a": partial(net.sum, f"t{at}", one, other),
            "j": partial(net.add, "Concat", f"t{at}", [one, other], shape),
            "m": partial(net.add, "Pooling", f"t{at}", [one], shape, kernel=3, pooling="Max"),
            "g": partial(net.add, "BatchNorm", f"t{at}", [one], shape, activation="GELU"),
            "s": partial(net.add, "BatchNorm", f"t{at}", [one], shape, activation="Sigmoid"),
            "b": partial(net.add, "BatchNorm", f"t{at}", [one], shape),
        }[kind]()
        net.layers[at].float_range = (0.0, draw(st.sampled_from([1.0, 1.0, 1.0, 50.0])))
    for at in range(1, len(net.layers)):
        if not net.readers(at):
            net.output(at)
    return net
