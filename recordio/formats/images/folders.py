"""Finding the images under a folder, and their masks under another."""

from __future__ import annotations

import os
import posixpath
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress

from ... import storage
from ...errors import DataError, StorageError, UsageError
from ...imaging.probe import SIGNATURE_SIZE, sniff
from ...records.compression import SNIFF_SIZE, starts_with_record
from ...run import Log
from ...storage import system
from ...storage.names import META_FOLDER
from ...text import listed, option, skip_option, spells_flags
from .entries import Entry, as_root, class_name, format_by_extension

_IGNORED_NAMES = {"__macosx", "thumbs.db", "desktop.ini", "@eadir", "$recycle.bin", META_FOLDER}
_IMAGE_FOLDER = re.compile("images?|imgs?|jpegimages")
_SPLIT_NAME = re.compile("(.*[^a-z])?(?:train|training|val|valid|validation|dev|test|testing)([^a-z].*)?")


def _contents(folder: str) -> Iterator[tuple[str, bool]]:
    for name, is_folder in storage.list_folder(folder).items():
        if not name.startswith(".") and name.lower() not in _IGNORED_NAMES:
            yield name, is_folder


def stated_from(folder: str, path: str) -> str:
    """Where a path in an annotation file leads. A store takes no . or .. in a key."""
    if storage.is_url(path) or os.path.isabs(path) or not storage.is_url(folder):
        return path if storage.is_url(path) else system.join(folder, path)
    scheme, _, key = folder.partition("://")
    return f"{scheme}://{posixpath.normpath(posixpath.join(key, path))}"


def loose_files(folder: str) -> list[str]:
    return [system.join(folder, name) for name, is_folder in _contents(folder) if not is_folder]


def subfolders(folder: str, output: str | None = None) -> list[str]:
    inner = (name for name, is_folder in _contents(folder) if is_folder)
    return [name for name in inner if not _is_for_records(system.join(folder, name), output)]


def _is_for_records(folder: str, output: str | None) -> bool:
    """Whether it holds, or will hold, records and no images. As an empty class it would shift the labels."""
    has_records = bool(output and system.realpath(output).startswith(as_root(system.realpath(folder))))
    for path in files_below(folder, set()):
        if format_by_extension(path) or sniff(head := _head(path)):
            return False
        has_records |= starts_with_record(head)
    return has_records


def files_below(folder: str, seen: set[str]) -> Iterator[str]:
    """Without hidden and system files. `seen` collects the real paths of the folders, and none is entered twice."""
    seen.add(system.realpath(folder))
    for name, is_folder in _contents(folder):
        path = system.join(folder, name)
        if not is_folder:
            yield path
        elif system.realpath(path) not in seen:
            yield from files_below(path, seen)


def is_split_name(name: str) -> bool:
    return bool(_SPLIT_NAME.fullmatch(name.lower()))


def are_splits(folders: list[str]) -> bool:
    """Whether most names differ only by a split's name, such as train and val, or seg_train and seg_test."""
    matches = filter(None, map(_SPLIT_NAME.fullmatch, {name.lower() for name in folders}))
    alike = max(Counter((match[1], match[2]) for match in matches).values(), default=0)
    return alike > 1 and 2 * alike >= len(folders)


def is_image_folder(name: str, parent: str) -> bool:
    """Whether its name says only that the images are in it, as `val/images` and Kaggle's `test/test` do."""
    is_repeated = name == os.path.basename(parent.rstrip("/")) and _SPLIT_NAME.fullmatch(name.lower())
    return bool(is_repeated or _IMAGE_FOLDER.fullmatch(name.lower()))


def _head(path: str) -> bytes:
    with suppress(StorageError):
        if storage.size_of(path):  # a pipe would block
            return storage.read_head(path, max(SIGNATURE_SIZE, SNIFF_SIZE))
    return b""


class ImageTree:
    """The images under `top` in sorted order, each labelled with its folder directly below `top`."""

    def __init__(self, top: str, log: Log, leave_out: str | None = None, output: str | None = None) -> None:
        self.top = top
        self.root = as_root(top)
        self.entries: list[Entry] = []
        self.folders: list[str] = []
        self.classes: list[str] = []
        self._leave_out = leave_out and system.realpath(leave_out)
        self._output = output
        self._walk("", None, (system.realpath(top),), log)

    def _walk(self, prefix: str, label: str | None, above: tuple[str, ...], log: Log) -> None:
        self.folders.append(self.root + prefix[:-1] if prefix else self.top)
        for name, is_folder in _contents(self.folders[-1]):
            path = self.root + prefix + name
            if not is_folder:
                if format_by_extension(name) or sniff(_head(path)):
                    self.entries.append(Entry(self.root, prefix + name, label))
                else:
                    log.note(f"ignored, as it is not an image: {path}")
            elif (real := system.realpath(path)) in above:
                log.fault(DataError("this link leads back to a folder above it", path))
            elif real != self._leave_out and (prefix or not _is_for_records(path, self._output)):
                self.classes += [] if prefix else [class_name(name)]
                self._walk(f"{prefix}{name}/", label or class_name(name), (*above, real), log)

    def check_classes(self, log: Log, has_label_map: bool) -> None:
        """For when the folders are the labels. Without any image in a subfolder, there are no classes."""
        used = {entry.label for entry in self.entries}
        if used <= {None}:
            self.classes = []
            return
        if not has_label_map and self._drop_image_folder(used, log):
            return
        if are_splits(self.classes) and not has_label_map:
            cause = f"its folders are splits, not classes: {', '.join(self.classes)}"
            every = f", or convert all with {option('path', 'out/{split}.tfrecords')}" if spells_flags.get() else ""
            hint = f"name one of them{every}; if they are classes, list them with {option('label_map')}"
            raise UsageError(cause, self.top, hint)
        if all(entry.name.count("/") > 1 for entry in self.entries):
            below = {entry.name.split("/")[1] for entry in self.entries}
            note = f"the labels are the folders directly in {self.top}, not those inside them, such as {min(below)}"
            log.warn(note, len(below) > 1)
        if len(self.classes) == 1 and _SPLIT_NAME.fullmatch(self.classes[0].lower()):
            log.warn(f"every image has the label {self.classes[0]!r}, after the only folder in {self.top}")
        for name in self.classes:
            if name not in used:
                log.note(f"a class with no images, which still takes an id: {self.root}{name}")
        for entry in self.entries:
            if entry.label is None:
                hint = f"move it into a class folder, or leave it out with {skip_option()}"
                log.fault(DataError("this image is beside the class folders, so it has no label", entry.path, hint))
        self.entries = [entry for entry in self.entries if entry.label]

    def _drop_image_folder(self, used: set[str | None], log: Log) -> bool:
        """Takes the labels away if the images are in a folder that is no class, and tells whether they are."""
        name = next((name for name in self.classes if name in used and is_image_folder(name, self.top)), None)
        if name is None:
            return False
        folder = self.root + name
        if others := sorted(label for label in used if label and label != name):
            hint = f"name {folder} itself; if they are all classes, list them with {option('label_map')}"
            raise UsageError(
                f"its folder {name} does not look like a class, but {others[0]} holds images too", self.top, hint
            )
        inner = sorted({entry.name.split("/")[1] for entry in self.entries if entry.name.count("/") > 1})
        if len(inner) > 1:
            raise UsageError(f"its classes or splits are one level down: {listed(inner)}", self.top, f"name {folder}")
        log.warn(f"no labels are stored for the images in a folder that is no class: {folder}")
        self.classes = []
        for entry in self.entries:
            entry.label = None
        return True
