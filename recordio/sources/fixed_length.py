"""Cutting a file of equal-sized records."""

from __future__ import annotations

from collections.abc import Iterator
from typing import IO, NamedTuple

from ..errors import DataError, Locator, Place
from ..records.window import CHUNK_SIZE
from ..runlog import RunLog


class Rows(NamedTuple):
    """Whole records of `row_size` bytes, the first being record `first` of the file, at `offset`."""

    data: bytes
    row_size: int
    path: str
    first: int
    offset: int

    @property
    def length(self) -> int:
        return len(self.data) // self.row_size

    def locator(self) -> Locator:
        # Closing over self would keep the bytes alive.
        _, row_size, path, first, offset = self
        return lambda row: Place(path, record=first + row, offset=offset + row * row_size)


def short_record(place: Place, found: int, row_size: int, hint: str | None) -> DataError:
    return DataError(f"truncated: the last record has {found:,} of its {row_size:,} bytes", place, hint)


def read_rows(
    file: IO[bytes], path: str, row_size: int, log: RunLog, hint: str | None = None, offset: int = 0
) -> Iterator[Rows]:
    """From the file's position, which is `offset`, to its end. A leftover tail is a fault."""
    record = 0
    while data := file.read(max(CHUNK_SIZE // row_size, 1) * row_size):
        log.advance(len(data))
        count, leftover = divmod(len(data), row_size)
        rows = Rows(data[: count * row_size], row_size, path, record, offset)
        if count:
            yield rows
        if leftover:
            log.fault(short_record(rows.locator()(count), leftover, row_size, hint))
        record, offset = record + count, offset + len(data)
