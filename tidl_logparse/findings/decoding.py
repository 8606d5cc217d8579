"""What the numbers and names inside a message say."""

import re
from collections.abc import Callable
from dataclasses import replace

from tidl_grammars.files import releases
from tidl_logparse.knowledge.catalogue import Kind
from tidl_logparse.knowledge.socs import SOCS

_SIGNALS = {
    4: ("used an instruction that this processor lacks", "Use a processor with AVX, or set TIDL_RT_AVX_REF=0."),
    6: ("aborted", None),
    7: ("had a bus error, most likely because /dev/shm is full", "Start the container with --shm-size=4g."),
    8: ("had an arithmetic fault", None),
    9: ("was killed, usually for lack of memory", "Give the machine more memory, or make the input smaller."),
    11: ("had a segmentation fault", None),
    15: ("was told to stop", "Check for a time limit on the job."),
}
_EXITS = {
    126: ("is not executable", "Run chmod +x on the .out files in the tools folder."),
    127: ("is missing, or lacks a library", "Check the tools folder and LD_LIBRARY_PATH with `tidl-logparse doctor`."),
}
_LAYERS = {"CONV": "Convolution", "POOL": "Pooling", "ELTWISE": "EltWise", "INNERPROD": "InnerProduct"}


def _wait_status(kind: Kind, found: re.Match[str]) -> Kind:
    """The shell reports a signal as an exit status above 128, and system() multiplies that by 256."""
    status = int(found[1])
    signal = status % 128 or status // 256 - 128
    by_default = (
        f"got signal {signal}" if signal > 0 else f"exited with status {status // 256} after an error of its own"
    )
    meaning, fix = _SIGNALS.get(signal) or _EXITS.get(status // 256) or (by_default, None)
    return replace(kind.adding(f"The status {status} means that the program {meaning}."), fix=fix or kind.fix)


def _stamps(kind: Kind, found: re.Match[str]) -> Kind:
    compiled, expected = (releases.describe_stamp(int(stamp, 16)) for stamp in found.groups())
    return replace(kind, cause=f"The network was compiled with {compiled}, and the board runs {expected}.")


def _io_sizes(kind: Kind, found: re.Match[str]) -> Kind:
    compiled, expected = (_with_io_size(int(size)) for size in found.groups())
    return kind.adding(f"This io.bin was compiled with {compiled}. The board runs {expected}.")


def _with_io_size(size: int) -> str:
    socs_by_releases: dict[str, list[str]] = {}
    for soc in SOCS:
        if releases.with_io_size(size, cores := (soc.built_for_cores,)):
            socs_by_releases.setdefault(releases.describe_io_size(size, cores), []).append(soc.names[0])
    texts = (
        text if len(names) == len(SOCS) else f"{text} for {' or '.join(names)}"
        for text, names in socs_by_releases.items()
    )
    return ", or ".join(texts) or releases.describe_io_size(size)


def _error_name(kind: Kind, found: re.Match[str]) -> Kind:
    group, fault = found[1], found[2].replace("_", " ").lower()
    where = "the network" if group == "COMMON" else f"a layer of the type {_LAYERS.get(group, group.capitalize())}"
    return kind.adding(f"By its name, the error concerns {where}: {fault}.")


_DECODERS: dict[str, Callable[[Kind, re.Match[str]], Kind]] = {
    r"(?:returned error:|failed with return code -) *([0-9]{1,5})\b": _wait_status,
    r"Network version - 0x([0-9A-Fa-f]{8}), Expected version - 0x([0-9A-Fa-f]{8})": _stamps,
    r"Config file size \(([0-9]{1,9}) bytes\) does not match size of \w+ \(([0-9]{1,9}) bytes": _io_sizes,
    r"Error type TIDL_ERROR_(?!COMMON_INVALID_NET|QUANTIZATION)([A-Z0-9]+)_(\w{1,80})": _error_name,
}


def decoded(kind: Kind, text: str) -> Kind:
    for pattern, decode in _DECODERS.items():
        if found := re.search(pattern, text):
            return decode(kind, found)
    return kind
