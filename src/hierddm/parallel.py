"""Many jobs on any `concurrent.futures` executor."""

import math
import os
import threading
import time
import warnings
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import BrokenExecutor, CancelledError, Executor, Future, ThreadPoolExecutor
from contextlib import closing, contextmanager, nullcontext, suppress
from queue import Empty, SimpleQueue
from typing import Any

SECONDS_FOR_A_NEW_WORKER = 30.0
_this_thread = threading.local()


def available_cores() -> int:
    if getattr(_this_thread, "one_core", False):
        return 1
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


@contextmanager
def one_core() -> Iterator[None]:
    """For a job that is one of many: what it calls, BLAS included, spreads no further."""
    from threadpoolctl import threadpool_limits

    before, _this_thread.one_core = getattr(_this_thread, "one_core", False), True
    try:
        with threadpool_limits(1):
            yield
    finally:
        _this_thread.one_core = before


def stop_if_abandoned() -> None:
    """A long job calls this often. A thread cannot be killed, so Ctrl-C would wait for it."""
    abandoned = getattr(_this_thread, "abandoned", None)
    if abandoned and abandoned.is_set():
        raise CancelledError


class Serial(Executor):
    """Runs each job at once, in this thread."""

    def submit(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        future: Future[Any] = Future()
        future.set_result(function(*args, **kwargs))
        return future


@contextmanager
def local_threads(cores: int | None = None) -> Iterator[Executor]:
    """A thread for each core: kernels release the GIL, and threads share what is compiled."""
    abandoned = threading.Event()
    remember = (_this_thread, "abandoned", abandoned)
    with ThreadPoolExecutor(cores or available_cores(), "hierddm", setattr, remember) as pool:
        try:
            yield pool
        finally:
            abandoned.set()


class _Cluster:
    """Dask keeps its jobs for ever, even after its last worker has ended."""

    def __init__(self, executor: Executor) -> None:
        # Its executor offers no public way to the client.
        self.workers: Any = getattr(getattr(executor, "_client", None), "nthreads", None)
        self.last_seen: float | None = None
        if self.workers and not self.is_deserted() and self.last_seen is None:
            warnings.warn("The Dask scheduler has no worker yet. Waiting for one.", stacklevel=1)

    def is_deserted(self) -> bool:
        if self.workers and self.workers():
            self.last_seen = time.monotonic()
        return time.monotonic() > (self.last_seen or math.inf) + SECONDS_FOR_A_NEW_WORKER

    def next_from[Result](self, finished: SimpleQueue[Future[Result]]) -> Future[Result] | None:
        """None once no worker is left to finish anything."""
        while True:
            with suppress(Empty):
                future = finished.get(timeout=1.0)
                self.last_seen = time.monotonic()
                return future
            if self.is_deserted():
                return None


def _failed(error: BaseException) -> Future[Any]:
    future: Future[Any] = Future()
    future.set_exception(error)
    return future


def as_finished[Job, Result](
    function: Callable[[Job], Result], jobs: Iterable[Job], executor: Executor
) -> Generator[tuple[int, Future[Result]]]:
    """Each job's position and future as soon as it ends. Closing this cancels the rest."""
    numbers: dict[Future[Result], int] = {}
    finished: SimpleQueue[Future[Result]] = SimpleQueue()
    cluster = _Cluster(executor)
    try:
        for number, job in enumerate(jobs):
            try:
                future = executor.submit(function, job)
            except BrokenExecutor as error:
                future = _failed(error)
            numbers[future] = number
            future.add_done_callback(finished.put)
            while not finished.empty():
                yield numbers.pop(future := finished.get()), future
        while numbers and (done := cluster.next_from(finished)):
            yield numbers.pop(done), done
        if numbers:
            gone = "The last Dask worker has ended. Start more, and run this again."
            warnings.warn(gone, stacklevel=1)
            yield from ((number, _failed(ConnectionError(gone))) for number in numbers.values())
    finally:
        for future in numbers:
            future.cancel()


def run_all[Job, Result](
    function: Callable[[Job], Result],
    jobs: Iterable[Job],
    executor: Executor | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> list[Result]:
    """The results in the order of the jobs, by default from `local_threads`.

    `progress(done, total)` follows each one.
    """
    jobs, results = list(jobs), {}
    with (
        nullcontext(executor) if executor else local_threads() as pool,
        closing(as_finished(function, jobs, pool)) as finished,
    ):
        for number, future in finished:
            results[number] = future.result()
            if progress:
                progress(len(results), len(jobs))
    return [results[number] for number in range(len(jobs))]
