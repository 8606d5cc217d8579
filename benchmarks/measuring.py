"""Times and peaks, and the line that reports a ratio of two."""

import gc
import subprocess
import sys
import time

# Not ru_maxrss, which a child inherits from its parent.
_PEAK = "int(next(it for it in open('/proc/self/status') if it.startswith('VmHWM')).split()[1]) * 1024"


def seconds(*works, rounds=7):
    """The best time of each. They take turns, so that a busy moment hits all alike."""
    best = [float("inf")] * len(works)
    for _ in range(rounds):
        for at, work in enumerate(works):
            gc.collect()  # none should pay for another's garbage
            start = time.perf_counter()
            work()
            best[at] = min(best[at], time.perf_counter() - start)
    return best


def python(*arguments):
    return subprocess.run([sys.executable, *map(str, arguments)], check=True, capture_output=True, text=True).stdout


def peak_bytes(warm_up, work):
    """How far `work` raises the peak memory of a fresh interpreter. Linux only."""
    return int(python("-c", f"{warm_up}\nbefore = {_PEAK}\n{work}\nprint({_PEAK} - before)").split()[-1])


def report(what, ratio, *, least=-float("inf"), most=float("inf")):
    aim = f"at least {least:g}" if least > 0 else f"at most {most:g}"
    print(f"{what:<66}{ratio:6.2f}  {aim:<13}{'ok' if least <= ratio <= most else 'MISSED'}", flush=True)
