"""Random networks."""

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
