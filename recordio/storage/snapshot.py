"""What a reader's paths meant when it was opened: the working folder, and the state of each local file."""

from __future__ import annotations

import functools
import os
import stat
from collections.abc import Callable, Generator, Iterator
from contextlib import suppress
from contextvars import ContextVar
from typing import Any, NamedTuple, Self, TypeVar

from ..errors import DataError
from . import system

T = TypeVar("T")

_MOST_SMALL_FILES = 1 << 14

_current: ContextVar[Snapshot | None] = ContextVar("snapshot", default=None)


class FileState(NamedTuple):
    size: int
    modified: int
    inode: int
    touched: int

    @classmethod
    def of(cls, status: os.stat_result) -> FileState | None:
        """None for a pipe or a device."""
        is_file = stat.S_ISREG(status.st_mode)
        return cls(status.st_size, status.st_mtime_ns, status.st_ino, status.st_ctime_ns) if is_file else None

    def check(self, status: os.stat_result, path: str) -> None:
        # Neither is enough alone: some mounts renumber their files, and a new link or mode is no new content.
        is_another = status.st_ino != self.inode and status.st_ctime_ns != self.touched
        if is_another or status.st_size != self.size or status.st_mtime_ns != self.modified:
            if (snapshot := _current.get()) and snapshot.remembers:
                snapshot.changed = path
            raise _has_changed(path)


def _has_changed(path: str) -> DataError:
    return DataError("the file has changed since it was opened", path, "open it again once nothing is writing to it")


class Snapshot:
    """While one of its calls runs, storage takes relative paths from `folder` and holds files to their first state."""

    def __init__(self, remembers: bool = True) -> None:
        self.remembers = remembers
        self.folder = ""
        with suppress(OSError):  # it may have been deleted
            self.folder = outer.folder if (outer := _current.get()) else os.getcwd()
        self.states: dict[str, FileState] = {}
        self.changed: str | None = None
        self.is_opening = False
        self._machine = system.machine_name()

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Another machine, or a project that was moved, may have copies of the files."""
        self.__init__(state["remembers"])  # type: ignore[misc]
        if os.path.isdir(state["folder"]):
            self.folder = state["folder"]
            self.states = state["states"] if state["_machine"] == self._machine else {}

    def from_here(self, path: str) -> str:
        """The path as it was given or, if the program has changed its folder since, one that still leads there."""
        if path == "-" or "://" in path or os.path.isabs(path) or os.getcwd() == self.folder:
            return path
        return system.join(self.folder, path)

    def call(self, function: Callable[..., T], /, *arguments: Any, **options: Any) -> T:
        token = _current.set(self)
        try:
            return function(*arguments, **options)
        finally:
            _current.reset(token)
            if self.changed:  # a reader may have taken the error for damage, to be skipped
                raise _has_changed(self.changed) from None

    def iterate(self, items: Iterator[T]) -> Generator[T, None, None]:
        """Only while an item is being made, and not while its consumer runs."""
        try:
            while True:
                yield self.call(next, items)
        except StopIteration:
            return
        finally:
            if isinstance(items, Generator):
                items.close()


def located(path: str) -> str:
    """The name to give to the system or to another library. Messages keep the path as it was given."""
    snapshot = _current.get()
    return system.join(snapshot.folder, path) if snapshot and path and path[0] != "/" else path


def state_of(path: str, status: os.stat_result, remember: bool) -> FileState | None:
    """The state in which this file must stay. It is an error if it has already left it."""
    snapshot, state = _current.get(), FileState.of(status)
    if snapshot and snapshot.remembers and state:
        state = snapshot.states.setdefault(path, state) if remember else snapshot.states.get(path, state)
        state.check(status, path)
    return state


def has_room() -> bool:
    """For a file that is read in one go, such as an image. Of millions, only the first are remembered."""
    snapshot = _current.get()
    return snapshot is not None and len(snapshot.states) < _MOST_SMALL_FILES


def note_size(path: str, status: os.stat_result) -> None:
    """A reader lays out its parts by the sizes that it sees on opening. Later it may look at millions more."""
    if (snapshot := _current.get()) and snapshot.is_opening:
        state_of(path, status, remember=True)


class KeepsSnapshot:
    """The constructor and the methods named in `_reading` run under the object's snapshot, in every subclass."""

    snapshot: Snapshot
    _reading: tuple[str, ...] = ()

    def __new__(cls, *arguments: Any, **options: Any) -> Self:
        self = super().__new__(cls)
        vars(self)["snapshot"] = cls._first_snapshot()
        return self

    @staticmethod
    def _first_snapshot() -> Snapshot:
        return Snapshot()

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        for name in filter(vars(cls).__contains__, ("__init__", *cls._reading)):
            setattr(cls, name, (_opening if name == "__init__" else _under_snapshot)(vars(cls)[name]))


class SharesSnapshot(KeepsSnapshot):
    """For an object that a reader makes, from the same files."""

    @staticmethod
    def _first_snapshot() -> Snapshot:
        return _current.get() or Snapshot()


def _opening(constructor: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(constructor)
    def construct(self: KeepsSnapshot, /, *arguments: Any, **options: Any) -> None:
        snapshot = self.snapshot
        before, snapshot.is_opening = snapshot.is_opening, True
        try:
            snapshot.call(constructor, self, *arguments, **options)
        finally:
            snapshot.is_opening = before

    return construct


def _under_snapshot(method: Callable[..., Any]) -> Callable[..., Any]:
    def bound(snapshot: Snapshot, result: Any) -> Any:
        return snapshot.iterate(result) if hasattr(result, "__next__") else result

    @functools.wraps(method)
    def call(self: KeepsSnapshot, /, *arguments: Any, **options: Any) -> Any:
        result = (snapshot := self.snapshot).call(method, self, *arguments, **options)
        return tuple(bound(snapshot, each) for each in result) if type(result) is tuple else bound(snapshot, result)

    return call
