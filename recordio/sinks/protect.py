"""Refusing outputs that would replace an input, under whatever name."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterable

from ..errors import UsageError
from ..records.staging import files_of_set
from ..records.storage import STANDARD_STREAM
from .output import Output


def replaced_by(output: Output) -> list[str]:
    """Every path that writing `output` replaces or removes."""
    old = [] if output.is_stream else files_of_set(output.path)
    return [output.path, *(os.path.join(os.path.dirname(output.path), name) for name in old)]


def refuse_replacing(inputs: Iterable[str], outputs: Iterable[str]) -> None:
    """Symbolic links, hard links and redirected standard streams are seen through."""
    replaced = {_identity(path, standard_stream=1) for path in outputs} - {None}
    for path in inputs:
        if _identity(path, standard_stream=0) in replaced:
            raise UsageError("the output would replace this input", path, "write under another name")


def _identity(path: str, standard_stream: int) -> tuple[int, int] | str | None:
    """None for a pipe or a device, where nothing is replaced. A URL has only its name."""
    try:
        status = os.stat(standard_stream if path == STANDARD_STREAM else path)
    except OSError:
        return None if path == STANDARD_STREAM else path
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None
