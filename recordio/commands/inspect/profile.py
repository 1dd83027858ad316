"""The statistics of consecutive records, computed for each chunk on any thread and then merged in order."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import islice

import numpy as np

from ...errors import Place
from ...example.bulk import random_keys
from ...example.codec import decode_runs
from ...example.columns import Array, Batch, Column
from ...example.schema import Schema
from ...example.sparse import sparse_columns
from ...example.values import Record, parse_payload, serialize_record
from ...example.wide import is_sparse
from ...guess.names import box_features, caption_labels, is_pixels_name, may_state_shape, own_shape_names
from ...guess.raw_shapes import SMALLEST_SIDE
from ...guess.stated_shapes import shape_columns
from ...records.framing import Frames
from .boxes import box_faults
from .features import BatchContext, FeatureProfile, Key, profile_features
from .runs import rows_by_kinds, runs
from .samples import SAMPLE_SIZE
from .tallies import ChangeCount, MatchCount, MatchCounts

MAX_FEATURES = 5000
MAX_COUNTED_VALUES = 300_000
MAX_SAMPLED_VALUES = 1_000_000
MAX_SPECIMENS = 1000
MAX_SPECIMEN_BYTES = 4 << 20

_RUNS_IN_ORDER = 8
_MAX_LINKED_FEATURES = 200


@dataclass
class Profile:
    payloads: Counter[str] = field(default_factory=Counter)
    first: Place | None = None  # of the Examples and SequenceExamples
    features: dict[Key, FeatureProfile] = field(default_factory=dict)
    has_more_features: bool = False
    matches: MatchCounts = field(default_factory=MatchCounts)
    specimens: list[bytes] = field(default_factory=list)  # the first payloads of other types
    specimen_bytes: int = 0
    has_samples: bool = False  # of each feature's values, which only a comparison of sets needs

    @property
    def examples(self) -> int:
        """The records that have features."""
        return self.payloads["example"] + self.payloads["sequence_example"]

    def keep_sample(self, payload: bytes | memoryview) -> None:
        if len(self.specimens) < MAX_SPECIMENS and self.specimen_bytes + len(payload) <= MAX_SPECIMEN_BYTES:
            self.specimens.append(bytes(payload))
            self.specimen_bytes += len(payload)

    def merge(self, later: Profile) -> None:
        """This takes over parts of `later`, which must not be used again."""
        if later.examples:
            self._merge_features(later)
        self.payloads += later.payloads
        self.first = self.first or later.first
        self.has_more_features |= later.has_more_features
        self.matches.merge(later.matches)
        for payload in later.specimens:
            self.keep_sample(payload)

    def _merge_features(self, later: Profile) -> None:
        for key in self.features.keys() - later.features.keys():
            self.features[key].first_missing = self.features[key].first_missing or later.first
        for key, feature in later.features.items():
            if key in self.features:
                self.features[key].merge(feature)
            elif len(self.features) < MAX_FEATURES:
                feature.first_missing = self.first or feature.first_missing
                self.features[key] = feature
            else:
                self.has_more_features = True

    def forget_excess_values(self, is_final: bool = False) -> None:
        """Thin the samples, and drop the largest tallies, until their total sizes are within the limits."""
        kinds = [values for feature in self.features.values() for values in feature.by_kind.values()]
        size = min(SAMPLE_SIZE, MAX_SAMPLED_VALUES // max(len(kinds), 1))
        for values in kinds if self.has_samples else ():
            values.sample = values.sample.limited(size, slack=0 if is_final else size // 2)
        shapes = [values.contents.shapes for values in kinds if values.kind == "bytes"]
        tallies = sorted([*(values.distinct for values in kinds), *shapes], key=len)
        held = sum(map(len, tallies))
        while held > MAX_COUNTED_VALUES:
            held -= len(tallies[-1])
            tallies.pop().give_up()


def _linked_features(columns: dict[str, Column], schema: Schema, labels: list[str]) -> set[str]:
    """Those that are judged together with others: boxes, and what may be images, with their shapes and labels."""
    linked = {
        name
        for name, column in columns.items()
        if column.kind == "bytes"
        and (
            is_pixels_name(name)
            or (name in schema and schema[name].dtype)
            or any(other in columns for other in own_shape_names(name))
            or column.item_sizes.max(initial=0) >= SMALLEST_SIDE**2
        )
    }
    if linked:
        linked |= {*filter(may_state_shape, columns), *labels}
    for boxes in filter(None, map(box_features, columns)):
        linked |= {*boxes.corners, *boxes.labels}
    return linked & columns.keys()


class ChunkProfiler:
    """Profiles one chunk, while another thread may be merging earlier ones into `whole`.

    `whole` only saves work that the merge would discard, so timing never affects the result. The exception is
    which features to leave out: that choice is a guess (`is_guess`) until all earlier chunks are merged.
    """

    def __init__(self, frames: Frames, start: int, schema: Schema, whole: Profile) -> None:
        """`start` records came before these."""
        self.frames, self.start = frames, start
        self.profile = Profile()
        self._schema = schema
        self._labels = caption_labels(schema)
        self._known, self._has_samples = whole.features, whole.has_samples
        self._room = MAX_FEATURES - len(whole.features)
        self._had_room = self._room > 0
        self._admitted: set[Key] = set()
        self._add_all()
        self.is_guess = self._had_room and self.profile.has_more_features

    def _add_all(self) -> None:
        rest, ordinals = self.frames, np.arange(self.start, self.start + len(self.frames))
        is_dense = not is_sparse(rest)
        if not is_dense and self._add_sparse(ordinals):
            return
        # A batch costs the same for one record as for hundreds, so records whose kinds keep changing are grouped.
        for number, (run, batch) in enumerate(runs(self.frames, is_dense), 1):
            self._add(run, batch, ordinals[: len(run)])
            rest, ordinals = self.frames.slice(len(self.frames) - len(rest) + len(run)), ordinals[len(run) :]
            if number % _RUNS_IN_ORDER == 0 and (self._changing() or (self.profile.examples and not batch)):
                break
        for rows in rows_by_kinds(rest, self._changing()):
            left = ordinals[rows]
            for run, batch in runs(rest.take(rows)):
                self._add(run, batch, left[: len(run)], in_order=False)
                left = left[len(run) :]

    def _add_sparse(self, ordinals: Array) -> bool:
        """False, with nothing added, if the records need ordinary batches."""
        frames = self.frames
        if (columns := sparse_columns(frames)) is None:
            return False
        linked = _linked_features({name: each.column for name, each in columns.items()}, self._schema, self._labels)
        if len(linked) > _MAX_LINKED_FEATURES:
            return False
        frames = Frames(frames.data, frames.bounds, cache(frames.place))
        run, batch = next(decode_runs(frames, linked)) if linked else (frames, Batch(len(frames), {}, frames.place))
        if batch is None or len(run) < len(frames):
            return False
        part, sample_keys = self._profile_of(batch, ordinals, True), self._sample_keys(ordinals)
        contexts = {}
        for key in self._admit({Key(name): len(columns[name].rows) for name in sorted(columns.keys() - linked)}, part):
            each = columns[key.name]
            own_keys = None if sample_keys is None else sample_keys[each.rows]
            contexts[key] = BatchContext(each.batch(key.name, frames), {}, own_keys, None)
        for key, feature in profile_features(contexts, self._schema, self._known).items():
            part.features[key] = feature
            if feature.present < len(frames):
                feature.first_missing = frames.place(columns[key.name].first_missing)
        self.profile.merge(part)
        return True

    def _changing(self) -> list[str]:
        return [key.name for key, feature in self.profile.features.items() if len(feature.by_kind) > 1]

    def _add(self, run: Frames, batch: Batch | None, ordinals: Array, in_order: bool = True) -> None:
        if batch:
            self.profile.merge(self._profile_of(batch, ordinals, in_order))
        elif record := parse_payload(run.payload(0)):
            self._add_with_mixed_lists(run, record, ordinals)
        else:
            self.profile.payloads["other"] += len(run)
            self.profile.matches.add("other_payload", MatchCount(len(run), run.place(0)))
            for payload in islice(run.payloads(), MAX_SPECIMENS):
                self.profile.keep_sample(payload)

    def _admit(self, counts: dict[Key, int], part: Profile) -> list[Key]:
        """The keys that there is room for. The common ones matter most."""
        keys = sorted(counts, key=counts.__getitem__, reverse=True)
        new = [key for key in keys if key not in self._known and key not in self._admitted]
        room = max(self._room - len(self._admitted), 0)
        self._admitted.update(new[:room])
        left_out = set(new[room:])
        part.has_more_features |= bool(left_out)
        return [key for key in keys if key not in left_out]

    def _sample_keys(self, ordinals: Array) -> Array | None:
        return random_keys(ordinals) if self._has_samples else None

    def _profile_of(self, batch: Batch, ordinals: Array, in_order: bool) -> Profile:
        batch = replace(batch, place=cache(batch.place))  # most features ask for the same few rows
        payloads = Counter(example=batch.rows - batch.sequences, sequence_example=batch.sequences)
        part = Profile(payloads, batch.place(0))
        present = {Key(name): column.present for name, column in batch.columns.items()}
        present |= {Key(name, True): column.present for name, column in batch.feature_lists.items()}
        counts = {key: int(np.count_nonzero(rows)) for key, rows in present.items()}
        label = next((name for name in self._labels if name in batch.columns and batch.columns[name].kind), None)
        context = BatchContext(batch, shape_columns(batch.columns), self._sample_keys(ordinals), label)
        part.features = profile_features(dict.fromkeys(self._admit(counts, part), context), self._schema, self._known)
        for each in () if in_order else part.features.values():
            for values in each.by_kind.values():
                values.order = ChangeCount()
        for fault in box_faults(batch):
            if feature := part.features.get(Key(fault.feature)):
                feature.matches.add_rows(fault.code, fault.rows, batch.place, fault.detail)
        return part

    def _add_with_mixed_lists(self, run: Frames, record: Record, ordinals: Array) -> None:
        """No batch holds a feature list that mixes kinds, so steps of another kind than its first are left out."""
        lists, mixed = dict(record.feature_lists or {}), []
        for name, steps in lists.items():
            first = next((step.kind for step in steps if step.kind), None)
            lists[name] = [step if step.kind == first else step._replace(kind=None) for step in steps]
            mixed += [name] if any(step.kind not in (first, None) for step in steps) else []
        payload = serialize_record(Record(record.features, lists))
        for _, batch in runs(Frames.from_payloads([payload], run.place)):
            if batch:
                self._add(run, batch, ordinals)
        for name in mixed:
            if feature := self.profile.features.get(Key(name, True)):
                feature.matches.add("mixed_steps", MatchCount(1, run.place(0)))
