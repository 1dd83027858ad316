"""Writing the outputs of a command: all of them, or none."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from typing import NamedTuple, TypeAlias

from .. import storage
from ..errors import UsageError, storage_errors
from ..records.inputs import RecordFile
from ..records.manifest import ShardEntry, load_manifest
from ..run import Run
from ..storage import names, system
from ..storage.kept import kept_folder
from ..storage.staging import StagingArea
from ..storage.system import if_supported
from ..text import option
from . import depfile
from .cautions import warn_of_forgotten_append, warn_of_other_class_ids
from .local import stage_locally
from .losses import note_lost_meaning
from .output import Output
from .protect import check_overlap, check_side_output, refuse_replacing_other_format
from .publish import Addition, PendingSet, Publication, SideFile
from .steps import Job, Staged, refuse_empty

Stager: TypeAlias = Callable[[Job, StagingArea, Run], Staged]


class Written(NamedTuple):
    output: Output
    paths: list[str]
    records: int
    size: int
    files: int
    kept: Sequence[ShardEntry] = ()  # the shards that `paths` were appended to


def write_jobs(
    jobs: Sequence[Job], run: Run, depfile_path: str | None = None, stage: Stager = stage_locally
) -> list[Written]:
    """All is staged first and then published as one change, so a failure leaves all old outputs as they were."""
    side_files = {path: content for job in jobs for path, content in job.side_files.items()}
    side_paths = [*side_files, *filter(None, [depfile_path])]
    if len(set(map(system.realpath, side_paths))) < len(side_paths):
        raise UsageError("two outputs have this name", side_paths[-1], "give each a name of its own")
    for job in jobs:
        _check(job, depfile_path, run)
    originals, growth = jobs, None
    if jobs[0].output.append or jobs[0].output.like:
        from .growing.jobs import Growth

        jobs = (growth := Growth(jobs, run)).jobs
        side_paths += [path for path in growth.label_map_paths() if path not in side_paths]
    with ExitStack() as stack:
        pending = [PendingSet(job.output, stack) for job in jobs]
        sides = {path: SideFile(path, jobs[0].output.sync, stack) for path in side_paths}
        areas = [each.area for each in pending]
        additions: Sequence[Addition | None] = [None] * len(jobs)
        if growth:
            staged, additions = growth.stage(stage, areas, stack, run)
            side_files |= growth.label_maps(staged)
        else:
            staged = [stage(job, area, run) for job, area in zip(jobs, areas, strict=True)]
        written = [_summary(*each, run) for each in zip(jobs, staged, additions, strict=True)]
        extras = _tfds_files(jobs, staged, additions, stack, run) if jobs[0].output.tfds else [{} for _ in jobs]
        for job, each, extra in zip(originals, staged, extras, strict=True):
            if _is_in_place(job):
                extra |= _kept_ledger(job.output, each)
            else:
                warn_of_forgotten_append(job.output, run)
            warn_of_other_class_ids(each.schema, job.output, [other.output.path for other in jobs], run)
        if depfile_path:
            side_files[depfile_path] = b"\n".join(map(_make_rules, originals, written))
        change = Publication()
        for path, content in side_files.items():
            sides[path].prepare(content, change)
        for each_set, (shards, schema), extra, addition in zip(pending, staged, extras, additions, strict=True):
            each_set.prepare(shards, schema, extra, change, addition)
        change.publish()
    for job in jobs:
        if not job.output.is_stream:
            kept_folder(job.output.path).remove()  # whichever run left it
    for result in written:
        _touch_target(result)
    return written


def _check(job: Job, depfile_path: str | None, run: Run) -> None:
    output = job.output
    if output.has_split_field:
        hint = "`recordio split` makes splits, and `recordio convert` keeps those that an input has"
        raise UsageError("there are no splits to fill in for {split}", output.given, hint)
    if depfile_path and (output.is_stream or storage.is_url(output.path)):
        raise UsageError(f"{option('depfile')} needs a local file as the output")
    if depfile_path:
        depfile.check_target(output.make_target(1))
        check_side_output(depfile_path, job.source, output)
    check_overlap(job.source, output, run)
    refuse_replacing_other_format(output)
    if output.misleading_name:
        run.warn(output.misleading_name)


def _summary(job: Job, staged: Staged, addition: Addition | None, run: Run) -> Written:
    shards = staged.shards
    records = sum(shard.records for shard in shards)
    if not addition:
        refuse_empty(job, records)
    if records:
        note_lost_meaning(staged.schema, job.names, job.output, run)
        run.note("{count} shard(s) are empty: there are more shards than records", sum(not s.records for s in shards))
    size, files = sum(shard.size for shard in shards), sum(shard.files for shard in shards)
    kept = addition.kept if addition else ()
    return Written(job.output, job.output.file_paths(len(shards), len(kept)), records, size, files, kept)


def _is_in_place(job: Job) -> bool:
    manifests = {part.manifest_path for part in job.source.parts if isinstance(part, RecordFile)}
    read = {system.realpath(job.source.snapshot.from_here(each)) for each in manifests if each}
    return system.realpath(names.manifest_path(job.output.path)) in read


def _kept_ledger(output: Output, staged: Staged) -> dict[str, bytes]:
    """A set that is rewritten in place still has the inputs that were appended to it."""
    if output.append or not output.has_manifest:
        return {}
    from .growing.ledger import load_ledger

    manifest = load_manifest(names.manifest_path(output.path))
    ledger = load_ledger(output.path, (shard.sha256 for shard in manifest.shards))
    name = names.ledger_path(os.path.basename(output.path))
    return {name: ledger.to_bytes(shard.sha256 for shard in staged.shards)} if ledger else {}


def _tfds_files(
    jobs: Sequence[Job], staged: Sequence[Staged], additions: Sequence[Addition | None], stack: ExitStack, run: Run
) -> list[dict[str, bytes | str]]:
    from .tfds.folder import NewSplit, metadata_files

    if any(each and not each.basis for each in additions):
        return [{} for _ in jobs]
    kept = [each.kept if each else () for each in additions]
    splits = [NewSplit(job.output, *each, old) for job, each, old in zip(jobs, staged, kept, strict=True)]
    files = metadata_files(splits, stack, run)
    # A file can be in only one journal, so a folder's last split brings the metadata of all.
    last = {os.path.dirname(job.output.path): number for number, job in enumerate(jobs)}
    return [{**splits[n].links, **(each if n in last.values() else {})} for n, each in enumerate(files)]


def _make_rules(job: Job, written: Written) -> bytes:
    code = (file for change in job.changes for file in change.dependencies)
    kept = (names.beside(job.output.path, shard.name) for shard in written.kept)
    like = list(filter(os.path.exists, [names.manifest_path(path), path] if (path := job.output.like) else []))
    prerequisites = [*job.source.dependencies(), *code, *like[:1], *kept, *written.paths]
    return depfile.make_rules(job.output.make_target(len(written.paths)), prerequisites)


def _touch_target(written: Written) -> None:
    """Publishing changes the output's folder, which may be a prerequisite, so the target is touched last."""
    if not written.output.is_stream and not storage.is_url(written.output.path):
        target = written.output.make_target(len(written.paths))
        # The next writer may have moved it aside already.
        with storage_errors(target), if_supported(), suppress(FileNotFoundError):
            os.utime(target)
