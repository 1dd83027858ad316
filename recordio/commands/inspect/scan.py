"""One pass over the records, on worker threads."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, groupby, islice

from ... import storage
from ...core.input import Input
from ...core.scan import scan
from ...core.source import AnySource, FilePart, Part
from ...engine import ordered_map
from ...errors import DataError
from ...example.mixing import Clash
from ...example.revising import joined
from ...example.schema import FeatureInfo
from ...example.wide import neighbours, wide_chunk_size, width_of
from ...formats.tfrecord.source import RecordSource
from ...formats.tfrecord.tfds_metadata import TfdsMetadata
from ...records import compression
from ...records.framing import Frames
from ...run import Run
from .features import Key
from .profile import ChunkProfiler, Profile

# Each feature costs a fixed amount of Python in each chunk, so larger chunks than usual pay.
_CHUNK_SIZE = 4 << 20


@dataclass
class FileRead:
    """Files of another format count as one, as they would after a conversion."""

    file: Part
    compression: str | None = None  # None if it was not opened
    records: int | None = None  # None unless it was read to its end


@dataclass
class Inspection:
    input: Input
    flags: Sequence[str]  # the format's, as they were typed
    source: AnySource
    files: list[FileRead]
    input_faults: list[DataError]
    profile: Profile
    sampled: bool = False
    skipped: int = 0

    @property
    def manifests(self) -> list[str]:
        return list(self.source.inputs.manifests) if isinstance(self.source, RecordSource) else []

    @property
    def tfds(self) -> dict[str, TfdsMetadata]:
        return self.source.tfds if isinstance(self.source, RecordSource) else {}

    @property
    def clashes(self) -> list[Clash]:
        return self.source.mixture.clashes if isinstance(self.source, RecordSource) else []

    @property
    def records(self) -> int:
        return self.profile.payloads.total()

    @property
    def payload(self) -> str:
        if self.profile.payloads["other"] >= self.profile.examples:
            return "other"
        return "sequence_example" if self.profile.payloads["sequence_example"] else "example"

    def info(self, key: Key) -> FeatureInfo | None:
        """What the metadata says of a feature, unless the records contradict it."""
        info = None if key.is_list else self.source.schema.get(key.name)
        return info if info and info.kind in self.profile.features[key].by_kind else None


def inspect_records(
    input: Input, log: Run, sample: int | None = None, flags: Sequence[str] = (), in_full: bool = True
) -> Inspection:
    """Reads every record, or the first `sample`. Damaged records follow the log's policy.

    Faults in the set of files, such as a missing shard, are kept for the findings and stop nothing.
    Unless `in_full`, the report lacks what only --json and a comparison of sets need.
    """
    faults: list[DataError] = []
    lenient = Run("skip", on_fault=faults.append)
    source = input.open(lenient if input.is_records else log, (), chunk_size=_CHUNK_SIZE).with_full_schema(log)
    log.absorb(lenient)
    files = source.parts if source.stores_frames else [FilePart(source.name, source.stored_size())]
    inspection = Inspection(input, flags, source, list(map(FileRead, files)), faults, Profile(has_samples=in_full))
    whole = inspection.profile
    log.progress.begin("inspecting", None if sample else source.total_size(), source.unit)
    stream = _chunks(inspection, sample, log)
    first = list(islice(stream, 1))
    size, stream = wide_chunk_size(sum(map(width_of, first))), chain(iter(first), stream)
    del first  # it may be a very large record
    chunks = _with_starts(_enlarged(stream, size) if size else stream)
    # Wide records keep Python busy, so more threads would only hold more large chunks.
    threads = 1 if size else log.threads
    for done in ordered_map(lambda chunk: ChunkProfiler(*chunk, source.schema, whole), chunks, threads):
        whole.merge((ChunkProfiler(done.frames, done.start, source.schema, whole) if done.is_guess else done).profile)
        whole.forget_excess_values()
        del done
    whole.forget_excess_values(is_final=True)
    inspection.skipped = log.skipped
    return inspection


def _enlarged(chunks: Iterator[Frames], size: int) -> Iterator[Frames]:
    """Neighbours of one file, joined up to about this size."""
    for _, of_file in groupby(filter(None, chunks), lambda frames: frames.place(0).path):
        yield from map(joined, neighbours(of_file, size))


def _with_starts(chunks: Iterator[Frames]) -> Iterator[tuple[Frames, int]]:
    start = 0
    for frames in chunks:
        yield frames, start
        start += len(frames)


def _chunks(inspection: Inspection, wanted: int | None, log: Run) -> Iterator[Frames]:
    source = inspection.source
    for read in inspection.files:
        records = 0
        try:
            for frames in scan(source, log, parts=[read.file] if source.stores_frames else None, numbered=True):
                read.compression = log.compression.get(read.file.path, "none")
                if wanted is not None and len(frames) > wanted:
                    inspection.sampled = True
                    yield frames.slice(0, wanted)
                    return
                yield frames
                records += len(frames)
                wanted = None if wanted is None else wanted - len(frames)
        except DataError:
            if wanted != 0:
                raise
            # Reading went past the sample only to learn whether anything follows it.
            inspection.sampled = True
            return
        read.compression, read.records = log.compression.get(read.file.path, "none"), records


def compression_of(read: FileRead) -> str:
    """The file's codec, even if the sample ended before it."""
    if read.compression:
        return read.compression
    with storage.open_read(read.file.path) as file:
        return compression.detect(file.read(compression.SNIFF_SIZE))
