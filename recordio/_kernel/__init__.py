"""The hot loops: in C where it was built, else in portable.py, which documents each of them.

Call them as `_kernel.scan(...)`, not through `from _kernel import scan`, so that `use` takes effect.
"""

from __future__ import annotations

import os
import warnings
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING

from . import handover

if TYPE_CHECKING:
    from .portable import allocate as allocate
    from .portable import crc32c as crc32c
    from .portable import decode as decode
    from .portable import encode as encode
    from .portable import fill_bytes as fill_bytes
    from .portable import find_header as find_header
    from .portable import frame as frame
    from .portable import gather as gather
    from .portable import interleave as interleave
    from .portable import parse_numbers as parse_numbers
    from .portable import read_spans as read_spans
    from .portable import render as render
    from .portable import resample as resample
    from .portable import scan as scan
    from .portable import serialize as serialize
    from .portable import swap_rows as swap_rows
    from .portable import to_dicts as to_dicts
    from .portable import warp as warp

FUNCTIONS = (
    "allocate",
    "crc32c",
    "decode",
    "encode",
    "fill_bytes",
    "find_header",
    "frame",
    "gather",
    "interleave",
    "parse_numbers",
    "read_spans",
    "render",
    "resample",
    "scan",
    "serialize",
    "swap_rows",
    "to_dicts",
    "warp",
)

name = ""


def use(kernel: str) -> None:
    """Switch to the "native" or the "portable" kernel."""
    module = import_module("._native" if kernel == "native" else ".portable", __name__)
    globals().update({function: getattr(module, function) for function in FUNCTIONS}, name=kernel)
    if kernel == "native":
        globals().update({each: partial(getattr(handover, each), module) for each in ("decode", "render", "to_dicts")})


try:
    use("portable" if os.environ.get("RECORDIO_KERNEL") == "portable" else "native")
except ImportError:
    use("portable")
    # Python that is started in a clone finds the sources before the installed package.
    if os.path.isfile(source := "recordio/_kernel/__init__.py") and os.path.samefile(source, __file__):
        advice = "start Python in another folder, or build the kernel here with `pip install -e .`"
        warnings.warn(f"recordio was imported from its sources, and is slow without its kernel; {advice}", stacklevel=1)
