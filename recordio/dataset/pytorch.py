"""Datasets for PyTorch's DataLoader. PyTorch is imported only when one is asked for."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Literal

from ..errors import UsageError, needs_extra
from ..records.inputs import Paths
from .arguments import check_function
from .dataset import Dataset
from .features import Wanted

if TYPE_CHECKING:
    from .pytorch_datasets import Batches, Records
    from .record_set import RecordSet


def torch_iterable(
    dataset: Dataset,
    batch_size: int,
    *,
    remainder: Literal["pad", "drop"] = "pad",
    pad: bool = False,
    rank: int | None = None,
    world_size: int | None = None,
    collate_fn: Callable[[list[Any]], Any] | None = None,
) -> Batches:
    """Batches for `DataLoader(..., batch_size=None)`, divided among its workers and the distributed ranks.

    Every record comes exactly once an epoch, and all ranks get the same number of batches. Where both can't
    hold, fewer than `world_size` records are repeated ("pad") or left out ("drop"). `pad` is `batch`'s.
    `collate_fn` makes a batch of a list of records, in place of stacking them.
    """
    if not isinstance(dataset, Dataset):
        cause = f"torch_iterable takes a Dataset, not {type(dataset).__name__}"
        raise UsageError(cause, hint="make one with Dataset.from_records")
    with needs_extra("torch"):
        from .pytorch_datasets import Batches
    return Batches(dataset, batch_size, remainder, pad, rank, world_size, collate_fn)


def torch_map(
    paths: Paths | RecordSet,
    features: Wanted = None,
    *,
    feature_lists: Wanted = None,
    transform: Callable[[dict[str, Any]], Any] | None = None,
) -> Records:
    """Records by number, shaped by their specs, for any PyTorch sampler."""
    if isinstance(paths, Dataset):
        raise UsageError("torch_map takes paths or a RecordSet", hint="torch_iterable takes a Dataset")
    if transform is not None:
        check_function(transform, "transform=", "record")
    with needs_extra("torch"):
        from .pytorch_datasets import Records
    return Records(paths, features, feature_lists, transform)
