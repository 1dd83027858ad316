"""Finding every fault of a record file."""

from __future__ import annotations

import hashlib
from typing import NamedTuple

from ..errors import DataError, RecordIOError, StorageError
from ..pipeline.engine import stop_point
from ..records.inputs import RecordFile
from ..records.reader import FileReader
from ..runlog import RunLog


class Verdict(NamedTuple):
    path: str
    records: int
    compression: str
    faults: list[RecordIOError]


def verify_file(file: RecordFile, max_record_size: int, progress: RunLog) -> Verdict:
    """Checks the framing, both checksums and the compression, and then the manifest's digest."""
    faults: list[RecordIOError] = []
    digest = hashlib.sha256()

    def observe(data: memoryview) -> None:
        progress.advance(len(data))
        if file.entry:
            digest.update(data)

    reader = FileReader(file, RunLog("skip", on_fault=faults.append), max_record_size=max_record_size, observe=observe)
    records = 0
    try:
        for frames in reader:
            stop_point()
            records += len(frames)
    except StorageError as error:
        faults.append(error)
    if file.entry and not faults and digest.hexdigest() != file.entry.sha256:
        cause = "the file's SHA-256 is not its manifest's: the file was changed or the manifest is stale"
        faults.append(DataError(cause, file.path, f"if it was replaced on purpose, delete {file.manifest_path}"))
    return Verdict(file.path, records, reader.codec, faults)
