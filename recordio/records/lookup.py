"""Looking for files that may be absent. An I/O error taken for absence would hide a manifest or an old shard."""

from __future__ import annotations

import errno

from ..errors import StorageError
from . import storage

_ABSENT = (errno.ENOENT, errno.ENOTDIR)


def listing_if_any(folder: str) -> dict[str, bool]:
    if storage.is_url(folder) and not storage.is_folder(folder):
        return {}
    try:
        return storage.list_folder(folder)
    except StorageError as error:
        if error.errno not in _ABSENT:
            raise
        return {}


def size_if_any(path: str) -> int | None:
    """None unless there is an ordinary file of this name."""
    if storage.is_url(path) and not storage.exists(path):
        return None
    try:
        return storage.size_of(path)
    except StorageError as error:
        if error.errno not in _ABSENT:
            raise
        return None
