"""A job and its steps. One machine runs each step once over all parts; a cluster runs them as tasks."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, NamedTuple, Protocol, runtime_checkable

from ..core.scan import Parts, scan
from ..core.sink import Cut, Sink, StagedShard, Summary
from ..core.source import AnySource
from ..engine import ordered_map
from ..errors import DataError
from ..example.schema import Schema
from ..records.framing import Frames
from ..run import Log, Run
from ..storage.staging import StagingArea
from ..text import option
from .dedupe import Dedupe
from .keywords import with_label_names
from .output import Output

if TYPE_CHECKING:
    from ..example.watch import FeatureWatch
    from ..example.where import Where


class Change(Protocol):
    """A change to records on their way out. It can be pickled, and threads may share it."""

    @property
    def calls_user_code(self) -> bool:
        """If so, it should see each record only once, and puts their new schema into the log."""

    @property
    def drops_records(self) -> bool:
        """Whether it may, even when no fault is skipped. The input's count then does not hold."""

    @property
    def dependencies(self) -> Sequence[str]:
        """The files that its result depends on."""

    def apply(self, frames: Frames, log: Log) -> Frames: ...

    def edit_schema(self, schema: Schema) -> Schema: ...


@runtime_checkable
class NeedsInput(Protocol):
    """A change that has to look at its input before it can be applied."""

    def fitted_to(self, source: AnySource, earlier: Sequence[Change], run: Run) -> Change: ...


def edited_schema(schema: Schema, changes: Iterable[Change]) -> Schema:
    for change in changes:
        schema = change.edit_schema(schema)
    return schema


@dataclass(frozen=True)
class Job:
    """The steps run in this order: `where`, `changes`, `dedupe`, and then the output's shuffle and limit.

    `names` are the features that a sink other than TFRecord writes. `watch` sees the input's records. `check` gets
    the number of records that were staged, and may raise an error before anything is published.
    """

    source: AnySource
    output: Output
    where: Where | None = None
    changes: Sequence[Change] = ()
    dedupe: Dedupe | None = None
    names: Sequence[str] | None = None
    watch: FeatureWatch | None = None
    check: Callable[[int], None] | None = None
    label_names: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    side_files: Mapping[str, bytes] = field(default_factory=dict)  # by path; published with the records
    rereads: bool = False  # an earlier job reads the same input, and reports its faults and notes

    @property
    def learns_schema(self) -> bool:
        return self.source.learns_schema or any(change.calls_user_code for change in self.changes)

    @property
    def is_cheap_to_repeat(self) -> bool:
        return self.source.stores_frames and self.source.total_size() is not None and not self.learns_schema

    def with_full_schema(self, run: Run) -> Job:
        if self.source.learns_schema and not any(isinstance(change, NeedsInput) for change in self.changes):
            return self
        source = self.source.with_full_schema(run)
        changes: list[Change] = []
        for change in self.changes:
            changes.append(change.fitted_to(source, changes, run) if isinstance(change, NeedsInput) else change)
        return replace(self, source=source, changes=changes)

    def schema(self, log: Log) -> Schema:
        """If the job `learns_schema`, this is complete only once its records have been read."""
        if self.learns_schema:
            from ..example.learning import learned_schema

            return with_label_names(learned_schema(log), self.label_names)
        return with_label_names(edited_schema(self.source.schema, self.changes), self.label_names)

    def known_count(self, parts: Parts, log: Log) -> int | None:
        if self.where or self.dedupe or self.learns_schema or (self.changes and log.skips):
            return None
        if any(change.drops_records for change in self.changes):
            return None
        return self.source.known_count(self.source.parts if parts is None else parts, log)

    def records(self, run: Run, parts: Parts = None) -> Generator[Frames, None, None]:
        run = run.quiet() if self.rereads and not self.learns_schema else run
        edits = [change.apply for change in self.changes]
        stream = scan(self.source, run, parts=parts, where=self.where, edits=edits, watch=self.watch, read_ahead=True)
        with closing(stream):
            if self.dedupe:
                yield from self.dedupe.firsts(stream, edited_schema(self.source.schema, self.changes), run)
            else:
                yield from stream


class Staged(NamedTuple):
    shards: list[StagedShard]
    schema: Schema


def empty_summary(sink: Sink) -> Summary | None:
    return sink.summarize(Frames.from_payloads([]), Log()) if sink.needs_summary else None


def summarized(
    stream: Iterable[Frames], sink: Sink, summary: Summary | None, run: Run
) -> Generator[Frames, None, None]:
    """The same records. As they pass, they are added to `summary`, if there is one."""
    if summary is None:
        yield from stream
        return
    from ..example.revising import joined
    from ..example.wide import neighbours

    def summarize(group: tuple[Frames, ...]) -> tuple[tuple[Frames, ...], Summary]:
        return group, sink.summarize(joined(group), run)

    with closing(ordered_map(summarize, neighbours(stream), run.threads)) as pairs:
        for group, later in pairs:
            summary.extend(later)
            yield from group


def write_shards(cut: Cut, sink: Sink, output: Output, area: StagingArea, run: Run) -> list[StagedShard]:
    if not output.tfds:
        return sink.write_shards(cut, area, run)
    from .tfds.stats import FeatureStats

    stats = FeatureStats()
    with closing(stats.watch(cut, run.threads)) as watched:
        return stats.attached_to(sink.write_shards(watched, area, run))


def refuse_empty(job: Job, records: int) -> None:
    if job.check:
        job.check(records)
    if not records and not job.output.allow_empty:
        cause = f"there are no records to write to {job.output.path}"
        cause = f"no record matches {option('where')}, so {cause}" if job.where else cause
        hint = f"{option('allow_empty', True)} writes it all the same"
        raise DataError(cause, job.source.name if len(job.source.parts) == 1 else None, hint)
