"""Applies a chain of transforms to a record's image, and then the same draw to its masks."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .. import _kernel
from .._kernel.warping import FILTER_ANTIALIASED, FILTER_BILINEAR, FILTER_NEAREST
from ..errors import DataError, UsageError
from ..example.columns import Array
from ..example.specs import Raw
from .draws import Draws, record_key
from .headers import checked_header, is_too_large
from .levels import image_levels, mask_levels
from .transform import ImageTransform
from .warp import Warp, WarpStep

_MAX_TRANSFORMS = 100


class Augmenter:
    """A chain bound to an image's spec, an Image or a Raw. It never changes, so threads may share it.

    `size` and `shape` are those of every result, or None if they depend on the image; `dtype` is always known.
    An `out` is a contiguous array of the result's shape and dtype. Bad data raises a DataError without a place.
    """

    def __init__(
        self,
        transforms: Sequence[ImageTransform],
        spec: Any,
        seed: int | list[int] = 0,
        antialias: bool | None = None,
    ) -> None:
        """`seed` may be one for each transform. `antialias` is by default an Image's, and off for Raw pixels."""
        self._transforms = _checked_chain(transforms)
        try:
            self._seeds = list(map(operator.index, seed if isinstance(seed, list) else [seed] * len(transforms)))
        except TypeError:
            raise UsageError(f"seed must be a whole number, not {seed!r}") from None
        if spec.role != "array":
            self._channels, self._first_size = spec.channels, spec.size
            self._source_dtype, antialias = "uint8", spec.antialias if antialias is None else antialias
        else:
            self._channels, self._first_size = _raw_channels(spec), None
            self._source_dtype = "uint8" if spec.dtype == "uint8" else "float32"
        self._has_channel_axis = spec.role != "array" or len(spec.shape) == 3
        self._filter = FILTER_ANTIALIASED if antialias else FILTER_BILINEAR
        self._channels_first = any(transform._puts_channels_first for transform in self._transforms)
        self._levels = image_levels(self._transforms, self._channels, self._source_dtype == "uint8")
        class_ids = [fill.class_id for transform in self._transforms for fill in transform._fills()]
        self._mask_levels, self._fill_dtype = mask_levels(class_ids), np.min_scalar_type(max(class_ids, default=0))

        is_normalized = any(transform._mean_and_std() for transform in self._transforms)
        self.dtype = "uint8" if spec.dtype == "uint8" and not is_normalized else "float32"
        known_size = spec.shape[:2] if spec.role == "array" else spec.size
        self.size = _result_size(self._transforms, known_size if known_size and -1 not in known_size else None)
        self.shape = self._shape(self.size) if self.size else None

    def image(self, source: bytes | Array, epoch: int, position: int, out: Array | None = None) -> tuple[Array, Warp]:
        """From an image file, or from Raw pixels."""
        return self.prepared(source, epoch, position)(out)

    def prepared(
        self, source: bytes | Array, epoch: int, position: int
    ) -> Callable[[Array | None], tuple[Array, Warp]]:
        """`image` in two halves. Python runs this one faster for several in a row, before pixels fill the cache."""
        if isinstance(source, np.ndarray):
            pixels = self._raw_pixels(source[None])[0]
            warp = self._draw(pixels.shape[0], pixels.shape[1], epoch, position)
            return lambda out: (self._resample(pixels, 1, warp, out), warp)
        from .partial import loader_for  # Raw pixels need no Pillow

        info = checked_header(source)
        warp = self._draw(info.height, info.width, epoch, position)
        (load, shrink), steps = loader_for(warp, source, info, self._channels), warp.packed()
        return lambda out: (self._resample(load(), shrink, warp, out, steps), warp)

    def frames(
        self, sources: Sequence[bytes | Array] | Array, epoch: int, position: int, out: Array | None = None
    ) -> tuple[Array, Warp | None]:
        """A list of images that share one draw, stacked. The warp is the first frame's, if there is one."""
        results = [
            self.image(source, epoch, position, None if out is None else out[index])
            for index, source in enumerate(sources)
        ]
        if not self._first_size and len({warp.source_size for _, warp in results}) > 1:
            raise DataError("its images differ in size", hint="give the spec a size")
        if not results:
            return np.empty((0, *self._shape(self.size or (0, 0))), self.dtype), None
        return np.stack([pixels for pixels, _ in results]) if out is None else out, results[0][1]

    def batch(self, pixels: Array, epochs: Any, positions: Array, out: Array | None = None) -> tuple[Array, Warp]:
        """What `image` gives for each row of Raw pixels, in one call of the kernel. `epochs` may be one number."""
        pixels = self._raw_pixels(pixels)
        warp = self._draw(pixels.shape[1], pixels.shape[2], epochs, np.asarray(positions), len(pixels))
        return self._resample(pixels, 1, warp, out), warp

    def mask(self, ids: Array, warp: Warp, out: Array | None = None) -> Array:
        """Class ids of the source's height and width, with or without a last axis of 1; a batch if `warp` is one's.

        They stay uint8 or uint16, unless a `mask_fill` or `out` needs uint16.
        """
        lead = () if warp.count is None else (warp.count,)
        size, tail = ids.shape[len(lead) : len(lead) + 2], ids.shape[len(lead) + 2 :]
        if ids.dtype not in (np.uint8, np.uint16) or len(size) < 2 or tail not in ((), (1,)):
            raise UsageError(f"a mask must be uint8 or uint16 with one channel, not {ids.dtype} of shape {ids.shape}")
        if size != warp.source_size:
            sizes = "{}×{} but its image is {}×{}".format(*size, *warp.source_size)
            raise DataError(f"the mask is {sizes} (height × width)")
        is_wide = ids.itemsize > 1 or self._fill_dtype.itemsize > 1 or (out is not None and out.itemsize > 1)
        ids = np.ascontiguousarray(ids, "uint16" if is_wide else "uint8")
        out = _output(out, (*lead, *warp.size, *tail), ids.dtype)
        if out.size:
            shape, out_shape = (*warp.source_size, ids.itemsize), (*warp.size, ids.itemsize)
            _kernel.warp(ids, shape, 1, warp.packed(), FILTER_NEAREST, self._mask_levels, out, out_shape, False)
        return out

    def _draw(self, height: int, width: int, epoch: Any, position: Any, count: int | None = None) -> Warp:
        keys = {seed: record_key(seed, epoch, position) for seed in set(self._seeds)}
        steps = [WarpStep(0, 0, height, width, *(self._first_size or (height, width)))]
        for place, (transform, seed) in enumerate(zip(self._transforms, self._seeds, strict=True)):
            steps += transform._steps(steps[-1].new_height, steps[-1].new_width, Draws(keys[seed], place))
        warp = Warp(steps, count)
        if not self.size and is_too_large(*warp.size):
            raise DataError("the image would become {:,} high and {:,} wide".format(*warp.size), hint="set max_size")
        return warp

    def _resample(self, pixels: Array, shrink: int, warp: Warp, out: Array | None, steps: Any = None) -> Array:
        lead = () if warp.count is None else (warp.count,)
        out = _output(out, (*lead, *self._shape(warp.size)), self.dtype)
        if out.size:
            shape, out_shape = pixels.shape[-3:], (*warp.size, self._channels)
            steps = warp.packed() if steps is None else steps
            _kernel.warp(pixels, shape, shrink, steps, self._filter, self._levels, out, out_shape, self._channels_first)
        return out

    def _raw_pixels(self, images: Array) -> Array:
        images = images if self._has_channel_axis else images[..., None]
        if images.ndim != 4 or images.shape[3] != self._channels:
            raise UsageError(f"pixels of shape {images.shape[1:]} are not what the spec describes")
        if 0 in images.shape[1:] or is_too_large(*images.shape[1:3]):
            raise DataError("the image is {:,} high and {:,} wide".format(*images.shape[1:3]))
        return np.require(images, self._source_dtype, ["C", "A"])

    def _shape(self, size: tuple[int, int]) -> tuple[int, ...]:
        if self._channels_first:
            return self._channels, *size
        return (*size, self._channels) if self._has_channel_axis else size


def _checked_chain(transforms: Sequence[ImageTransform]) -> tuple[ImageTransform, ...]:
    for transform in transforms:
        if not isinstance(transform, ImageTransform):
            name = f"{type(transform).__module__}.{type(transform).__name__}"
            is_class = isinstance(transform, type) and issubclass(transform, ImageTransform)
            hint = "call it to make one" if is_class else f"it is a {name}; pass each transform as its own argument"
            if callable(transform) and not is_class:
                hint = f"it is a {name}; map and random_map take any function"
            raise UsageError(f"{transform!r} is not one of recordio.transforms", hint=hint)
    if len(transforms) > _MAX_TRANSFORMS:
        raise UsageError(f"a chain has at most {_MAX_TRANSFORMS} transforms, not {len(transforms)}")
    if sum(bool(transform._mean_and_std()) for transform in transforms) > 1:
        raise UsageError("Normalize is given twice")
    return tuple(transforms)


def _raw_channels(spec: Raw) -> int:
    channels = spec.shape[2] if len(spec.shape) == 3 else 1
    if len(spec.shape) not in (2, 3) or not 1 <= channels <= 4:
        hint = "if the bytes are planes, give the shape channels last, and channels_first=True"
        raise UsageError(f"Raw pixels need a shape of height, width and 1 to 4 channels, not {spec.shape}", hint=hint)
    if spec.dtype != "uint8" and np.dtype(spec.dtype).kind != "f":
        raise UsageError(f"Raw pixels must be uint8 or floats to be augmented, not {spec.dtype}")
    return channels


def _result_size(transforms: Sequence[ImageTransform], size: Any) -> tuple[int, int] | None:
    """Sizes do not depend on the draw, so what fails for a known size would fail for every record."""
    for transform in transforms:
        try:
            steps = transform._steps(size[0], size[1], Draws(0, 0)) if size else []
        except DataError as error:
            raise UsageError(error.cause, hint=error.hint) from None
        size = (steps[-1].new_height, steps[-1].new_width) if steps else size or transform._fixed_size()
    if size and is_too_large(*size):
        raise UsageError("the images would be {:,} high and {:,} wide, which is too large".format(*size))
    return (size[0], size[1]) if size else None


def _output(out: Array | None, shape: tuple[int, ...], dtype: Any) -> Array:
    if out is None:
        return np.empty(shape, dtype)
    if out.shape != shape or out.dtype != dtype:
        raise UsageError(f"the result is {dtype} of shape {shape}, but `out` is {out.dtype} of shape {out.shape}")
    return out
