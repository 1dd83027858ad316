"""Counting records, with every checksum verified."""

from __future__ import annotations

from typing import NamedTuple

from ..core.scan import count_records
from ..core.source import AnySource, SchemaChanged, SourceFile
from ..engine import ordered_map
from ..run import Run
from ..storage import is_url

# Below this, a local file's time is spent in Python, and threads would only take turns at the GIL.
_SMALL_FILE_SIZE = 128 << 10


class FileCount(NamedTuple):
    path: str
    records: int
    compression: str


def count_files(source: AnySource, run: Run) -> list[FileCount]:
    with run.undone_on(SchemaChanged):
        return _count_files(source, run)
    return _count_files(source.with_full_schema(run), run)


def _count_files(source: AnySource, run: Run) -> list[FileCount]:
    def count(file: SourceFile) -> FileCount:
        return FileCount(file.path, count_records(source, run, file.parts), run.compression.get(file.path, "none"))

    files, size = source.files(), source.total_size()
    run.progress.begin("counting", size, source.unit)
    are_small = size is not None and size < _SMALL_FILE_SIZE * len(files) and not any(is_url(f.path) for f in files)
    # Threads share the files if reading is all there is to do, and else the decoding of each.
    return list(ordered_map(count, files, run.threads) if source.stores_frames and not are_small else map(count, files))
