"""The one threaded stage: work runs in parallel, and its results come out in order."""

from __future__ import annotations

import contextvars
import os
import threading
import time
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic, TypeVar

from ..errors import CancelledError, OutOfRangeError, UsageError
from ..run import HeldReports
from .coordinator import Coordinator
from .queues import FIFOQueue, left_in_parent
from .runner import QueueRunner

T = TypeVar("T")
R = TypeVar("R")

_MAX_DEFAULT_THREADS = 8
# Workers stop between items. Only one stuck in a read from a pipe, or in a user's function, takes this long.
_STOP_GRACE_SECONDS = 2.0
# A stage reads no further ahead once it holds this much, so very large records pass through it one at a time.
_BYTES_AHEAD = 64 << 20

_worker = threading.local()
# A process that a worker forks is no worker.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        after_in_child=lambda: [vars(_worker).pop(name, None) for name in ("coordinator", "working_for")]
    )

# glibc gives freed memory back to the system beyond twice the largest block it has seen freed, so each chunk's
# buffers would be faulted in anew, which costs more than parsing them. This block is never touched.
bytes(24 << 20)


def thread_count(threads: int | None) -> int:
    if threads is None:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        return min(cores or 1, _MAX_DEFAULT_THREADS)
    if threads < 1:
        raise UsageError(f"threads must be at least 1, not {threads}")
    return threads


@dataclass
class StageTimes:
    """Seconds, summed over a stage's threads. Time spent waiting for an earlier stage is in neither."""

    fetching: float = 0.0
    working: float = 0.0


def seconds_waited() -> float:
    """The total time that this thread has waited for the results of stages."""
    return float(getattr(_worker, "waited", 0.0))


def stop_point() -> None:
    """Ends a worker whose stage was stopped. For loops that may run long without yielding."""
    coordinator = getattr(_worker, "coordinator", None)
    if coordinator and coordinator.should_stop():
        raise CancelledError("the stage was stopped")


def will_hold(size: int) -> None:
    """For work that reads by itself, such as a whole file. Of a stage's workers, only one at a time holds much."""
    if size > _BYTES_AHEAD // 2 and (stage := getattr(_worker, "working_for", None)):
        stage.wait_to_be_alone()


def _size_of(item: object) -> int:
    if isinstance(item, tuple):
        return sum(map(_size_of, item))
    return len(item) if isinstance(item, bytes | bytearray) else getattr(item, "nbytes", 0)


def ordered_map(
    work: Callable[[T], R],
    items: Iterable[T],
    threads: int | None,
    capacity: int | None = None,
    times: StageTimes | None = None,
    size_of: Callable[[T], int] = _size_of,
) -> Generator[R, None, None]:
    """`map(work, items)` on threads, at most `capacity` results ahead of the consumer.

    The workers take turns to advance `items`, so a chunk is worked on by the core that has just read it. An
    error, of `items` or of `work`, is raised at its position in the order, and their reports to a Run take effect
    there too. Closing the generator ends the threads.

    Fewer are ahead if the items are large. By default that is judged of bytes, `nbytes` and tuples of those.
    """
    threads = thread_count(threads)
    stage = _Stage(work, iter(items), capacity or 2 * threads, times or StageTimes(), size_of)
    try:
        workers = [partial(contextvars.copy_context().run, stage.step) for _ in range(threads)]
        QueueRunner(stage.slots, workers).create_threads(stage.coordinator, start=True)
        while True:
            slot = stage.next_finished()
            slot.reports.deliver()
            if slot.error:
                raise slot.error
            if not slot.results:
                return
            yield slot.results.pop()
            stage.release(slot.size)
    finally:
        stage.stop()


class _Slot(Generic[T, R]):
    """A position in the order, reserved before its result exists."""

    def __init__(self) -> None:
        self.items: list[T] = []
        self.results: list[R] = []
        self.size = 0
        self.error: BaseException | None = None
        self.reports = HeldReports()
        self.unfinished = threading.Lock()
        self.unfinished.acquire()


class _Stage(Generic[T, R]):
    def __init__(
        self, work: Callable[[T], R], items: Iterator[T], capacity: int, times: StageTimes, size_of: Callable[[T], int]
    ) -> None:
        self.slots: FIFOQueue[_Slot[T, R]] = FIFOQueue(capacity)
        self.coordinator = Coordinator()
        self._work = work
        self._items = items
        self._times = times
        self._size_of = size_of
        self._fetching = threading.Lock()
        self._alone: int | None = None  # the thread whose work holds much
        self._room = threading.Condition()
        self._held = 0  # bytes, up to and including the item whose result the consumer has
        self._exhausted = False
        self._process = os.getpid()

    def step(self) -> None:
        _worker.coordinator = self.coordinator
        with self._fetching:
            # Nothing is read beside a very large item, so one thread takes them all. Each would keep what it freed.
            while (slot := self._next_slot()).size >= _BYTES_AHEAD:
                self._finish(slot)
        self._finish(slot)

    def _next_slot(self) -> _Slot[T, R]:
        if self._exhausted:
            raise OutOfRangeError("no items are left")
        with self._room:
            self._wait_until(lambda: self._held < _BYTES_AHEAD)
        slot: _Slot[T, R] = _Slot()
        slot.reports.collect()
        self.slots.enqueue(slot)
        self._fetch(slot)
        return slot

    def _finish(self, slot: _Slot[T, R]) -> None:
        started = time.perf_counter()
        _worker.working_for = self
        try:
            if slot.items:
                slot.results.append(self._work(slot.items.pop()))
        except BaseException as error:
            slot.error = error
        _worker.working_for = None
        with self._room:
            if self._alone == threading.get_ident():
                self._alone = None
                self._room.notify_all()
            self._times.working += time.perf_counter() - started
        slot.unfinished.release()

    def wait_to_be_alone(self) -> None:
        with self._room:
            self._wait_until(lambda: self._alone in (None, threading.get_ident()))
            self._alone = threading.get_ident()

    def _wait_until(self, is_ready: Callable[[], bool]) -> None:
        while not self._room.wait_for(is_ready, 0.05):
            stop_point()

    def release(self, size: int) -> None:
        if os.getpid() == self._process:  # or a thread may have held the lock at the fork
            with self._room:
                self._held -= size
                self._room.notify_all()

    def _fetch(self, slot: _Slot[T, R]) -> None:
        started = time.perf_counter() - seconds_waited()
        try:
            item = next(self._items)
            slot.size = self._size_of(item)
            with self._room:
                self._held += slot.size
            slot.items.append(item)
        except BaseException as error:
            self._exhausted = True
            slot.error = None if isinstance(error, StopIteration) else error
        finally:
            self._times.fetching += time.perf_counter() - seconds_waited() - started

    def next_finished(self) -> _Slot[T, R]:
        """A slot with neither a result nor an error ends the items."""
        if os.getpid() != self._process:
            raise left_in_parent("this iterator")
        stop_point()
        started = time.perf_counter()
        try:
            slot = self.slots.dequeue()
        except OutOfRangeError:
            raise CancelledError("the stage was stopped") from None
        # Waking now and then lets a stop reach a stage that this thread is waiting for.
        while not slot.unfinished.acquire(timeout=0.05):
            stop_point()
        _worker.waited = seconds_waited() + time.perf_counter() - started
        return slot

    def stop(self) -> None:
        if os.getpid() != self._process:
            return  # no thread is here to stop, and one may have held a lock at the fork
        self.coordinator.request_stop()
        self.coordinator.join(stop_grace_period_secs=_STOP_GRACE_SECONDS, ignore_live_threads=True)
        close: Any = getattr(self._items, "close", None)
        if close:
            with suppress(ValueError):  # a stuck worker is still inside the generator
                close()
