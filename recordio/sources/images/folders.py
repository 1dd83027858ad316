"""Finding the images under a folder, and their masks under another."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import suppress

from ...errors import DataError, StorageError, UsageError
from ...imaging.probe import SIGNATURE_SIZE, sniff
from ...records import storage
from ...records.names import META_FOLDER
from ...runlog import RunLog
from ...text import plural
from .entries import Entry, NameIndex, as_root, class_name, promised_format, without_extension

_LITTER = {"__macosx", "thumbs.db", "desktop.ini", "@eadir", "$recycle.bin", META_FOLDER}
_SPLIT_NAMES = {"train", "training", "val", "valid", "validation", "dev", "test", "testing"}


def _contents(folder: str) -> Iterator[tuple[str, bool]]:
    for name, is_folder in storage.list_folder(folder).items():
        if not name.startswith(".") and name.lower() not in _LITTER:
            yield name, is_folder


def subfolders(folder: str, output: str | None = None) -> list[str]:
    inner = (name for name, is_folder in _contents(folder) if is_folder)
    return [name for name in inner if not _is_for_records(os.path.join(folder, name), output)]


def _is_for_records(folder: str, output: str | None) -> bool:
    """Taken for an empty class, such a folder would shift the labels from one run to the next."""
    has_output = output and os.path.realpath(output).startswith(as_root(os.path.realpath(folder)))
    has_records = has_output or storage.is_folder(os.path.join(folder, META_FOLDER))
    return bool(has_records) and not Tree(folder, RunLog("skip")).entries


def _are_splits(folders: list[str]) -> bool:
    """As in train and val, or seg_train, seg_test and extra."""
    words = [_SPLIT_NAMES.intersection(re.findall("[a-z]+", name.lower())) for name in folders]
    return len(set().union(*words)) > 1 and 2 * sum(map(bool, words)) >= len(folders)


def _holds_image(path: str) -> bool:
    with suppress(StorageError):
        if storage.size_of(path):  # a pipe would block
            with storage.open_read(path) as file:
                return sniff(file.read(SIGNATURE_SIZE)) is not None
    return False


class Tree:
    """The images under `top` in sorted order, each labelled with the folder that it is in just below `top`."""

    def __init__(self, top: str, log: RunLog, leave_out: str | None = None, output: str | None = None) -> None:
        self.top = top
        self.root = as_root(top)
        self.entries: list[Entry] = []
        self.folders: list[str] = []
        self.classes: list[str] = []
        self._leave_out = leave_out and os.path.realpath(leave_out)
        self._output = output
        self._walk("", None, (os.path.realpath(top),), log)

    def _walk(self, prefix: str, label: str | None, above: tuple[str, ...], log: RunLog) -> None:
        self.folders.append(self.root + prefix[:-1] if prefix else self.top)
        for name, is_folder in _contents(self.folders[-1]):
            path = self.root + prefix + name
            if not is_folder:
                if promised_format(name) or _holds_image(path):
                    self.entries.append(Entry(self.root, prefix + name, label))
                else:
                    log.tally(f"passed over, as it is no image: {path}")
            elif (real := os.path.realpath(path)) in above:
                log.fault(DataError("this link leads back to a folder above it", path))
            elif real != self._leave_out and (prefix or not _is_for_records(path, self._output)):
                self.classes += [] if prefix else [class_name(name)]
                self._walk(f"{prefix}{name}/", label or class_name(name), (*above, real), log)

    def check_classes(self, log: RunLog, has_label_map: bool) -> None:
        """For when the folders are the labels. Without any image in a subfolder, there are no classes."""
        used = {entry.label for entry in self.entries}
        if used <= {None}:
            self.classes = []
            return
        if _are_splits(self.classes) and not has_label_map:
            cause = f"its folders are splits, not classes: {', '.join(self.classes)}"
            raise UsageError(cause, self.top, "name one of them, or write each: -o 'out/{split}.tfrecords'")
        if all(entry.name.count("/") > 1 for entry in self.entries):
            below = {entry.name.split("/")[1] for entry in self.entries}
            note = f"the labels are the folders directly in {self.top}, not those inside them, such as {min(below)}"
            log.caution(note, len(below) > 1)
        for name in self.classes:
            if name not in used:
                log.tally(f"a class with no images: {self.root}{name}")
        for entry in self.entries:
            if entry.label is None:
                hint = "move it into a class folder, or leave it out with --on-error skip"
                log.fault(DataError("this image is beside the class folders, so it has no label", entry.path, hint))
        self.entries = [entry for entry in self.entries if entry.label]


def pair_masks(entries: list[Entry], masks: Tree, log: RunLog) -> list[Entry]:
    """The entries that have a mask of their own stem, with it."""
    index, owners = NameIndex(masks.entries), dict[str, Entry]()
    for entry in entries:
        found = index.find(without_extension(entry.name))
        if not found:
            cause = f"it has no mask: nothing in {masks.top} has its stem"
        elif len(found) > 1:
            cause = f"it has {plural(len(found), 'mask')}, such as {found[0].path} and {found[1].path}"
        elif (owner := owners.setdefault(found[0].name, entry)) is not entry:
            cause = f"its mask, {found[0].path}, is also that of {owner.path}"
        else:
            entry.mask = found[0]
            continue
        log.fault(DataError(cause, entry.path, "choose images with --only, or pair them in an `image mask` list"))
    return [entry for entry in entries if entry.mask]
