"""Hands batches to an executor, and writes what comes back."""

import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import (
    BrokenExecutor,
    CancelledError,
    Future,
    ProcessPoolExecutor,
    ThreadPoolExecutor,
)
from contextlib import contextmanager, suppress
from functools import partial
from importlib import metadata
from pathlib import Path
from typing import Any, NamedTuple

from tidl_logparse.errors import CannotAnswerError, ReadError, import_extra
from tidl_logparse.scan.batches import Tally, batches, named_runs, read_batch
from tidl_logparse.scan.dataset import writing
from tidl_logparse.wording import listed

_BATCHES_PER_WORKER = 3
"""In flight at once: enough to keep it busy, and few enough to keep memory flat."""
_PROJECT = "tidl-logparse"
_CONNECT_SECONDS = 10
PATIENCE_SECONDS = 30
"""How long a cluster may be without a worker."""


class _Pool(NamedTuple):
    submit: Callable[..., Any]
    workers: int
    result_of: Callable[[Any], tuple[dict[str, bytes], Tally]]


def scan(
    roots: Sequence[Path], folder: Path, encoding: str, jobs: int, scheduler: str | None, advance: Callable[[int], None]
) -> Tally:
    """Raises ReadError if there is no run to be found. `advance` is told of each number of runs done."""
    total = Tally()
    waiting: deque[Any] = deque()
    pool = _cluster(scheduler) if scheduler else _local(jobs)
    with pool as (submit, workers, result_of), writing(folder) as dataset:

        def collect(leave: int) -> None:
            while len(waiting) > leave:
                parts, tally = result_of(waiting.popleft())
                dataset.add(parts)
                total.verdicts += tally.verdicts
                total.causes += tally.causes
                total.errors += tally.errors
                advance(tally.verdicts.total())

        for batch in batches(named_runs(roots, encoding)):
            waiting.append(submit(read_batch, batch, encoding))
            collect(leave=workers * _BATCHES_PER_WORKER)
        collect(leave=0)
        if not total.verdicts:
            raise ReadError(f"There is no TIDL log or artifacts folder under {', '.join(map(str, roots))}.")
        if len(total.errors) == total.verdicts.total():
            raise ReadError(f"No run could be read, so {folder} is left as it was. {listed(total.errors, 3)}")
    return total


def _start_worker() -> None:
    """Ctrl-C is for the parent to handle. A parent that is killed stops no worker, so each worker watches it."""

    def leave_with_the_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=leave_with_the_parent, daemon=True).start()


@contextmanager
def _local(jobs: int) -> Iterator[_Pool]:
    executor = ProcessPoolExecutor(jobs, initializer=_start_worker) if jobs > 1 else ThreadPoolExecutor(1)
    try:
        yield _Pool(executor.submit, jobs, Future.result)
    except BrokenExecutor as error:
        raise CannotAnswerError("A worker was killed, perhaps for lack of memory. Try fewer --jobs.") from error
    finally:
        executor.shutdown(cancel_futures=True)


def _version_guard() -> Callable[..., Any]:
    """A nested function is sent whole, so the guard also runs on a worker of an older version."""
    own_version = metadata.version(_PROJECT)

    def in_our_version(read: Callable[..., Any], *arguments: Any) -> Any:
        if (version := metadata.version(_PROJECT)) != own_version:
            cure = f"Install {own_version} on every worker."
            raise CannotAnswerError(f"A worker has {_PROJECT} {version}, and would give other verdicts. {cure}")
        return read(*arguments)

    return in_our_version


@contextmanager
def _cluster(address: str) -> Iterator[_Pool]:
    distributed = import_extra("distributed", "dask")
    try:
        client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise CannotAnswerError(f"No Dask scheduler answers at {address}: {error}") from error

    def wait_for_a_worker() -> None:
        if client.status != "running":
            raise ConnectionError
        try:
            client.wait_for_workers(1, timeout=PATIENCE_SECONDS)
        except (TimeoutError, distributed.TimeoutError):
            raise
        except Exception as error:  # a client that loses its scheduler fails in many ways
            raise ConnectionError from error

    def result_of(future: Any) -> Any:
        while True:
            with suppress(distributed.TimeoutError):
                return future.result(timeout=1)
            wait_for_a_worker()

    unchanged = "An earlier dataset is left as it was."
    with client:
        try:
            wait_for_a_worker()
            yield _Pool(
                partial(client.submit, _version_guard(), pure=False), max(sum(client.nthreads().values()), 1), result_of
            )
        except (TimeoutError, distributed.TimeoutError) as error:
            cure = f"Start one with `dask worker {address}`."
            raise CannotAnswerError(
                f"The scheduler had no worker for {PATIENCE_SECONDS} s. {cure} {unchanged}"
            ) from error
        except (
            CancelledError,
            ConnectionError,
            distributed.comm.CommClosedError,
            distributed.client.ClosedClientError,
        ) as error:
            raise CannotAnswerError(f"The scheduler at {address} went away. {unchanged}") from error
        except distributed.KilledWorker as error:
            raise CannotAnswerError("One batch of runs killed several workers, perhaps for lack of memory.") from error
