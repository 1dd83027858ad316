"""Specs, inferred or given, and the batches they make."""

import io

import numpy as np
import PIL.Image
import pytest

import recordio
from recordio import DataError, Dataset, Fixed, Image, Mask, Ragged, Raw, UsageError
from recordio.example.values import Feature, Record, serialize_record
from support import corpus_records, write_examples, write_payloads


def batch_of(records, features=None, pad=False, manifest=True, **options):
    path = write_examples("data", records, manifest=manifest)
    return next(iter(Dataset.from_records(path, features, **options).batch(100, pad=pad)))


def png(pixels):
    PIL.Image.fromarray(np.asarray(pixels, np.uint8)).save(buffer := io.BytesIO(), "png")
    return buffer.getvalue()


def test_the_manifest_restores_dtypes_and_shapes_as_writable_arrays(kernel):
    record = {
        "grid": np.arange(6, dtype=np.float32).reshape(2, 3),
        "wide": np.array([[0.1], [0.2]]),
        "zeros": np.zeros((64, 64), np.uint8),
        "n": 3,
    }
    batch = batch_of([record] * 2)
    for name, value in record.items():
        np.testing.assert_array_equal(batch[name], np.array([value] * 2), strict=True)
        assert batch[name].flags.writeable


def test_bytes_keep_their_trailing_zeros(kernel):
    dataset = Dataset.from_records(write_examples("data", [{"b": [b"a\0", b"\0"]}]))
    for batches in dataset.batch(1), dataset.shuffle(2).map(lambda r: {"b": list(r["b"])}).batch(1):
        assert next(iter(batches))["b"].tolist() == [[b"a\0", b"\0"]]


@pytest.mark.parametrize("manifest", [True, False])
def test_a_missing_float_is_nan_and_text_empty_but_an_integer_needs_a_default(manifest):
    batch = batch_of([{"f": 1.5, "t": "x"}, {}], manifest=manifest)
    assert (str(batch["f"].tolist()), batch["t"].tolist()) == ("[1.5, nan]", [b"x", b""])
    with pytest.raises(DataError, match=r"data: record 1, offset \d+: feature 'i' is missing.*default="):
        batch_of([{"i": 1}, {}], manifest=manifest)
    assert batch_of([{"i": [1, 2]}, {"i": None}], {"i": Fixed("int64", 2, -1)})["i"].tolist() == [[1, 2], [-1, -1]]


@pytest.mark.parametrize(
    ("values", "spec", "message"),
    [
        ([[1], [1, 2]], Fixed("int64"), "record 1.*has 2 values, not 1"),
        ([[1], []], Fixed("int64", default=0), "record 1.*has 0 values, not 1"),
        ([[1, 2, 3], [4]], Fixed("int64", 2), "record 0.*has 3 values, not 2"),
        ([1], Fixed("float32"), "record 0.*holds int64 values, not float"),
        ([[1, 2, 3]], Ragged("int64", 2), "3 values, which do not fill"),
        ([np.zeros(12, "f4").tobytes()], Raw("uint8", (2, 2, 3)), "record 0.*'x' has 48 bytes.*12.*fits float32"),
        ([b"abc"], Raw("int16"), "3 bytes.*multiple of 2"),
        ([png([[0]])], Raw("uint8", 9), "Image spec"),
        ([png([[0]]), b"junk"], Image(), "record 1.*feature 'x'"),
    ],
)
def test_a_record_that_does_not_fit_is_named_with_the_cause(values, spec, message):
    with pytest.raises(DataError, match=message):
        batch_of([{"x": value} for value in values], {"x": spec})


def test_skipping_drops_whole_records_and_keeps_batches_full():
    good = {"x": png([[7]]), "v": [1, 2]}
    records = [good, good | {"x": b"junk"}, good | {"v": [1]}, good]
    path = write_examples("data", [record | {"id": n} for n, record in enumerate(records)])
    specs = {"id": Fixed("int64"), "v": Fixed("int64", 2), "x": Image((2, 2))}
    with pytest.warns(UserWarning, match="skipped data: record [12]") as warned:
        assert [b["id"].tolist() for b in Dataset.from_records(path, specs, on_error="skip").batch(2)] == [[0, 3]]
    assert len(warned) == 2
    with pytest.warns(UserWarning), pytest.raises(DataError, match="max_errors=1"):
        list(Dataset.from_records(path, specs, on_error="skip", max_errors=1))


def test_raw_reads_byte_orders_planes_and_a_free_side():
    image = np.arange(24, dtype=np.int16).reshape(2, 4, 3)
    record = {"big": image.astype(">i2").tobytes(), "planes": image.transpose(2, 0, 1).tobytes()}
    specs = {"big": Raw("int16", (-1, 4, 3), "big"), "planes": Raw("int16", (2, 4, 3), channels_first=True)}
    for array in batch_of([record] * 2, specs).values():
        np.testing.assert_array_equal(array, np.array([image] * 2), strict=True)


def test_ragged_features_are_padded_even_after_a_map():
    path = write_examples("data", [{"v": [1, 2, 3, 4], "t": ["a"]}, {}, {"v": [5, 6], "t": ["b", "c"]}])
    dataset = Dataset.from_records(path, {"v": Ragged("int64", 2, pad_value=-1), "t": Ragged("bytes")})
    for batch in (next(iter(each.batch(3))) for each in (dataset, dataset.map(dict))):
        assert batch["v"].tolist() == [[[1, 2], [3, 4]], [[-1, -1], [-1, -1]], [[5, 6], [-1, -1]]]
        assert batch["t"].tolist() == [[b"a", b""], [b"", b""], [b"b", b"c"]]


def test_mixed_image_sizes_are_resized_or_padded_on_request_or_else_named():
    records = [{"x": png(np.full(shape, 9))} for shape in ((8, 8, 3), (8, 9, 3), (8, 8))]
    with pytest.raises(DataError, match=r"record 1.*\(8, 9, 3\), but \(8, 8, 3\).*size.*pad=True"):
        batch_of(records, {"x": Image()})
    padded = batch_of(records, {"x": Image()}, pad=True)["x"]
    assert (padded.shape, padded[:, 0, 8, 0].tolist()) == ((3, 8, 9, 3), [0, 9, 0])
    resized = batch_of(records, {"x": Image((4, 5), dtype="float32")})["x"]
    np.testing.assert_array_equal(resized, np.full((3, 4, 5, 3), 9, np.float32), strict=True)


def test_a_mask_keeps_its_class_ids():
    masks = batch_of([{"m": png([[0, 1], [15, 255]])}], {"m": Mask((4, 4))})["m"]
    assert masks[0, ..., 0].tolist() == [[0, 0, 1, 1]] * 2 + [[15, 15, 255, 255]] * 2


def test_feature_lists_batch_with_padding(kernel):
    frame = png([[5]])
    lists = [{"xy": [[1, 2], [3, 4]], "words": [["a"], ["b", "c"]], "clip": [frame] * 2}, {"xy": [[5, 6]]}]
    records = [{"id": n, "@feature_lists": each} for n, each in enumerate(lists)]
    batch = batch_of(records)
    assert batch["xy"].tolist() == [[[1, 2], [3, 4]], [[5, 6], [0, 0]]]
    assert batch["words"].tolist() == [[[b"a", b""], [b"b", b"c"]], [[b"", b""], [b"", b""]]]
    clips = batch_of(records, feature_lists={"clip": Image((1, 1), 1)})["clip"]
    assert clips.reshape(2, 2).tolist() == [[5, 5], [0, 0]]
    with pytest.raises(DataError, match=r"record 0.*'words' at step 1 has 2 values"):
        batch_of(records, feature_lists={"words": Fixed("bytes")})


def test_a_feature_that_the_sample_missed_is_an_error_not_a_loss(monkeypatch):
    monkeypatch.setattr("recordio.dataset.sampling.SAMPLE_RECORDS", 1)
    write_examples("a", [{"id": 0}], manifest=False)
    write_examples("b", [{"id": 1}, {"id": 2, "late": 1.0}], manifest=False)
    with pytest.raises(DataError, match=r"b: record 1.*'late' is in none of the first records"):
        list(Dataset.from_records(["a", "b"]))
    assert [record["id"] for record in Dataset.from_records(["a", "b"], ["id"])] == [0, 1, 2]


def test_a_change_of_kind_and_another_payload_type_are_named(kernel):
    ints, floats = (serialize_record(Record({"x": Feature(kind, [1])})) for kind in ("int64", "float"))
    with pytest.raises(DataError, match=r"record 1.*holds float"):
        list(Dataset.from_records(write_payloads("a", [ints, floats]), {"x": Fixed("int64")}))
    with pytest.raises(DataError, match=r"record 1.*not an Example"):
        list(Dataset.from_records(write_payloads("b", [ints, b"text"]), {"x": Fixed("int64")}))


@pytest.mark.parametrize(
    "make",
    [
        lambda: Fixed("uint8"),
        lambda: Fixed("int64", default=0.5),
        lambda: Fixed("int64", default=2**63),
        lambda: Fixed("int64", (2,), [1, 2, 3]),
        lambda: Fixed("int64", (-1,)),
        lambda: Raw("nonsense"),
        lambda: Raw("uint8", (-1, -1)),
        lambda: Image(224),
        lambda: Image(dtype="float64"),
        lambda: Dataset.from_arrays({"a": [1], "b": [1, 2]}),
        lambda: Dataset.from_arrays({"a": [1]}).batch(0),
        lambda: Dataset.from_arrays({"a": [1]}).shuffle(0),
        lambda: Dataset.from_arrays({"a": [1]}).shard(2, 2),
        lambda: Dataset.from_records(write_examples("data", [{"a": 1}]), ["b"]),
        lambda: Dataset.from_records(write_examples("data", [{"a": 1}]), {"a": "int64"}),
    ],
)
def test_senseless_arguments_are_refused_at_once(make):
    with pytest.raises(UsageError):
        make()


@pytest.mark.parametrize("entry", corpus_records("example", "sequence_example"))
def test_every_corpus_file_streams_the_values_that_protobuf_reads(entry):
    dtypes = {"int64": "int64", "float": "float32", "bytes": "bytes"}
    specs = {name: Ragged(dtypes[info["kind"]]) for name, info in entry["features"].items() if info["kind"]}
    streamed = Dataset.from_records(entry["path"], specs).take(200)
    for record, stored in zip(streamed, recordio.read(entry["path"]), strict=False):
        for name, values in record.items():
            np.testing.assert_array_equal(values, np.array(stored.get(name) or [], values.dtype))
    assert (
        sum(len(next(iter(b.values()))) for b in Dataset.from_records(entry["path"], specs).batch(999))
        == entry["records"]
    )


@pytest.mark.parametrize("features", [["steps"], {"steps": Ragged("int64")}])
def test_a_feature_list_asked_for_as_a_feature_is_not_just_empty(features):
    with pytest.raises(DataError, match="ask for it in feature_lists"):
        batch_of([{"id": 1, "@feature_lists": {"steps": [1, 2]}}], features)


def test_a_view_that_is_kept_is_never_overwritten_by_a_later_batch():
    path = write_examples("data", [{"x": png([[level]])} for level in range(60)])
    kept = [batch["x"][0, 0] for batch in Dataset.from_records(path, {"x": Image((1, 1), 1)}, threads=1).batch(2)]
    assert np.ravel(kept).tolist() == list(range(0, 60, 2))


def test_a_raw_default_fills_a_missing_array():
    records = [{"a": np.array([1, 2], np.int16)}, {"b": 1}]
    assert batch_of(records, {"a": Raw("int16", (2,), default=-1)})["a"].tolist() == [[1, 2], [-1, -1]]
    with pytest.raises(DataError, match="'a' is missing"):
        batch_of(records, {"a": Raw("int16", (2,))})
    for shape, default in ((-1,), 0), ((2,), 0.5), ((2,), 2**15):
        with pytest.raises(UsageError, match="a default needs"):
            Raw("int16", shape, default=default)


def test_a_pad_value_is_never_lost_or_bent_by_map_in_silence():
    path = write_examples("data", [{"y": [1]}, {"y": [1, 2]}])
    labels = Dataset.from_records(path, {"y": Ragged("int64", pad_value=-100)})
    assert next(iter(labels.map(dict).batch(2, pad=True)))["y"].tolist() == [[1, -100], [1, 2]]
    with pytest.warns(UserWarning, match="no 'y', so its pad_value is not used"):
        list(labels.map(lambda record: (record["y"],)).batch(2, pad=True))
    for dtype in "bool", "uint8":
        with pytest.raises(UsageError, match=f"-100 does not fit {dtype}"):
            list(labels.map(lambda record, dtype=dtype: {"y": record["y"].astype(dtype)}).batch(2))


@pytest.mark.parametrize("lists", [[[], [0.5, 1.0], [1.0, 1.0]], [[], [7], [8]], [[7], [], [8]]])
def test_an_empty_list_comes_back_empty_wherever_it_was_written(lists):
    dataset = Dataset.from_records(write_examples("data", [{"a": each} for each in lists]))
    assert [record["a"].tolist() for record in dataset] == lists


def test_a_mistyped_name_gets_a_suggestion():
    write_examples("f", [{"label": 1}])
    with pytest.raises(DataError, match="'lable' is missing; did you mean 'label'"):
        list(Dataset.from_records("f", {"lable": Fixed("int64")}))


def test_boxes_under_a_name_of_their_own_get_no_suggestion():
    write_examples("f", [{"bbox": [0.75, 0.0, 0.5, float("nan")]}])
    with pytest.raises(DataError) as raised:
        list(Dataset.from_records("f", {"boxes": recordio.Boxes("bbox", labels=None)}))
    assert "has the box" in str(raised.value) and "did you mean" not in str(raised.value)
