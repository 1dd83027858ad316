"""Read, write and stream TFRecord files without TensorFlow. Whatever `__all__` does not list is private."""

from importlib import import_module

__version__ = "0.1.0"

TYPE_CHECKING = False  # importing typing would slow every command's start
if TYPE_CHECKING:
    from .errors import CancelledError as CancelledError
    from .errors import DataError as DataError
    from .errors import OutOfRangeError as OutOfRangeError
    from .errors import RecordIOError as RecordIOError
    from .errors import StorageError as StorageError
    from .errors import UsageError as UsageError
    from .example.specs import Fixed as Fixed
    from .example.specs import Image as Image
    from .example.specs import Mask as Mask
    from .example.specs import Ragged as Ragged
    from .example.specs import Raw as Raw
    from .pipeline.coordinator import Coordinator as Coordinator
    from .pipeline.dataset import Dataset as Dataset
    from .pipeline.pytorch import torch_iterable as torch_iterable
    from .pipeline.pytorch import torch_map as torch_map
    from .pipeline.queues import FIFOQueue as FIFOQueue
    from .pipeline.queues import RandomShuffleQueue as RandomShuffleQueue
    from .pipeline.runner import QueueRunner as QueueRunner
    from .sinks.writer import Writer as Writer
    from .sources.reading import read as read
    from .sources.reading import read_raw as read_raw
    from .sources.record_set import RecordSet as RecordSet

_HOMES = {
    "CancelledError": "errors",
    "Coordinator": "pipeline.coordinator",
    "DataError": "errors",
    "Dataset": "pipeline.dataset",
    "FIFOQueue": "pipeline.queues",
    "Fixed": "example.specs",
    "Image": "example.specs",
    "Mask": "example.specs",
    "OutOfRangeError": "errors",
    "QueueRunner": "pipeline.runner",
    "Ragged": "example.specs",
    "RandomShuffleQueue": "pipeline.queues",
    "Raw": "example.specs",
    "RecordIOError": "errors",
    "RecordSet": "sources.record_set",
    "StorageError": "errors",
    "UsageError": "errors",
    "Writer": "sinks.writer",
    "read": "sources.reading",
    "read_raw": "sources.reading",
    "torch_iterable": "pipeline.pytorch",
    "torch_map": "pipeline.pytorch",
}

__all__ = list(_HOMES)


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = value = getattr(import_module(f".{_HOMES[name]}", __name__), name)
    return value


def __dir__() -> list[str]:
    return __all__
