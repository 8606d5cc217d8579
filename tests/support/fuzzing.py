"""Reads mutated samples. For a long run: `python -m tests.support.fuzzing SECONDS [FOLDER...]`."""

import random
import re
import resource
import sys
import tempfile
import time
from itertools import count
from pathlib import Path

import tidl_logparse as tl
from tests.support.reading import content
from tests.support.samples import SAMPLES
from tidl_logparse.views.changes import changes
from tidl_logparse.views.precision import asked_against_got
from tidl_logparse.views.summary import summary
from tidl_logparse.views.verdict import diagnosis

_NUMBERS = [b"0", b"-1", b"1", b"", b"x", b"nan", b"inf", b"1e999", b"0.0", b"9" * 19, b"9" * 5000, "٣".encode()]
_SLOWEST_SECONDS = 10
_MOST_BYTES = 4 << 30


def mutate(data, chance):
    for _ in range(chance.choice([1, 1, 2, 8])):
        lines = data.split(b"\n")
        at, other = chance.randrange(len(lines)), chance.randrange(len(lines))
        numbers = list(re.finditer(rb"\d+(\.\d+)?", lines[at]))
        kind = chance.randrange(9)
        if kind < 3 and numbers:
            number = chance.choice(numbers)
            lines[at] = lines[at][: number.start()] + chance.choice(_NUMBERS) + lines[at][number.end() :]
        elif kind == 3:
            del lines[min(at, other) : max(at, other)]
        elif kind == 4:
            lines.insert(at, lines[other])
        elif kind == 5:
            lines[at] = lines[at][: chance.randint(0, len(lines[at]))] + lines[other]
        elif kind == 6:
            lines[at:] = [lines[at][: chance.randint(0, len(lines[at]))]]
        elif kind == 7:
            cut = chance.randint(0, len(lines[at]))
            lines[at] = lines[at][:cut] + chance.randbytes(2) + lines[at][cut + 1 :]
        else:
            lines[at], lines[other] = lines[other], lines[at]
        data = b"\n".join(lines)
    return data


def load(path):
    files = [path] if path.is_file() else sorted(own for own in path.rglob("*") if own.is_file())
    return {file.relative_to(path.parent): file.read_bytes() for file in files}


def samples():
    return [load(SAMPLES / name) for name in ("import.log", "failed.log", "board.log", "8bit", "mixed", "mixed")]


def read_a_mutant(originals, seed):
    """A Run with all its tables and pages, or None for a ReadError. Anything else is raised."""
    chance = random.Random(seed)
    files = dict(chance.choice(originals))
    victim = chance.choice(list(files))
    files[victim] = mutate(files[victim], chance)
    with tempfile.TemporaryDirectory() as folder:
        for name, data in files.items():
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, name).write_bytes(data)
        try:
            run = tl.read(Path(folder, victim if chance.random() < 0.3 else victim.parts[0]))
        except tl.ReadError:
            return None
    content(run)
    for view in (summary, diagnosis, asked_against_got, lambda own: changes(tl.diff(own, own))):
        view(run)
    return run


def main(seconds, *paths):
    resource.setrlimit(resource.RLIMIT_DATA, (_MOST_BYTES, _MOST_BYTES))
    originals = samples() + [load(Path(path)) for path in paths]
    end, faults = time.monotonic() + float(seconds), 0
    for seed in count():
        if (start := time.monotonic()) > end:
            break
        try:
            read_a_mutant(originals, seed)
            assert time.monotonic() - start < _SLOWEST_SECONDS, "too slow"
        except Exception:
            faults += 1
            print(f"seed {seed}:", file=sys.stderr)
            sys.excepthook(*sys.exc_info())
    print(f"{seed} mutants, {faults} faults")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
