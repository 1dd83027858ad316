"""Encoded pictures as arrays of height × width × channel."""

from __future__ import annotations

import io

import numpy as np
from PIL import Image

from .. import _kernel
from ..errors import DataError
from ..example.columns import Array

MAX_PIXELS = 1 << 27


def open_picture(data: bytes) -> Image.Image:
    """Reads only the header. Raises a DataError without a place, which the caller adds."""
    try:
        return Image.open(io.BytesIO(data))
    except Exception as error:
        raise DataError(f"not a readable image: {error}") from None


def decode_pixels(data: bytes, channels: int | None = None) -> Array:
    """uint8 pixels as tf.io.decode_image gives them: EXIF ignored, alpha dropped without blending."""
    picture = open_picture(data)
    mode = {1: "L", 2: "LA", 3: "RGB", 4: "RGBA"}[channels or len(picture.getbands())]
    return np.atleast_3d(np.array(picture.convert(mode)))


def decode_into(data: bytes, out: Array, antialias: bool = False) -> None:
    """Decode and resize as tf.image.resize does, into a contiguous uint8 or float32 array."""
    pixels = decode_pixels(data, out.shape[2])
    resized = out if out.dtype == np.float32 else np.empty(out.shape, np.float32)
    _kernel.resize_bilinear(pixels, pixels.shape, resized, out.shape)
    if resized is not out:
        out[...] = np.rint(resized)


def decode_mask(data: bytes, size: tuple[int, int] | None = None) -> Array:
    """Class ids of height × width × 1: palette indices are kept, and resizing is by nearest neighbour."""
    picture = open_picture(data)
    return np.atleast_3d(np.array(picture.resize(size[::-1], Image.Resampling.NEAREST) if size else picture))
