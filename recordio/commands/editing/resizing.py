"""Resizing and re-encoding the images in records. Masks, boxes, sizes, formats and checksums follow."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...engine import stop_point
from ...errors import DataError, UsageError
from ...example.columns import Column
from ...example.edits import Edits
from ...example.revising import Revision, revised, with_rows
from ...example.schema import FeatureInfo, Schema
from ...example.values import Feature
from ...guess import names
from ...guess.raw_pixels import LONGEST_PATH, is_plain_text
from ...guess.stated_shapes import stated_shape
from ...imaging.probe import probe, sniff
from ...imaging.recode import Recipe
from ...records.framing import Frames
from ...run import Log
from ...text import listed, option
from .boxes import BoxLists
from .moving import KEYPOINTS, move_boxes
from .preview import Preview
from .record_images import ResizedRecord

_COORDINATES = re.compile(r"(?i)keypoint|landmark|polygon|segmentation|joints")


def image_change(preview: Preview, recipe: Recipe) -> ImageChange:
    kept = {name: info for name, info in preview.schema.items() if preview.is_kept(name)}
    images = [name for name, info in kept.items() if _is_image(name, info, preview.columns.get(name))]
    if not images and preview.columns:
        hint = "they must be image files, or raw bytes whose shape the manifest or the record states"
        raise DataError("the first records hold no images to resize or re-encode", preview.source.name, hint)
    if recipe.image_format == "raw" and not recipe.resize:
        for name in (name for name in images if -1 in (kept[name].shape or (-1,))[:2]):
            if not names.shape_features(name, kept):
                raise UsageError(f"as raw pixels, {name!r} would lose its sizes", hint=f"add {option('resize')}")
    boxes = [BoxLists(each, preview.edits) for each in preview.boxes if preview.is_kept(each.features.corners[0])]
    known = {lists.boxes.features.prefix + ending for lists in boxes for ending in KEYPOINTS}
    others = [name for name, info in kept.items() if _COORDINATES.search(name) and info.kind == "float"]
    if recipe.resize and (unmoved := [name for name in others if name not in known and not names.is_mask(name, None)]):
        preview.run.warn(f"these may be places in the image, but were left as they are: {listed(unmoved)}")
    return ImageChange(recipe, kept, images, _other_labels(preview, images), boxes, preview.edits)


def _other_labels(preview: Preview, images: Sequence[str]) -> list[str]:
    """The arrays that are named like masks but have no value for each pixel, such as `labels` or `attention_mask`."""
    main = min(images, key=lambda name: name not in names.MAIN_IMAGES, default="")
    column = preview.columns.get(main)
    if not column or not len(column.item_sizes):
        return []
    data, row = column.item(0), column.row_of_item(0)
    first = {name: Feature(each.kind, each.row(row) or []) for name, each in preview.columns.items()}
    header = probe(data)
    sides = (header.height, header.width) if header else stated_shape(first, main) or preview.schema[main].shape or ()
    others = []
    for name, (kind, values) in first.items():
        info = preview.schema.get(name, FeatureInfo("bytes"))
        size = len(values) if kind != "bytes" else len(values[0]) if values and info.dtype and not info.encoding else 0
        # A table under such a name is a mask of another size, which is an error.
        is_sure = len(info.shape or ()) > 1 and not names.is_label(name, None)
        if names.is_mask(name, info) and size % (math.prod(sides[:2]) or 1) and not is_sure:
            others.append(name)
    return others


def _is_image(name: str, info: FeatureInfo, column: Column | None) -> bool:
    if info.kind != "bytes" or names.is_mask(name, info):
        return False
    if info.is_image or info.dtype:
        return info.is_image or (names.is_pixels_name(name) and len(info.shape or ()) > 1)
    first = column.item(0) if column and len(column.item_sizes) else b""
    return bool(sniff(first)) or (names.is_image_name(name) and bool(first) and not _is_path(first))


def _is_path(data: bytes) -> bool:
    return len(data) <= LONGEST_PATH and is_plain_text(data)


@dataclass(frozen=True)
class ImageChange:
    recipe: Recipe
    stored: Schema
    images: Sequence[str]
    not_masks: Sequence[str]
    boxes: Sequence[BoxLists]
    edits: Edits

    calls_user_code = False
    drops_records = False
    dependencies = ()

    def edit_schema(self, schema: Schema) -> Schema:
        edited = dict(schema)
        for name, info in schema.items():
            if name not in self.not_masks and names.is_mask(name, info) and self.recipe.resize:
                edited[name] = _mask_info(info, self.recipe.resize)
        for name in self.images:
            if name in schema or self.recipe.image_format == "raw":
                edited[name] = self._image_info(schema.get(name, FeatureInfo("bytes", (-1, -1, -1))))
        for lists in self.boxes if self.recipe.fit == "crop" else ():
            edited = lists.edit_schema(edited)
        return edited

    def _image_info(self, info: FeatureInfo) -> FeatureInfo:
        recipe, shape = self.recipe, info.shape
        if not (info.dtype or info.encoding):  # the shape counts the files
            if recipe.image_format != "raw":
                return info
            shape = None
        shape = (*shape, 1) if shape and len(shape) == 2 else shape or (-1, -1, -1)
        channels = recipe.channels or shape[-1]
        channels -= recipe.image_format == "jpeg" and channels in (2, 4)
        shape = (*shape[:-3], *(recipe.resize or shape[-3:-1]), channels)
        if recipe.image_format == "keep":
            return replace(info, shape=shape[:2] if len(info.shape or ()) == 2 and channels == 1 else shape)
        if recipe.image_format == "raw":
            return FeatureInfo("bytes", shape, "uint8")
        return FeatureInfo(
            "bytes", shape, info.dtype if info.is_image and recipe.image_format == "png" else None, "image"
        )

    def apply(self, frames: Frames, log: Log) -> Frames:
        return revised(frames, self._revise, log)

    def _revise(self, revision: Revision) -> None:
        kept = (name for name in revision.columns if self.edits.new_name(name) and name not in self.not_masks)
        # The main image comes first, since masks follow it.
        order = sorted(kept, key=lambda name: (name not in self.images, name not in names.MAIN_IMAGES))
        columns = {name: revision.columns[name] for name in order}
        records, layouts = [], []
        for row in range(len(revision.touched)):
            stop_point()
            record = ResizedRecord(columns, row, self.recipe, revision.log)
            try:
                layouts.append(record.resize(self.stored, self.images))
            except DataError as error:
                revision.fault(row, error.cause, error.hint)
                layouts.append(None)
            records.append(record.changed)
        for name in {name for changed in records for name in changed}:
            rows, old = np.array([name in changed for changed in records]), columns[name]
            assert old.kind
            new = Column.of_lists(old.kind, [changed[name] for changed in records if name in changed])
            revision.set(name, with_rows(old, rows, new), rows)
        for lists in self.boxes if self.recipe.resize else ():
            move_boxes(revision, lists, layouts)


def _mask_info(info: FeatureInfo, size: tuple[int, int]) -> FeatureInfo:
    shape = info.shape
    if not shape or len(shape) < 2:
        is_flat_list = shape and (info.kind != "bytes" or info.dtype) and shape[0] != 1
        return replace(info, shape=(-1,)) if is_flat_list else info
    first = len(shape) - 3 if info.is_image else 0
    return replace(info, shape=(*shape[:first], *size, *shape[first + 2 :]))
