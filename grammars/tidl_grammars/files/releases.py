"""TIDL's releases: the stamp of net.bin, the size of io.bin, and where each field of net.bin lies.

Offsets are in bytes. docs/formats.md says which rows were checked on real files.
"""

from typing import NamedTuple


class Layout(NamedTuple):
    header: str
    """The first release with this header."""
    record_size: int
    # From the start of a layer's record:
    activation: int
    type: int
    counts: int
    input_step: int
    tensor: int
    zero_point: int | None
    dims: int
    rank: int
    weight_bits: int
    convolution: int
    inner_product: int | None
    # From the start of the memory plan:
    l3: int
    times: int | None
    """None if the times are found from the plan's end."""
    order_after_times: int | None
    flow_space: int | None = None
    """Where the placement lies in each layer's flow block, if the plan has such blocks."""
    has_buffer_list: bool = False
    records_after_table: int = 72
    """From the start of the table of sections to the first record, from 10.1 on."""

    @property
    def has_kernel_type(self) -> bool:
        return self.counts - self.type == 8

    @property
    def weight_scale(self) -> int:
        return self.convolution + (44 if self.zero_point is None else 60)


class Release(NamedTuple):
    name: str
    stamp: int | None
    io_bytes: int | None
    """For each core before 11.2, and without the header."""
    layouts: tuple[Layout, ...] = ()
    """The first that passes the checks is used."""
    sdk: str | None = None
    """The SDK whose stock firmware takes this release. A patch release needs a firmware update."""

    @property
    def is_known_from_source(self) -> bool:
        """Whether its layout rests on TI's source alone, since no real file of it was seen."""
        return self.name in ("9.2", "11.2.12", "11.2.16", "12.0")

    @property
    def number(self) -> tuple[int, ...]:
        return tuple(map(int, self.name.split(".")))

    def io_size(self, cores: int) -> int | None:
        if self.io_bytes is None:
            return None
        return 8 + self.io_bytes if self.number < (9,) else 24 + self.io_bytes * (cores if self.number < (11, 2) else 1)


# fmt: off
_8_2 =     Layout("8.2",  4532, 1556, 1560, 1564, 92, 3044, None, 3120, 4, 4524, 16, 12, 32, 528520, None, 232)
_8_6 =     Layout("8.6",  1792, 1556, 1560, 1564, 4,  1668, 1704, 1748, 4, 1784, 32, None, 32, 528520, None, 236)
_9_0 =     Layout("9.0",  1800, 1556, 1560, 1568, 4,  1672, 1708, 1756, 4, 1792, 44, None, 32, 528528, 8192)
_9_2 =     Layout("9.0",  1824, 1560, 1564, 1572, 4,  1676, 1712, 1768, 6, 1808, 44, 48, 36, 792720, 12288)
_10_1 =    Layout("10.1", 1824, 1560, 1564, 1572, 4,  1676, 1712, 1768, 6, 1808, 44, 48, 36, 792736, 12288, None, True)
_11_0 =    Layout("10.1", 1848, 1560, 1584, 1592, 4,  1696, 1732, 1788, 6, 1832, 44, 48, 36, 792736, 12288, None, True)
_11_2_4 =  Layout("10.1", 1848, 1560, 1588, 1596, 4,  1700, 1736, 1792, 6, 1832, 44, 48, 36, 792736, 12288, None, True)
_11_2_12 = Layout("10.1", 1856, 1560, 1588, 1596, 4,  1700, 1736, 1792, 6, 1840, 44, 48, 32, None,   12288)
_11_2_16 = Layout("10.1", 1944, 1552, 1592, 1600, 4,  1704, 1740, 1796, 6, 1840, 44, 48, 32, None,   12288)
_12_0 =    _11_2_16._replace(times=813208, has_buffer_list=True, records_after_table=80)

RELEASES = (
    Release("8.2",     0x20211201, 37248,  (_8_2,),  "8.2"),
    Release("8.6",     0x20230208, 37248,  (_8_6,),  "8.6"),
    Release("9.0",     0x20230802, 37248,  (_9_0,),  "9.0"),
    Release("9.1",     None,       37888,  (),       "9.1"),
    Release("9.2",     0x20240401, 93952,  (_9_2,),  "9.2"),
    Release("10.0",    0x20240719, 94592,  (_10_1._replace(times=None), _9_2._replace(times=None)), "10.0"),
    Release("10.1",    0x20241120, 94592,  (_10_1,), "10.1"),
    Release("11.0",    0x20250429, 94592,  (_11_0,), "11.0"),
    Release("11.0.8",  0x20250630, 94592,  (_11_0,)),
    Release("11.1",    0x20250821, 94592,  (_11_0,), "11.1"),
    Release("11.2.4",  0x20251208, 378368, (_11_2_4,), "11.2"),
    Release("11.2.12", 0x20260423, 378368, (_11_2_12,)),
    Release("11.2.16", 0x20260619, 380928, (_11_2_16,)),
    Release("12.0",    0x20260921, 380928, (_12_0,)),
)
UNSETTLED_SDK = "12.0"
"""TI's source for this SDK has two stamps, so which of them its firmware takes is not established."""
# fmt: on
CORE_COUNTS = (1, 2, 4)


def with_stamp(stamp: int) -> Release | None:
    return next((release for release in RELEASES if release.stamp == stamp), None)


def with_io_size(size: int, cores: tuple[int, ...] = CORE_COUNTS) -> list[Release]:
    return [release for release in RELEASES if size in map(release.io_size, cores)]


def describe_stamp(stamp: int) -> str:
    """The release; or, for an unknown stamp, its date and the releases on either side of it."""
    if release := with_stamp(stamp):
        return f"release {release.name}"
    earlier = [f"after {known.name}" for known in RELEASES if known.stamp and known.stamp < stamp][-1:]
    later = [f"before {known.name}" for known in RELEASES if known.stamp and known.stamp > stamp][:1]
    return f"a release of {stamp >> 16:04x}-{stamp >> 8 & 255:02x}-{stamp & 255:02x} ({' and '.join(earlier + later)})"


def describe_io_size(size: int, cores: tuple[int, ...] = CORE_COUNTS) -> str:
    names = [release.name for release in with_io_size(size, cores)]
    if not names:
        return "an unknown release"
    return f"release {names[0]} to {names[-1]}" if len(names) > 1 else f"release {names[0]}"
