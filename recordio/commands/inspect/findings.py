"""What looks wrong, in plain words, each with the command that helps."""

from __future__ import annotations

import math
import os
from collections import defaultdict
from collections.abc import Iterator

from ...errors import Place
from ...example.schema import LIKELY_DTYPES
from ...guess.annotations import LARGEST_FRACTION
from ...guess.names import is_image_name, is_label, is_pixels_name
from ...records.shard_gaps import MissingShard
from ...storage.names import parse_shard
from ...text import plural
from .contents import Contents
from .features import FeatureProfile, Key, Values
from .holding import BytesContent, content_of, shape_text
from .profile import MAX_FEATURES
from .repeats import find_repeats
from .reporter import Finding, Reporter, joined
from .scan import FileRead, Inspection

_MIN_EXPECTED_CHANGES = 6
_MIN_SAMPLE_OF_ONE_CLASS = 50
_FEATURES_AT_A_GLANCE = 30


def find_all(inspection: Inspection) -> list[Finding]:
    """What stops training comes first, and what only weakens it last."""
    finder = _Finder(inspection)
    checks = finder.kinds, finder.raw_lengths, finder.images, finder.repeats, finder.boxes, finder.numbers
    suspects = [item for item in finder.features.items() if not finder.is_plain(*item)]
    by_feature = [found for check in checks for item in suspects for found in check(*item)]
    of_input = [*finder.files(), *finder.sets(), *finder.payloads()]
    return [*of_input, *by_feature, *finder.missing(), *finder.order(), *finder.shards()]


class _Finder(Reporter):
    def __init__(self, inspection: Inspection) -> None:
        super().__init__(inspection)
        self.profile = inspection.profile
        self.features = dict(sorted(self.profile.features.items()))
        self.sides_reported: set[tuple[int, ...]] = set()

    def is_plain(self, key: Key, feature: FeatureProfile) -> bool:
        """Numbers of one kind, with no faulty record and no metadata, in which no check can find anything."""
        is_numbers = len(feature.by_kind) == 1 and "bytes" not in feature.by_kind
        return is_numbers and not feature.matches and not self.inspection.info(key)

    def files(self) -> Iterator[Finding]:
        for fault in self.inspection.input_faults:
            code = "missing_shard" if isinstance(fault, MissingShard) else "file_set"
            hint = f"; {fault.hint}" if fault.hint and code == "file_set" else ""
            yield Finding(code, f"{fault.headline}{hint}.", self.command("verify"), place=fault.place)
        for read in self.inspection.files:
            folder, name = os.path.split(read.file.path)
            metadata = self.inspection.tfds.get(folder)
            stated = metadata.shard_lengths.get(name) if metadata else None
            if stated is not None and read.records is not None and read.records != stated:
                message = (
                    f"{read.file.path} has {plural(read.records, 'record')}, but dataset_info.json says {stated:,}: "
                    "the file was cut or replaced. Fetch or build it again."
                )
                yield Finding("shard_length", message, self.command("count", "--per-file"), place=Place(read.file.path))

    def sets(self) -> Iterator[Finding]:
        for name, _, cause, is_settled in self.inspection.clashes:
            if is_settled:
                message = f"The sets {cause}. recordio matches them by name, but other readers would mix them up."
                yield Finding("mixed_classes", message, self.command("rewrite", "-o", "merged.tfrecords"), [name])
            else:
                command = self.command("rewrite", "--drop", name, "-o", "merged.tfrecords")
                yield Finding("mixed_types", f"The {cause}.", None if "," in name else command, [name])

    def payloads(self) -> Iterator[Finding]:
        if not self.inspection.records:
            yield Finding("no_records", "There are no records, so training would get no data or wait for ever.")
        if (other := self.profile.matches.get("other_payload")) and self.profile.examples:
            message = f"Payload types are mixed: there is no Example in {self.some(other.records, other.place)}."
            yield Finding("mixed_payloads", message, self.show(other.place), place=other.place)
        if self.profile.has_more_features:
            message = f"Only {MAX_FEATURES:,} features are described. Are values being stored as keys?"
            yield Finding("too_many_features", message, self.command("cat", "-n", "3"))

    def kinds(self, key: Key, feature: FeatureProfile) -> Iterator[Finding]:
        unit = "step" if key.is_list else "record"
        if len(feature.by_kind) > 1:
            usual, *odd = sorted(feature.by_kind.values(), key=lambda values: -values.cells)
            rest, place = joined([f"{each.kind} in {plural(each.cells, unit)}" for each in odd]), odd[0].first
            message = (
                f"{key.name!r} changes kind: it is {usual.kind} in {plural(usual.cells, unit)} but {rest} "
                f"(see {self.at(place)}). No parse spec fits them all."
            )
            command = self.command("rewrite", "--drop", key.name, "-o", "fixed.tfrecords")
            yield Finding("changes_kind", message, self.show(place) if "," in key.name else command, [key.name], place)
        if mixed := feature.matches.get("mixed_steps"):
            message = f"{key.name!r} changes kind from step to step in {self.some(mixed.records, mixed.place)}."
            yield Finding("changes_kind", message, self.show(mixed.place), [key.name], mixed.place)

    def raw_lengths(self, key: Key, feature: FeatureProfile) -> Iterator[Finding]:
        seen = feature.matches.get("raw_length")
        if not seen or not feature.by_kind["bytes"].contents.may_be_raw:
            return
        shape, item_size, size = seen.detail
        count = math.prod(shape)
        likely = LIKELY_DTYPES.get(size // count) if count > 0 and size % count == 0 else None
        message = (
            f"The length of {key.name!r} disagrees with its stated shape in {self.some(seen.records, seen.place)}: "
            f"it has {plural(size, 'byte')}, but {'×'.join(map(str, shape))} needs {count * item_size:,}."
        )
        message += f" That is {plural(size // count, 'byte')} per value, so it is likely {likely}." if likely else ""
        yield Finding("raw_length", message, self.show(seen.place), [key.name], seen.place)

    def images(self, key: Key, feature: FeatureProfile) -> Iterator[Finding]:
        if (values := feature.values) is None or values.kind != "bytes":
            return
        content = content_of(key.name, values, self.inspection.info(key))
        if content.type == "image" and content.others:
            message = f"{key.name!r} holds images, but {content.others:,} of its {values.items:,} values hold none."
            yield Finding("not_images", message, self.command("verify", "--deep"), [key.name])
        elif empty := self.empty_images(key, values, content):
            message = f"{key.name!r} should hold images, but {empty}."
            yield Finding("empty_images", message, self.command("verify", "--deep"), [key.name])
        if sizes := self.mixed_sizes(key, values.contents, content):
            message = f"{key.name!r} has images of {sizes}. They must be resized or padded to be batched."
            yield Finding("mixed_sizes", message, self.command("inspect", "--spec", "recordio"), [key.name])
        if content.channels_first and content.shape:
            message = (
                f"{key.name!r} seems to hold colour planes (channels first), as CIFAR's own files do. Reshaping it "
                f"straight to {shape_text(content.shape)} scrambles every image without an error."
            )
            yield Finding("channels_first", message, self.spec, [key.name])

    def repeats(self, key: Key, feature: FeatureProfile) -> Iterator[Finding]:
        values = feature.values
        if not values or not values.fingerprints:
            return
        content = content_of(key.name, values, self.inspection.info(key))
        is_pixels = is_pixels_name(key.name) or (content.dtype == "uint8" and len(content.shape or ()) > 1)
        if not (content.type == "image" or (content.type in ("raw", "binary") and is_pixels)):
            return
        if not (found := find_repeats(values.fingerprints)):
            return
        first, place = found.pair
        message = (
            f"{key.name!r} repeats an earlier image in {self.some(found.copies, place)}, which equals "
            f"{self.at(first)}. Copies can end up on both sides of a split."
        )
        command = self.command("rewrite", "--dedupe-by", key.name, "-o", "distinct.tfrecords")
        yield Finding("duplicate_images", message, None if "," in key.name else command, [key.name], place)
        if found.conflicting_pair:
            first, place = found.conflicting_pair
            message = (
                f"{key.name!r} has {plural(found.conflicts, 'image')} whose copies differ in {found.label_name!r} "
                f"(see {self.at(first)} and {self.at(place)})."
            )
            yield Finding("conflicting_labels", message, self.show(place), [key.name], place)

    def empty_images(self, key: Key, values: Values, content: BytesContent) -> str | None:
        info, empty = self.inspection.info(key), values.contents.types["empty"]
        if (
            not empty
            or content.type == "text"
            or not (info.is_image if info and info.encoding else is_image_name(key.name))
        ):
            return None
        return "is always empty" if empty == values.items else f"{empty:,} of its {values.items:,} values are empty"

    def mixed_sizes(self, key: Key, contents: Contents, content: BytesContent) -> str | None:
        if content.type != "image" and (content.type != "raw" or len(content.shape or ()) != 3):
            return None
        if not contents.has_shapes:
            varies = is_pixels_name(key.name) and contents.sizes and contents.sizes.only is None
            return "different sizes" if varies else None
        if (counts := contents.shapes.counts) is None:
            return "many sizes"
        # Masks have the sizes of their images, so those are reported only once.
        sides = {shape[:2] for shape in counts}
        if len(counts) == 1 or (len(sides) > 1 and sides == self.sides_reported):
            return None
        self.sides_reported = sides
        ranked = [f"{shape_text(shape)} ({count:,})" for shape, count in counts.most_common()]
        return f"{len(ranked):,} sizes: {joined(ranked)}"

    def boxes(self, key: Key, feature: FeatureProfile) -> Iterator[Finding]:
        for code, (records, place, detail) in feature.matches.items():
            where = self.some(records, place)
            if code == "box_range":
                cause = "Boxes should be fractions of the image's size" + (
                    ", not pixels." if detail > LARGEST_FRACTION else "."
                )
                message = f"{key.name!r} is outside 0 to 1 in {where}: {detail:g}. {cause}"
            elif code == "box_inverted":
                message = f"{key.name!r} is above {detail!r} in {where}."
            elif code == "box_count":
                counts = f"{detail[0]:,} in {key.name!r} but {detail[2]:,} in {detail[1]!r}"
                message = f"The lists that describe boxes differ in length in {where}: {counts}."
            else:
                continue
            yield Finding(code, message, self.show(place), [key.name], place)

    def numbers(self, key: Key, feature: FeatureProfile) -> Iterator[Finding]:
        if seen := feature.matches.get("not_finite"):
            kinds = feature.by_kind.values()
            counts = {"NaN": sum(n.nans for n in kinds), "infinite value": sum(n.infinities for n in kinds)}
            found = joined([plural(count, noun) for noun, count in counts.items() if count])
            message = f"{key.name!r} has {found} (see {self.at(seen.place)}), which can make a loss NaN."
            is_hard_to_spot = len(self.features) > _FEATURES_AT_A_GLANCE and self.inspection.input.is_records
            only = [f"--features={key.name}"] if is_hard_to_spot and "," not in key.name else []
            yield Finding("not_finite", message, self.show(seen.place, *only), [key.name], seen.place)
        info, values = self.inspection.info(key), feature.by_kind.get("int64")
        # TFDS writes -1 for "no label".
        span = values.numbers.span if values else None
        if info and info.label_names and span and (span.low < -1 or span.high >= len(info.label_names)):
            message = (
                f"{key.name!r} runs from {span.low} to {span.high}, "
                f"but the metadata names only 0 to {len(info.label_names) - 1}."
            )
            yield Finding("unnamed_label", message, self.command("inspect", "--json"), [key.name])

    def missing(self) -> Iterator[Finding]:
        total = self.profile.examples
        gaps = {key.name: feature for key, feature in self.features.items() if 0 < feature.present < total}
        names = sorted(gaps, key=lambda name: gaps[name].present)
        if not names or (place := gaps[names[0]].first_missing) is None:
            return
        counts = [total - gaps[name].present for name in names]
        if len(names) == 1:
            subject = f"{names[0]!r} is missing in {self.some(counts[0], place)}. Parsing it"
        else:
            listed = joined([f"{name!r} (in {count:,})" for name, count in zip(names, counts, strict=True)])
            subject = f"{len(names):,} features are missing in some records: {listed}. Parsing them"
        message = f"{subject} at a fixed length fails without a default."
        yield Finding("missing_feature", message, self.spec, names, place)

    def order(self) -> Iterator[Finding]:
        labels = {
            key.name: values
            for key, feature in self.features.items()
            if (values := feature.values) and values.order.pairs and is_label(key.name, self.inspection.info(key))
        }
        is_fair_sample = self.inspection.sampled and self.inspection.records >= _MIN_SAMPLE_OF_ONE_CLASS
        if names := [name for name, values in labels.items() if _is_in_runs(values)]:
            order = labels[names[0]].order
            message = (
                f"Records are sorted by {names[0]!r}: it changes {plural(order.changes, 'time')} in "
                f"{order.pairs + 1:,} records. A shuffle buffer is too local to mix them, which costs accuracy."
            )
            command = self.command("rewrite", "--shuffle", "-o", "shuffled.tfrecords")
            yield Finding("sorted_labels", message, command, names)
        elif is_fair_sample and (names := [name for name, values in labels.items() if len(values.distinct) == 1]):
            message = f"The whole sample has the same {names[0]!r}, so the records may be sorted by it."
            yield Finding("sorted_labels", message, self.command("inspect"), names)

    def shards(self) -> Iterator[Finding]:
        sets: defaultdict[tuple[str, int], list[FileRead]] = defaultdict(list)
        for read in self.inspection.files:
            if read.records is not None and (shard := parse_shard(read.file.path)):
                sets[shard.stem, shard.total].append(read)
        for (stem, total), reads in sets.items():
            fewest, most = (pick(read.records or 0 for read in reads) for pick in (min, max))
            if most > max(2 * fewest, fewest + 1):
                message = (
                    f"The shards of {stem} are uneven, with {fewest:,} to {most:,} records each. "
                    "Workers that read a shard each will finish at different times."
                )
                command = self.command("rewrite", "--shards", str(total), "-o", "even.tfrecords", inputs=[stem])
                yield Finding("uneven_shards", message, command)


def _is_in_runs(values: Values) -> bool:
    """Whether neighbours differ far less often than they would after a shuffle."""
    if not (counts := values.distinct.counts) or not values.is_scalar:
        return False
    total = counts.total()
    expected = values.order.pairs * (1 - sum((count / total) ** 2 for count in counts.values()))
    return bool(expected >= _MIN_EXPECTED_CHANGES and 3 * values.order.changes <= expected)
