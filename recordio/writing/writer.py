"""Writing records from Python."""

from __future__ import annotations

import copy
import os
import threading
import warnings
import weakref
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from types import TracebackType
from typing import TYPE_CHECKING, Any, Self

from .._kernel.wire import FRAMING_SIZE
from ..core.scan import numbered_from
from ..errors import Place, StorageError, UsageError, storage_errors
from ..records.framing import DEFAULT_MAX_RECORD_SIZE, Frames
from ..storage import system
from ..storage.window import CHUNK_SIZE
from .encoder import RecordEncoder
from .incremental import DirectStager, SpoolingStager
from .keywords import LabelNames, byte_size, checked_label_names, warn_of_unused, with_label_names
from .output import Output
from .publish import PendingSet

if TYPE_CHECKING:
    from .growing.writer import WriterGrowth

# A larger batch is encoded twice: once to check it, and once to write it.
_MOST_BYTES_HELD = 64 << 20
# Its length tells a fork from its parent. Asking for the process's id would take a tenth of a record's time.
_forks: list[int] = []
system.after_fork(lambda: _forks.append(os.getpid()))


class Writer:
    """Writes a TFRecord file or a set of shards, which appears only when the `with` block ends cleanly or on `close()`.

    `compression` is "gzip", "zlib" or "none"; by default gzip for a .gz name. `shards` is a number of even shards,
    and `shard_size` the most bytes in each, such as "200MB". `label_names` is like {"label": ["cat", "dog"]}.
    With `append`, the records are added to the set. `like` is a set or manifest whose types and class ids they get.
    Threads may share a writer; a forked process may not use it.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        compression: str | None = None,
        *,
        shards: int | None = None,
        shard_size: int | str | None = None,
        index: bool = False,
        label_names: LabelNames | None = None,
        manifest: bool = True,
        sync: bool = True,
        max_record_size: int = DEFAULT_MAX_RECORD_SIZE,
        append: bool = False,
        like: str | os.PathLike[str] | None = None,
    ) -> None:
        self._output = Output(
            os.fspath(path),
            shards,
            byte_size(shard_size),
            compression,
            index=index,
            manifest=manifest,
            sync=sync,
            append=append,
            like=None if like is None else os.fspath(like),
        )
        self._label_names = checked_label_names(label_names, self._output)
        self._growth: WriterGrowth | None = None
        if append or like is not None:
            from .growing import writer

            self._growth = writer.WriterGrowth(self._output, self._label_names)
            self._output = self._growth.output
        self._encoder = RecordEncoder(max_record_size)
        self._waiting: list[bytes] = []
        self._waiting_size = self._records = 0
        self._has_failed = False
        self._lock, self._process, self._forks_before = threading.RLock(), os.getpid(), len(_forks)
        if self._output.misleading_name:
            warnings.warn(self._output.misleading_name, stacklevel=2)
        with ExitStack() as stack:
            self._set = PendingSet(self._output, stack)
            stager = SpoolingStager if shards else DirectStager
            self._stager = stager(self._output, self._set.area, stack.enter_context(ExitStack()))
            self._stack = stack.pop_all()
        self._abandon = weakref.finalize(self, _abandon, self._stack, self._output.path, self._process)

    def write(self, record: Mapping[str, Any]) -> None:
        """Add an Example, or a SequenceExample if the record has "@feature_lists".

        Numbers, text, bytes, lists of them, and int64 or float32 arrays are stored as flat lists; other arrays
        as little-endian bytes. A record that is refused leaves the writer usable.
        """
        if type(record) is not dict and not isinstance(record, Mapping):
            raise UsageError(f"a record is a dict, not {type(record).__name__}", hint="write_raw takes bytes")
        with self._turn():
            if (payload := self._encoder.encode_familiar(record)) is None:
                encode = partial(self._growth.encode, self._encoder) if self._growth else self._encoder.encode
                payload = encode(record, Place(self._output.path, self._records))
            self._add(payload)

    def write_batch(self, arrays: Mapping[str, Any]) -> None:
        """Add a record for each entry of the arrays' first axis, just as `write` would, but much faster.

        If one of them is refused, none is written, and the writer stays usable.
        """
        with self._turn():
            self._add_rows(arrays)

    def _add_rows(self, arrays: Mapping[str, Any]) -> None:
        self._check_open()
        place, trial = numbered_from(self._output.path, self._records), copy.deepcopy(self._encoder)
        held, size = [], 0
        arrays = self._growth.with_floats(arrays) if self._growth else arrays
        for frames in trial.encode_rows(arrays, place):
            self._fitted(frames, trial)
            if (size := size + len(frames.framed)) <= _MOST_BYTES_HELD:
                held.append(frames)
        checked: Iterable[Frames] = held if size <= _MOST_BYTES_HELD else self._encoder.encode_rows(arrays, place)
        self._flush()
        with self._discarded_on_error():
            for frames in checked:
                self._stager.add(self._fitted(frames, trial))
                self._records += len(frames)
        self._encoder = trial

    def _fitted(self, frames: Frames, encoder: RecordEncoder) -> Frames:
        return self._growth.fitted(frames, encoder.schema) if self._growth else frames

    def write_raw(self, payload: bytes) -> None:
        """Add a record that is already serialized."""
        payload = bytes(memoryview(payload))
        with self._turn():
            self._encoder.check_size(payload, Place(self._output.path, self._records))
            self._add(payload)

    def _turn(self) -> threading.RLock:
        if len(_forks) != self._forks_before:
            hint = "give each process a Writer and a file of its own, or send the records to the parent"
            raise UsageError("this Writer belongs to the process that made it, not to a fork", self._output.path, hint)
        return self._lock

    def _check_open(self) -> None:
        if not self._abandon.alive:
            raise UsageError("the writer is closed", self._output.path)

    def _add(self, payload: bytes) -> None:
        self._check_open()
        self._waiting.append(payload)
        self._waiting_size += len(payload) + FRAMING_SIZE
        self._records += 1
        if self._waiting_size >= CHUNK_SIZE:
            self._flush()

    def close(self) -> None:
        """Put the files in place."""
        with self._turn():
            self._publish()

    def _publish(self) -> None:
        if self._has_failed:
            raise StorageError("the file was not written, since an earlier write failed", self._output.path)
        if not self._abandon.alive:
            return
        self._flush()
        with self._discarded_on_error():
            shards = self._stager.finish()
        self._abandon.detach()
        self._has_failed = True  # unless the rest succeeds
        with self._stack:
            if self._growth:
                self._growth.publish(self._set, shards, self._encoder.schema, self._stack)
            else:
                self._set.publish(shards, with_label_names(self._encoder.schema, self._label_names))
        self._has_failed = False
        warn_of_unused(self._label_names, self._encoder.schema)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None) -> None:
        if os.getpid() != self._process:
            return  # the parent's own block decides what becomes of the files
        if error is None:
            self.close()
        else:
            with self._lock:
                self._discard(error)

    def _discard(self, error: BaseException) -> None:
        if self._abandon.detach():
            # Told of the error, the files are dropped rather than flushed or uploaded.
            with suppress(OSError):
                self._stack.__exit__(type(error), error, error.__traceback__)

    def _flush(self) -> None:
        place = numbered_from(self._output.path, self._records - len(self._waiting))
        frames, self._waiting, self._waiting_size = Frames.from_payloads(self._waiting, place), [], 0
        with self._discarded_on_error():
            self._stager.add(self._fitted(frames, self._encoder))

    @contextmanager
    def _discarded_on_error(self) -> Iterator[None]:
        try:
            with storage_errors(self._output.path):
                yield
        except BaseException as error:
            self._discard(error)  # a file with a hole must never be published
            self._has_failed = True
            raise


def _abandon(stack: ExitStack, path: str, owner: int) -> None:
    if os.getpid() == owner:  # a forked child must leave its parent's files alone
        stack.close()
        warnings.warn(f"{path} was not written: its Writer was never closed", stacklevel=1)
