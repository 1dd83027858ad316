"""tf.image.resize's antialiased and nearest-neighbour methods. Plain bilinear is in the kernel."""

from __future__ import annotations

import numpy as np
from PIL import Image

from ..example.columns import Array


def resize_nearest(pixels: Array, size: tuple[int, int]) -> Array:
    """In TensorFlow's float32 arithmetic: Pillow picks the other neighbour on some ties."""
    for axis, new in enumerate(size):
        old = pixels.shape[axis]
        centres = (np.arange(new, dtype=np.float32) + 0.5) * (np.float32(old) / np.float32(new))
        pixels = pixels.take(np.minimum(centres.astype(np.intp), old - 1), axis)
    return pixels


def resize_antialiased(
    picture: Image.Image, size: tuple[int, int], window: tuple[float, float, float, float] | None = None
) -> Image.Image:
    """`size` is height and width; `window` is the left, top, right and bottom of the part to keep."""
    if picture.mode.endswith("A"):  # Pillow would weigh colours by alpha, and TensorFlow does not
        return Image.merge(picture.mode, [resize_antialiased(band, size, window) for band in picture.split()])
    return picture.resize(size[::-1], Image.Resampling.BILINEAR, window)
