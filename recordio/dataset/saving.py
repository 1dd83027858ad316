"""A dataset as the source of a writing job."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, cast

from ..core.format import Format
from ..core.registry import RECORDS, find_format
from ..core.source import Names, Source
from ..errors import RecordIOError, UsageError
from ..example.learning import check_record
from ..example.schema import Schema
from ..records.framing import Frames
from ..run import Log, Run
from ..storage import atomic
from ..storage.staging import StagingArea
from ..text import option
from ..writing.encoder import RecordEncoder
from ..writing.jobs import Stager, write_jobs
from ..writing.keywords import LabelNames, checked_label_names, warn_of_unused
from ..writing.local import stage_locally
from ..writing.output import Output, format_of_output
from ..writing.steps import Job, Staged
from .block import STORED, Block
from .copying import encode_results
from .labels import kept_label_names
from .pipeline import Pipeline
from .steps.grouping import unbatched
from .steps.origins import FromSource
from .steps.step import Pass
from .stored import StoredFeatures


def output_format(path: str, name: str | None) -> Format:
    return (
        find_format(name)
        if name
        else format_of_output(path) or find_format("images" if path.endswith("/") else RECORDS)
    )


def save(
    pipeline: Pipeline, output: Output, label_names: LabelNames | None, depfile: str | None, cluster: str | None
) -> int:
    for name in output.options if output.is_records else ():
        raise UsageError(f"{option(name)} does not apply to writing TFRecord files")
    job = _job(pipeline, output, {**kept_label_names(pipeline), **checked_label_names(label_names, output)})
    if not output.is_folder:
        atomic.recover(output.path, output.sync)
    with ExitStack() as stack:
        stage = stage_locally if cluster is None else _on_cluster(cluster, job, stack)

        def stage_and_warn(job: Job, area: StagingArea, run: Run) -> Staged:
            staged = stage(job, area, run)
            warn_of_unused(job.label_names, staged.schema)
            return staged

        try:
            return write_jobs([job], pipeline.new_run(), depfile, stage_and_warn)[0].records
        except _CallerError as carrier:
            error = carrier.args[0]
    raise error


def _job(pipeline: Pipeline, output: Output, label_names: Mapping[str, tuple[str, ...]]) -> Job:
    origin = pipeline.step
    if not isinstance(origin, FromSource):
        return Job(DatasetSource(pipeline), output, label_names=label_names)
    is_whole = origin.features.is_everything and label_names.keys() <= origin.source.schema.keys()
    changes = [] if is_whole else [_ApplySpecs(StoredFeatures(origin.features, origin.source.schema))]
    return Job(origin.source, output, changes=changes, label_names=label_names)


def _on_cluster(address: str, job: Job, stack: ExitStack) -> Stager:
    from ..writing.cluster.client import connect
    from ..writing.cluster.refusals import check_divisible
    from ..writing.cluster.staging import stage_on

    check_divisible(job)
    return partial(stage_on, stack.enter_context(connect(address)))


@dataclass(frozen=True)
class _ApplySpecs:
    """The Change that leaves only a dataset's features, as its specs give them."""

    features: StoredFeatures

    calls_user_code = True  # a spec may be the user's
    drops_records = True
    dependencies = ()

    def apply(self, frames: Frames, log: Log) -> Frames:
        log.learned.clear()
        return encode_results(((record, record.element()) for record in self.features.records(frames, log)), log)

    def edit_schema(self, schema: Schema) -> Schema:
        return {}


class _CallerError(Exception):
    """Carries an OSError of the user's code past the writing, which would take it for the output's."""


class _Encoded(NamedTuple):
    frames: Frames
    schema: Schema


class DatasetSource(Source[Any, Block | _Encoded]):
    """The first epoch, whichever parts are asked for. They are those of the files that it reads."""

    learns_schema = True

    def __init__(self, pipeline: Pipeline) -> None:
        step = pipeline.decoded()
        if step.is_endless:
            raise UsageError("the dataset repeats for ever, so it can't be written", hint="give repeat a count")
        for_writing = step.for_writing()
        if pipeline.is_batched and not for_writing:
            raise UsageError("these batches can't be taken apart into records", hint="write the dataset before batch")
        self._step, self._threads = for_writing or step, pipeline.threads
        self._sources = [each.source for each in pipeline.sources]
        self.parts = [part for source in self._sources for part in source.parts]
        self.schema = {}

    def dependencies(self) -> Iterable[str]:
        return (path for source in self._sources for path in source.dependencies())

    def dependencies_from_here(self) -> Iterable[str]:
        return (path for source in self._sources for path in source.dependencies_from_here())

    def sequential_reason(self) -> str:
        return "a dataset that has steps, or reads no files,"

    def chunks(self, parts: Sequence[Any], log: Log) -> Iterator[Block | _Encoded]:
        encoder = RecordEncoder()
        try:
            with closing(self._step.open(Pass(cast(Run, log), self._threads, (0,)))) as blocks:
                for block in (records for each in blocks for records in unbatched(each)):
                    if STORED in block.arrays:
                        yield block
                    else:  # in order and by one encoder, so that the bytes are those of a Writer
                        yield from (_Encoded(frames, dict(encoder.schema)) for frames in _encoded(block, encoder))
        except OSError as error:
            if isinstance(error, RecordIOError):
                raise
            raise _CallerError(error) from None

    def decode(self, chunk: Block | _Encoded, log: Log, names: Names = None) -> Frames:
        if isinstance(chunk, Block):
            return encode_results(zip(chunk.arrays[STORED], chunk.elements(), strict=True), log)
        log.learned |= dict.fromkeys(chunk.schema.items(), chunk.frames.place(0))
        return chunk.frames


def _encoded(block: Block, encoder: RecordEncoder) -> Iterable[Frames]:
    if block.is_columnar:
        return encoder.encode_rows(block.features, block.place)
    payloads = []
    for row, record in enumerate(block.elements()):
        check_record(record, place := block.place(row))
        payloads.append(encoder.encode(record, place))
    return [Frames.from_payloads(payloads, block.place)]
