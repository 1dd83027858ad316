"""Encoded pictures as arrays of height × width × channel.

Whatever is bad or cut raises a DataError without a place, which the caller adds.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from PIL import Image

from .. import _kernel
from ..errors import DataError
from ..example.columns import Array
from .headers import checked_header
from .probe import PictureInfo, pillow_file
from .resize import resize_antialiased, resize_nearest

_MODES = {1: "L", 2: "LA", 3: "RGB", 4: "RGBA"}


@contextmanager
def decoding(info: PictureInfo) -> Iterator[None]:
    """Turns whatever Pillow raises into a DataError."""
    try:
        yield
    except (DataError, MemoryError):
        raise
    except Exception as error:
        raise DataError(f"the {info.format.upper()} image is damaged or cut: {error}") from None


def open_picture(data: bytes) -> Image.Image:
    """Reads only the header."""
    info = checked_header(data)
    with decoding(info):
        return pillow_file(data, info.format)


def decode_pixels(data: bytes, channels: int | None = None) -> Array:
    """uint8 pixels as tf.io.decode_image gives them: EXIF ignored, alpha dropped without blending."""
    info = checked_header(data)
    return pixels_of(data, info, channels or info.channels)


def decode_into(data: bytes, out: Array, antialias: bool = False) -> None:
    """Decode and resize as tf.image.resize does, into a contiguous uint8 or float32 array."""
    info = checked_header(data)
    if (info.height, info.width) == out.shape[:2]:
        out[...] = pixels_of(data, info, out.shape[2])
        return
    pixels = padded_pixels_of(data, info, out.shape[2])
    if antialias:
        resize_antialiased(pixels, out)
        return
    resized = out if out.dtype == np.float32 else np.empty(out.shape, np.float32)
    _kernel.resize_bilinear(pixels, pixels.shape, resized, out.shape)
    if resized is not out:
        np.rint(resized, out=out, casting="unsafe")


def decode_mask(data: bytes, size: tuple[int, int] | None = None) -> Array:
    """Class ids of height × width × 1, as uint8 or uint16. Palette indices are kept; resizing is by nearest."""
    info = checked_header(data)
    with decoding(info):
        picture = _load(data, info)
    if len(picture.getbands()) > 1:
        raise DataError(
            f"the mask holds colours ({_MODES[info.channels]}), not class ids",
            hint="give each colour its class: recordio convert images --mask-values '#000000=0,#ff0000=1'",
        )
    ids = _samples(picture)
    if picture.mode == "L" and info.bits < 8:
        ids //= 255 // (2**info.bits - 1)  # Pillow stretches 2- and 4-bit greys to 8
    return resize_nearest(ids, size) if size else ids


def pixels_of(data: bytes, info: PictureInfo, channels: int, keep_depth: bool = False) -> Array:
    """With `keep_depth`, 16-bit grey stays uint16."""
    with decoding(info):
        picture = _load(data, info, grey=channels < 3)
        if picture.mode[0] in "IF":
            samples = _samples(picture)
            if keep_depth and channels == 1:
                return samples
            picture = Image.fromarray((samples[..., 0] >> 8).astype(np.uint8))
        if info.format == "gif" and picture.has_transparency_data:
            colours = picture.convert("RGBA")  # TensorFlow draws a GIF on black
            picture = Image.alpha_composite(Image.new("RGBA", colours.size, "black"), colours)
        elif picture.mode == "LAB" or (picture.mode == "P" and picture.has_transparency_data):
            picture = picture.convert("RGBA")
        mode = _MODES[channels]
        return np.atleast_3d(np.array(picture if picture.mode == mode else picture.convert(mode)))


def padded_pixels_of(data: bytes, info: PictureInfo, channels: int, shrink: int = 1) -> Array:
    """Like `pixels_of`, for resizing: a pixel may end with a spare byte, and a JPEG is `shrink` times smaller.

    A JPEG goes straight into the array, in one call that releases the GIL. `shrink` is 1, 2, 4 or 8.
    """
    if not can_shrink(info, channels):
        return pixels_of(data, info, channels)
    height, width = -(-info.height // shrink), -(-info.width // shrink)
    mode = "L" if channels == 1 else "RGBX"
    pixels = np.empty((height, width, len(mode)), np.uint8)
    canvas = Image.frombuffer(mode, (width, height), pixels, "raw", mode, 0, 1)
    with decoding(info):
        canvas.frombytes(data, "jpeg", _MODES[channels], "", shrink)
    # A Pillow that copied the array before writing would have cleared `readonly`.
    return pixels if canvas.readonly else np.atleast_3d(np.array(canvas))


def can_shrink(info: PictureInfo, channels: int) -> bool:
    return info.format == "jpeg" and info.is_common and channels in (1, 3)


def _load(data: bytes, info: PictureInfo, grey: bool = False) -> Image.Image:
    if info.format == "jpeg":
        mode = "CMYK" if info.inks else "L" if grey or info.channels == 1 else "RGB"
        stored = "CMYK;I" if info.inks == "adobe_cmyk" else mode
        return Image.frombytes(mode, (info.width, info.height), data, "jpeg", stored, "")
    if info.format == "png":
        pillow_file(data, "png").verify()  # loading passes over the checksums, and TensorFlow does not
    picture = pillow_file(data, info.format)
    picture.load()
    return picture


def _samples(picture: Image.Image) -> Array:
    """The stored values of a picture of one channel."""
    samples = np.atleast_3d(np.array(picture))
    if samples.itemsize == 1:
        return (samples != 0).view(np.uint8) if picture.mode == "1" else samples
    if picture.mode == "F" or samples.min() < 0 or samples.max() > 0xFFFF:
        raise DataError("the pixels are floats, negative or wider than 16 bits", hint="see: recordio convert arrays")
    return samples.astype(np.uint16)
