"""The last change of a job that appends, or that writes records like those of another set."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from ...core.source import AnySource
from ...errors import DataError
from ...example.classes import longer
from ...example.fitting import Template, column_types
from ...example.learning import learned_schema
from ...example.schema import Schema
from ...records.framing import Frames
from ...run import Log, Run
from ..keywords import with_label_names
from ..steps import Change, Job, edited_schema


def fitted_job(job: Job, template: Template, run: Run) -> Job:
    # A column that is renamed or mapped need not have the type of the feature of its name.
    kept = job.source.schema if job.learns_schema else edited_schema(job.source.schema, job.changes)
    is_unchanged = not any(change.calls_user_code for change in job.changes)
    types = {name: each for name, each in column_types(template.schema).items() if name in kept and is_unchanged}
    source = job.source.with_types(types, run) if types else job.source
    fit = Fit(template, job.label_names).fitted_to(source, job.changes, run)
    return replace(job, source=source, changes=[*job.changes, fit], label_names={})


@dataclass(frozen=True)
class Fit:
    """`own` is the schema of the records that reach it or, if it `learns` theirs from the log, that of the input."""

    template: Template
    label_names: Mapping[str, tuple[str, ...]]
    origin: str = ""
    own: Schema = field(default_factory=dict)
    learns: bool = False

    calls_user_code = False
    drops_records = False
    dependencies = ()

    def fitted_to(self, source: AnySource, earlier: Sequence[Change], run: Run) -> Fit:
        learns = source.learns_schema or any(change.calls_user_code for change in earlier)
        own = with_label_names(source.schema if learns else edited_schema(source.schema, earlier), self.label_names)
        if not learns:
            self.template.fitted(own, source.name)
            self.template.note_doubts(own, run)
        return replace(self, origin=source.name, own=own, learns=learns)

    def edit_schema(self, schema: Schema) -> Schema:
        """Records that come without a description are checked one by one, and so get the template's."""
        if self.learns:
            return schema
        return self.template.fitted(with_label_names(schema, self.label_names), self.origin) or self.template.schema

    def apply(self, frames: Frames, log: Log) -> Frames:
        if not self.learns:
            return self.template.apply(frames, self.own, log)
        places = {name: place for (name, _), place in reversed(log.learned.items())}
        own = with_label_names(learned_schema(log), self.label_names)
        for name in sorted(own.keys() & self.own.keys() & self.template.schema.keys()):
            before, wanted = self.own[name].label_names or (), self.template.schema[name].label_names or ()
            if not own[name].label_names and longer(before, wanted) is None:
                cause = f"feature {name!r} has lost its class names, which {self.template.name} numbers differently"
                raise DataError(cause, places[name], "write the records by themselves first, with their names")
        fitted = self.template.fitted(own, places)
        self.template.note_doubts(own, log)
        log.learned = {(name, info): places[name] for name, info in fitted.items()}
        return self.template.apply(frames, own, log)
