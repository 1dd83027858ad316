"""Warnings for outputs that are valid, but probably not what was meant."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterator

from ..errors import RecordIOError
from ..example.schema import FeatureInfo, Schema
from ..records.manifest import load_manifest
from ..run import Log
from ..storage import names
from ..text import option, quoted_excerpt
from .output import Output

_SPLITS = "train", "training", "val", "valid", "validation", "dev", "eval", "test", "testing"
_LAST_SPLIT = re.compile(rf"(.*)(?<![a-z])(?:{'|'.join(_SPLITS)})(?![a-z])(.*)")


def warn_of_other_class_ids(schema: Schema, output: Output, written: Collection[str], log: Log) -> None:
    """Splits that are converted one by one get different ids if one lacks a class. `written` has this run's sets."""
    own = {feature: info.label_names for feature, info in schema.items() if info.label_names}
    for path in _other_splits(output.path) if own and output.has_manifest else ():
        for feature, theirs in _label_names(path).items() if path not in written else ():
            ours = own.get(feature, ())
            pairs = enumerate(zip(ours, theirs, strict=False))
            clash = next(((id, here, there) for id, (here, there) in pairs if here and there and here != there), None)
            if clash and set(ours).intersection(filter(None, theirs)):
                id, here, there = clash
                log.warn(
                    f"{output.path} and {path} number the classes of {feature!r} differently: {id} is "
                    f"{quoted_excerpt(here)} in the first and {quoted_excerpt(there)} in the second; "
                    f"{option('like', path)} makes them agree"
                )
                return


def _other_splits(path: str) -> Iterator[str]:
    """The local sets whose names differ from this one only in the split, as train.tfrecords does from val.tfrecords."""
    if match := _LAST_SPLIT.fullmatch(path):
        others = (f"{match[1]}{split}{match[2]}" for split in _SPLITS)
        yield from (other for other in others if os.path.isfile(names.manifest_path(other)))


def _label_names(path: str) -> dict[str, tuple[str, ...]]:
    try:
        features = load_manifest(names.manifest_path(path)).features
        return {name: FeatureInfo.from_json(stored).label_names or () for name, stored in features.items()}
    except (RecordIOError, ValueError):  # another set's fault must not stop this one
        return {}


def warn_of_forgotten_append(output: Output, log: Log) -> None:
    if output.is_records and not output.append and os.path.isfile(names.ledger_path(output.path)):
        log.warn(f"{output.path} had been appended to, and was replaced whole; {option('append', True)} adds to a set")
