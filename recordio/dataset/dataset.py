"""A stream of records, and the steps that turn it into batches."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from ..core.input import Input
from ..engine import thread_count
from ..errors import UsageError
from ..records.framing import DEFAULT_MAX_RECORD_SIZE
from ..records.inputs import Path, Paths
from .arguments import at_least, check_function
from .features import Wanted
from .iterator import DatasetIterator
from .labels import label_names_of
from .opening import source_origin
from .pipeline import Pipeline
from .random_access import cache_folder
from .reading import warning_log
from .steps.batching import Collator
from .steps.bucketing import BatchByLength
from .steps.generating import FromGenerator
from .steps.keys import WithKeys
from .steps.mixing import Mix, checked_weights
from .steps.origins import FromArrays
from .steps.packing import Pack
from .steps.planned import shuffled
from .steps.random_map import RandomMap
from .steps.selecting import Repeat, Shard, Skip, Take
from .steps.shuffling import Shuffle
from .steps.step import Pass, Step
from .steps.threaded import Filter, Map, Prefetch

if TYPE_CHECKING:
    from numpy.random import Generator

    from ..imaging.transform import ImageTransform

_PREFETCH_PIECES = 8


class Dataset:
    """Made by `open` or a `from_*` method; every other method returns a new Dataset. Iterate it for its elements.

    An element is a record, a dict of NumPy values, until `batch` makes it a dict of writable arrays. Where
    files are read, `features` is a dict of specs, a list of names, or None for all. Those methods also
    take `threads`, `on_error` ("fail" or "skip"), `max_errors`, and their format's options as keywords.
    """

    def __init__(self, pipeline: Pipeline) -> None:
        if not isinstance(pipeline, Pipeline):
            raise UsageError("a Dataset is not made by calling the class", hint="use Dataset.open or a from_ method")
        self._pipeline = pipeline
        self._step = pipeline.step
        self._passes = 0

    @classmethod
    def open(cls, paths: Paths, features: Wanted = None, format: str | None = None, **options: Any) -> Dataset:
        """Files of any format that `recordio convert` reads, or TFRecord. The format is detected, unless it is named.

        The records are those that a conversion would give, so a text table is first read once for its types.
        """
        return _open(format, paths, features, True, **options)

    @classmethod
    def from_records(
        cls,
        paths: Paths,
        features: Wanted = None,
        *,
        feature_lists: Wanted = None,
        max_record_size: int = DEFAULT_MAX_RECORD_SIZE,
        **common: Any,
    ) -> Dataset:
        """TFRecord files. A spec in `feature_lists` describes one step of a SequenceExample's list."""
        return _open("records", paths, features, feature_lists=feature_lists, max_record_size=max_record_size, **common)

    @classmethod
    def from_cifar(cls, paths: Paths, features: Wanted = None, **options: Any) -> Dataset:
        """CIFAR-10 or -100, in any form that `convert cifar` reads."""
        return _open("cifar", paths, features, **options)

    @classmethod
    def from_csv(cls, paths: Paths, features: Wanted = None, **options: Any) -> Dataset:
        """Delimited text. Types are fixed from the first rows; a later row that contradicts one is an error."""
        return _open("csv", paths, features, **options)

    @classmethod
    def from_binary(cls, paths: Paths, fields: Sequence[str], features: Wanted = None, **options: Any) -> Dataset:
        """Fixed-length records, with `fields` such as ["label:uint8", "image:uint8[3,32,32]"]."""
        return _open("binary", paths, features, fields=fields, **options)

    @classmethod
    def from_images(cls, path: Path, features: Wanted = None, **options: Any) -> Dataset:
        """Class folders, a flat folder or a list of image files."""
        if not isinstance(path, str | os.PathLike):
            raise UsageError("from_images takes one folder or list file", hint="from_files takes several files")
        return _open("images", path, features, **options)

    @classmethod
    def from_text(cls, paths: Paths, features: Wanted = None, **options: Any) -> Dataset:
        """A record for each line, in `text`."""
        return _open("text", paths, features, **options)

    @classmethod
    def from_files(cls, paths: Paths, features: Wanted = None, **options: Any) -> Dataset:
        """A record for each file, with its `filename` and `content`."""
        return _open("files", paths, features, **options)

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Any], *, threads: int | None = None) -> Dataset:
        """A record for each entry of the arrays' first axis."""
        return cls(Pipeline(FromArrays(arrays), thread_count(threads)))

    @classmethod
    def from_generator(cls, function: Callable[[], Iterable[Any]], *, threads: int | None = None) -> Dataset:
        """Whatever `function()` yields. It is called anew for each epoch, and runs on one thread of its own."""
        return cls(Pipeline(FromGenerator(function), thread_count(threads)))

    @classmethod
    def mix(cls, datasets: Sequence[Dataset], weights: Sequence[float], seed: int = 0) -> Dataset:
        """Draw from each dataset in proportion to its weight, until one of them ends. Repeat them to go on for ever."""
        if not isinstance(datasets, Sequence) or not all(isinstance(each, Dataset) for each in datasets):
            raise UsageError("mix takes a list of Datasets")
        pairs = [pair for pair in zip(datasets, checked_weights(weights, len(datasets)), strict=True) if pair[1]]
        mix = partial(Mix, weights=tuple(weight for _, weight in pairs), seed=at_least(0, seed, "seed"))
        pipeline = Pipeline.combining(mix, *(each._pipeline for each, _ in pairs), keeps_elements=True)
        label_names_of(pipeline.sources)  # refuses sets whose class ids mean different things
        return cls(pipeline)

    @property
    def label_names(self) -> dict[str, list[str]]:
        """The class names of each feature that is read and has them, in the order of their numbers."""
        return label_names_of(self._pipeline.sources)

    def with_keys(self, name: str = "key") -> Dataset:
        """Add each record's origin as b"file:position": its record number from 0, or its line from 1."""
        return self._then(WithKeys(self._step, name))

    def map(self, function: Callable[[Any], Any], threads: int | None = None) -> Dataset:
        """Replace each element by the function's result. Calls run on threads; results stay in order."""
        check_function(function, "map", "element")
        threads = thread_count(self._pipeline.threads if threads is None else threads)
        return self._then(Map(self._pipeline.decoded(), function, threads), has_decoded=True)

    def random_map(self, function: Callable[[Any, Generator], Any], seed: int = 0) -> Dataset:
        """`map` with `function(element, rng)`. The NumPy Generator follows from the seed, epoch and position alone."""
        check_function(function, "random_map", "element", "rng")
        step = RandomMap(self._pipeline.decoded(), function, self._pipeline.threads, at_least(0, seed, "seed"))
        return self._then(step, has_decoded=True)

    def augment(self, *transforms: ImageTransform, seed: int = 0) -> Dataset:
        """Apply `recordio.transforms` to each record's image, and to its masks and boxes with it, as it is decoded."""
        from .augmenting import augmented

        return type(self)(augmented(self._pipeline, transforms, at_least(0, seed, "seed")))

    def filter(self, predicate: Callable[[Any], Any]) -> Dataset:
        """Keep the elements for which the predicate is true."""
        check_function(predicate, "filter", "element")
        return self._then(Filter(self._pipeline.decoded(), predicate), has_decoded=True)

    def shuffle(
        self,
        buffer_size: int | None = None,
        seed: int = 0,
        *,
        cache: Path | None = None,
        cache_size: int | str | None = None,
    ) -> Dataset:
        """Permute the whole set, anew each epoch. With a `buffer_size`, shuffle the files and draw from a buffer.

        A set that can't be read at random where it lies is first copied: for good if `cache` names a folder.
        """
        seed, folder = at_least(0, seed, "seed"), cache_folder(cache, cache_size)
        if buffer_size is None:
            return self._then(shuffled(self._step, seed, self._pipeline.new_run(), folder))
        if buffer_size is True:
            raise UsageError("True would be a buffer of one record, which shuffles nothing", hint="call shuffle()")
        if folder:
            raise UsageError("a shuffle with a buffer streams the files, and has no cache", hint="drop buffer_size")
        return self._then(Shuffle(self._step, at_least(1, buffer_size, "buffer_size"), seed))

    def repeat(self, count: int | None = None) -> Dataset:
        """Go over the elements `count` times, or for ever."""
        return self._then(Repeat(self._step, None if count in (None, -1) else at_least(0, count, "count")))

    def batch(self, size: int, drop_remainder: bool = False, *, pad: bool = False) -> Dataset:
        """Stack elements. Ragged features and feature lists are padded; with `pad`, so is all that is uneven."""
        return type(self)(self._pipeline.batched(at_least(1, size, "size"), drop_remainder, pad))

    def batch_by_length(
        self, size: int, feature: str, drop_remainder: bool = False, *, window: int = 64, seed: int = 0
    ) -> Dataset:
        """As `batch` with padding, but of elements whose `feature` has a like length, among `window` batches."""
        sizes = at_least(1, size, "size"), feature, at_least(1, window, "window"), at_least(0, seed, "seed")
        pipeline = self._unbatched("batch_by_length")
        step = BatchByLength(pipeline.decoded(), *sizes, drop_remainder, Collator(pipeline.pad_values, True))
        return type(self)(replace(pipeline.then(step, has_decoded=True), is_batched=True))

    def pack(self, length: int, *, too_long: str = "fail") -> Dataset:
        """Join the sequences of several records into rows of `length` items, with NAME_segment_ids and NAME_positions.

        A longer sequence is an error, unless `too_long` is "split" or "truncate".
        """
        if too_long not in ("fail", "split", "truncate"):
            raise UsageError(f"too_long must be 'fail', 'split' or 'truncate', not {too_long!r}")
        pipeline = self._unbatched("pack")
        step = Pack(pipeline.decoded(), at_least(1, length, "length"), too_long, pipeline.pad_values)
        return type(self)(replace(pipeline.then(step, has_decoded=True), pads_all=True))

    def _unbatched(self, method: str) -> Pipeline:
        if self._pipeline.is_batched:
            raise UsageError(f"{method} must come before batch")
        return self._pipeline

    def take(self, count: int) -> Dataset:
        """Only the first `count` elements."""
        return self._then(Take(self._step, at_least(0, count, "count")))

    def skip(self, count: int) -> Dataset:
        """All but the first `count` elements."""
        return self._then(Skip(self._step, at_least(0, count, "count")))

    def shard(self, count: int, index: int) -> Dataset:
        """The elements whose position, modulo `count`, is `index`."""
        if at_least(0, index, "index") >= at_least(1, count, "count"):
            raise UsageError(f"the index of a shard must be below their count, {count}, not {index}")
        return self._then(Shard(self._step, int(count), int(index)))

    def prefetch(self, capacity: int = 2) -> Dataset:
        """Prepare up to `capacity` elements ahead, on a thread."""
        capacity = at_least(1, capacity, "capacity")
        piece = 1 if self._pipeline.is_batched else max(capacity // _PREFETCH_PIECES, 1)
        return self._then(Prefetch(self._pipeline.decoded(), capacity, piece), has_decoded=True)

    def write(
        self,
        path: Path,
        *,
        format: str | None = None,
        shards: int | None = None,
        shard_size: int | str | None = None,
        compression: str | None = None,
        shuffle: bool = False,
        seed: int = 0,
        index: bool = False,
        tfds: bool = False,
        manifest: bool = True,
        sync: bool = True,
        allow_empty: bool = False,
        label_names: Mapping[str, Iterable[str]] | None = None,
        depfile: Path | None = None,
        cluster: str | None = None,
        resume: bool = False,
        append: bool = False,
        like: Path | None = None,
        **options: Any,
    ) -> int:
        """Write the first epoch's records, and return their number. The keywords are the command line's output flags.

        The format is TFRecord, unless it is named or the path's ending tells another; `options` are its own. Values
        that no step changed keep their stored bytes, and images that none read are not decoded.
        """
        from ..writing.keywords import byte_size
        from ..writing.output import Output
        from .saving import output_format, save

        output = Output(
            os.fspath(path),
            shards=shards,
            shard_size=byte_size(shard_size),
            compression=compression,
            shuffle=shuffle,
            seed=seed,
            index=index,
            manifest=manifest,
            sync=sync,
            allow_empty=allow_empty,
            tfds=tfds,
            format=output_format(os.fspath(path), format),
            options=options,
            resume=resume,
            append=append,
            like=None if like is None else os.fspath(like),
        )
        return save(self._pipeline, output, label_names, None if depfile is None else os.fspath(depfile), cluster)

    def __iter__(self) -> DatasetIterator:
        """Each loop over one Dataset object is a new epoch, with a new shuffled order."""
        return DatasetIterator(self._pipeline.decoded(), self._start_pass, self._passes)

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        """The records as an Arrow stream, which DuckDB, Polars and pandas read."""
        from .arrow_stream import arrow_reader

        return arrow_reader(self._pipeline).__arrow_c_stream__(requested_schema)

    def _start_pass(self, epoch: int) -> Pass:
        self._passes = epoch + 1  # after a restore too, so that later loops go on from the saved epoch
        return self._pipeline.start(epoch)

    def _then(self, step: Step, has_decoded: bool = False) -> Dataset:
        return type(self)(self._pipeline.then(step, has_decoded))


def pipeline_of(dataset: Dataset) -> Pipeline:
    """For the rest of recordio. A method would be public."""
    return dataset._pipeline


def _open(
    format: str | None,
    paths: Paths,
    features: Wanted,
    full_schema: bool = False,
    /,
    *,
    feature_lists: Wanted = None,
    threads: int | None = None,
    on_error: str = "fail",
    max_errors: int | None = None,
    **options: Any,
) -> Dataset:
    run = warning_log(on_error, max_errors, threads)
    origin = source_origin(Input.of(paths, format, options, run), features, feature_lists, run, full_schema)
    return Dataset(Pipeline.of_source(origin, threads, run))
