"""Refusing outputs that would replace an input, under whatever name."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterable, Sequence
from dataclasses import replace

from ..core.source import AnySource
from ..errors import UsageError, storage_errors
from ..records.compression import SNIFF_SIZE, starts_with_record
from ..records.inputs import RecordFile
from ..records.reader import codec_of
from ..run import Run
from ..storage import STANDARD_STREAM, is_url, local_status, names, read_head, system
from ..storage.atomic import standard_output
from ..storage.staging import files_of_set
from ..text import option
from .output import Output, format_of_output


def replaced_by(output: Output) -> list[str]:
    """Every path that writing `output` replaces or removes."""
    is_set = not output.is_stream and (output.keeps_payloads or output.is_sharded)
    old = files_of_set(output.path, output.ending) if is_set else []
    return [output.path, *output.named_shards, *(system.join(os.path.dirname(output.path), name) for name in old)]


def refuse_replacing(inputs: Iterable[str], outputs: Iterable[str]) -> None:
    """It detects symbolic links, hard links and redirected standard streams too."""
    replaced = {_identity(path, standard_stream=standard_output()) for path in outputs} - {None}
    for path in inputs if replaced else ():
        if _identity(path, standard_stream=0) in replaced:
            raise UsageError("the output would replace this input", path, "write under another name")


def refuse_replacing_other_format(output: Output) -> None:
    """In `-o *.csv`, the shell makes the first input the output."""
    path = output.path
    if not output.is_records or output.is_sharded or output.is_stream or not os.path.isfile(path):
        return
    if (format := format_of_output(path)) and (head := read_head(path, SNIFF_SIZE)) and not starts_with_record(head):
        hint = "name the output like NAME.tfrecords, or delete this file first"
        raise UsageError(f"the output is TFRecord, and would replace this {format.name} file", path, hint)


def check_side_output(path: str, source: AnySource, output: Output) -> None:
    """For a file that is written beside the records, such as a depfile."""
    refuse_replacing(source.dependencies_from_here(), [path])
    real, set_path = system.realpath(path), system.realpath(output.path)
    if names.belongs_to(real, set_path, output.ending) or real == names.manifest_path(set_path):
        raise UsageError("the records are written under this name too", path, "give each a name of its own")


def check_overlap(source: AnySource, output: Output, log: Run) -> None:
    """Records may be rewritten in place, since the output preserves them. No other input may be replaced."""
    inputs = source.dependencies_from_here()
    if output.is_folder:
        _check_folder(source, output.path)
    elif output.append:
        own = {_identity(path, standard_stream=standard_output()) for path in replaced_by(output)} - {None}
        for path in (path for path in inputs if _identity(path, standard_stream=0) in own):
            hint = "leave the set out of the inputs, or keep it in another folder"
            raise UsageError("this input is part of the set that is appended to", path, hint)
    elif output.is_stream or not output.is_records:
        refuse_replacing(inputs, replaced_by(output))
    elif old := [name for name in files_of_set(output.path) if not name.startswith(names.META_FOLDER + "/")]:
        if all(isinstance(part, RecordFile) for part in source.parts):
            folder = os.path.dirname(output.path)
            files = [replace(part, path=source.snapshot.from_here(part.path)) for part in source.parts]
            _check_in_place(files, output, [system.join(folder, name) for name in old], log)
        else:
            refuse_replacing(inputs, replaced_by(output))


def _check_folder(source: AnySource, folder: str) -> None:
    from .folder import check_folder

    check_folder(folder)
    inside = system.join(system.realpath(folder), "")
    for path in source.dependencies_from_here() if os.path.exists(folder) else ():
        if system.join(system.realpath(path), "").startswith(inside):
            raise UsageError("the output would replace this input", path, "write to another folder")


def _check_in_place(files: Sequence[RecordFile], output: Output, old: list[str], log: Run) -> None:
    replaced = {_identity(path, standard_stream=standard_output()) for path in old} - {None}
    inputs = [(_identity(file.path, standard_stream=0), file.found_by) for file in files]
    read = {identity: found_by for identity, found_by in inputs if identity in replaced}
    if not read:
        return
    if unread := replaced.difference(read):
        cause = f"writing here replaces the whole set, but {len(unread):,} of its files are not among the inputs"
        raise UsageError(cause, output.path, "read the whole set, or write under another name")
    if others := {found_by for identity, found_by in inputs if identity not in replaced}:
        if not others.isdisjoint(read.values()):
            cause = "the input folder or pattern includes the old output, whose records would be merged in again"
            raise UsageError(cause, output.path, "write to another folder, or name the inputs")
        log.note(f"the old {output.path} was one of the inputs, so each such run adds the others to it")
    if not output.compression and (codec := codec_of(RecordFile(old[0], None))) not in (output.codec, "none"):
        log.note(f"{output.path} is no longer {codec}-compressed; to keep it so, use {option('compression', codec)}")


def _identity(path: str, standard_stream: int) -> tuple[int, int] | str | None:
    """None for a pipe or a device, where nothing is replaced. A URL has only its name."""
    if is_url(path):
        return path
    with storage_errors(path):
        status = os.fstat(standard_stream) if path == STANDARD_STREAM else local_status(path)
    if status is None:
        return path
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None
