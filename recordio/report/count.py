"""Counting records, with every checksum verified."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from ..pipeline.engine import ordered_map, stop_point
from ..records.inputs import RecordFile
from ..runlog import RunLog
from ..sources.tfrecord import RecordSource


class FileCount(NamedTuple):
    path: str
    records: int
    compression: str


def count_files(source: RecordSource, threads: int | None, log: RunLog) -> Iterator[FileCount]:
    def count(file: RecordFile) -> FileCount:
        reader, records = source.reader(file, log), 0
        for frames in reader:
            stop_point()
            records += len(frames)
        return FileCount(file.path, records, reader.codec)

    log.begin("counting", source.total_size())
    return ordered_map(count, source.parts, threads)
