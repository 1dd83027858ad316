import io
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from recordio._kernel.wire import field
from recordio.commands.inspect import profile, protos, scan
from recordio.commands.inspect.contents import Contents
from recordio.commands.inspect.numbers import Numbers
from recordio.example.columns import Column
from recordio.example.values import Feature, Record, serialize_record
from support import base_file, corpus_records, flip, write_examples, write_payloads


@pytest.fixture
def inspect(cli):
    return lambda *arguments: cli("inspect", "--json", *arguments).json


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(scan, "_CHUNK_SIZE", 2000)


def write_features(path, records):
    return write_payloads(path, (serialize_record(Record(features)) for features in records))


@pytest.mark.parametrize("expected", corpus_records())
def test_corpus_as_tensorflow_reads_it(expected, kernel, cli, inspect):
    if "records" not in expected:
        assert "error: " in cli("inspect", expected["path"], status=1).err
        return
    report = inspect(expected["path"])
    assert (report["records"], report["payload"]) == (expected["records"], expected["payload"])
    assert report["files"][0]["compression"] == expected["compression"]
    features = {name: {key: each[key] for key in ("kind", "present")} for name, each in report["features"].items()}
    assert features == expected.get("features", {})
    assert list(report["feature_lists"]) == expected.get("feature_lists", [])


@pytest.mark.parametrize(("name", "codec"), [("a.tfrecord", "gzip"), ("b.tfrecord", "zlib"), ("c.gz", "none")])
def test_the_codec_is_told_by_content_and_reported(name, codec, inspect):
    base_file("file", compression=codec).rename(name)
    report = inspect(name)
    assert (report["records"], report["files"][0]["compression"]) == (5, codec)


@given(
    st.one_of(
        st.lists(st.floats(width=32, allow_nan=False, allow_infinity=False), min_size=1).map(np.float32),
        st.lists(st.integers(-(2**63), 2**63 - 1), min_size=1).map(np.int64),
    ),
    st.integers(1, 5),
)
def test_a_histogram_is_exact_however_the_values_are_cut(values, pieces):
    merged = Numbers()
    for piece in filter(len, np.array_split(values, pieces)):
        merged.merge(*Numbers.of_rows(piece[None]))
    edges, counts = merged.histogram(10)
    assert (edges, counts) == Numbers.of_rows(values[None])[0].histogram(10)
    from_each_edge = [sum(value >= edge for value in values.tolist()) for edge in edges[:-1]]
    assert counts == (-np.diff([*from_each_edge, 0])).tolist()


def test_numbers(kernel, inspect, small_chunks):
    scores = [np.nan, np.inf, *np.linspace(-2, 6, 198)]
    write_examples("f", ({"score": score, "n": [number, -1]} for number, score in enumerate(scores)))
    features = inspect("f")["features"]
    score, n = features["score"], features["n"]
    assert (score["min"], score["max"], score["nans"], score["infinities"]) == (-2, 6, 1, 1)
    assert score["mean"] == pytest.approx(2)
    assert sum(score["histogram"]["counts"]) == 198
    assert (n["min"], n["max"], n["mean"], n["distinct"]) == (-1, 199, 49.25, 201)
    assert n["commonest"][0] == {"value": -1, "count": 200}
    # Keys, ten bytes for each -1, and a second byte for each number from 128.
    assert n["bytes"] == 200 + 2000 + 200 + 72


def test_a_late_key_and_a_longer_list_are_seen_unless_sampling(inspect, small_chunks):
    write_examples("f", [*[{"a": [1]}] * 1000, {"a": [1, 2, 3], "extra": 0.5}], manifest=False)
    report = inspect("f")
    assert not report["sampled"]
    assert report["features"]["a"]["length"] == {"min": 1, "max": 3}
    assert (report["features"]["extra"]["kind"], report["features"]["extra"]["present"]) == ("float", 1)
    sample = inspect("f", "--sample", 1000)
    assert (sample["sampled"], sample["records"], list(sample["features"])) == (True, 1000, ["a"])
    assert inspect("f", "--sample", 1001) == report


def test_damage_fails_unless_it_is_skipped_or_lies_past_the_sample(cli, inspect):
    data = base_file("f").read_bytes()
    Path("f").write_bytes(flip(data, len(data) // 2))
    assert "f: record 2, offset" in cli("inspect", "f", status=1).err
    skipping = inspect("f", "--on-error", "skip")
    assert (skipping["records"], skipping["skipped"]) == (4, 1)
    assert inspect("f", "--sample", 2)["sampled"]


def test_each_features_size_and_share(inspect):
    file = io.BytesIO()
    Image.linear_gradient("L").resize((512, 512)).convert("RGB").save(file, "jpeg")
    jpeg = file.getvalue()
    write_examples("f", [{"image": jpeg, "pixels": np.zeros((512, 512, 3), np.uint8)}])
    features = inspect("f")["features"]
    assert features["image"]["bytes"] == len("image") + len(jpeg)
    assert features["image"]["share"] == pytest.approx(len(jpeg) / Path("f").stat().st_size, rel=0.01)
    assert (features["image"]["content"]["formats"], features["image"]["content"]["shape"]) == (
        {"jpeg": 1},
        [512, 512, 3],
    )
    assert (features["pixels"]["content"]["type"], features["pixels"]["content"]["dtype"]) == ("raw", "uint8")


@given(
    st.lists(st.one_of(st.text().map(str.encode), st.binary(), st.sampled_from([b"a\xc3", b"\xa9b", b"a" * 9 + b"\0"])))
)
def test_text_is_told_from_other_bytes_item_by_item(items):
    expected = sum(protos.is_text(item) for item in items if item)
    assert Contents.of(Column.of_bytes(items), is_raw=False).types["text"] == expected


def test_serialized_tensors(inspect):
    def int32s(rows):
        shape = field(2, bytes([8, rows])) + field(2, b"\x08\x02")
        return b"\x08\x03" + field(2, shape) + field(4, bytes(8 * rows))

    write_examples("f", [{"t": int32s(rows)} for rows in (1, 3, 3)])
    content = inspect("f")["features"]["t"]["content"]
    assert (content["type"], content["dtypes"], content["shape"]) == ("tensor", {"int32": 3}, [-1, 2])
    assert content["shapes"][0] == {"shape": [3, 2], "count": 2}


def test_raw_bytes_get_the_shape_under_which_they_look_like_images(inspect):
    y, x = np.mgrid[:48, :64]
    grey = (127 + 120 * np.sin(x / 9) * np.cos(y / 7)).astype(np.uint8)
    embedding = np.random.default_rng(0).normal(size=768).astype(np.float32)
    write_examples("f", [{"a": grey, "b": embedding.tobytes()}], manifest=False)
    a, b = (feature["content"] for feature in inspect("f")["features"].values())
    assert (a["type"], a["shape"], a["guessed"], b["type"]) == ("raw", [48, 64, 1], True, "binary")


def test_other_payloads_are_counted_and_previewed(kernel, cli, inspect):
    sequence = serialize_record(Record({}, {"s": [Feature("int64", [1])]}))
    write_payloads("f", [sequence, b"plain text", field(1, b"hello") + b"\x10\x07", b"\xff\x1b[2J"])
    report = inspect("f")
    assert (report["payload"], report["payloads"]) == ("other", {"example": 0, "sequence_example": 1, "other": 3})
    assert [(each["type"], each["example"]) for each in report["other_payloads"]["contents"]] == [
        ("text", "plain text"),
        ("message", r"\n\x05hello\x10\x07"),
        ("bytes", r"\xff\x1b[2J"),
    ]
    assert report["other_payloads"]["fields"] == [
        {"number": 1, "count": 1, "type": "text", "example": "hello"},
        {"number": 2, "count": 1, "type": "varint", "min": 7, "max": 7},
    ]
    assert "there is no Example in 3 records, such as record 1" in cli("inspect", "f").out


def test_thousands_of_other_payloads(inspect):
    report = inspect(write_payloads("f", [b"line %d" % number for number in range(3000)]))
    assert (report["records"], report["other_payloads"]["examined"]) == (3000, profile.MAX_SPECIMENS)


def test_the_field_tree_stops_at_its_nesting_limit(inspect):
    payload = b"\x08\x01"
    for _ in range(2000):
        payload = field(3, payload)
    fields, depth = inspect(write_payloads("f", [payload]))["other_payloads"]["fields"], 0
    while fields:
        fields, depth = fields[0]["fields"], depth + 1
    assert (depth, fields) == (protos.MAX_DEPTH, None)


def test_kinds_that_keep_changing_are_all_counted(kernel, inspect):
    kinds = Feature("float", [0.5]), Feature("int64", [1]), Feature("int64", [2])
    write_features("f", ({"x": kinds[number % 3], "id": Feature("int64", [number])} for number in range(300)))
    features = inspect("f")["features"]
    assert (features["x"]["kinds"], features["x"]["present"]) == ({"float": 100, "int64": 200}, 300)
    assert (features["id"]["present"], features["id"]["mean"]) == (300, 149.5)


def test_limits_hold_and_give_one_result_at_any_thread_count(inspect, small_chunks, monkeypatch):
    monkeypatch.setattr(profile, "MAX_FEATURES", 40)
    monkeypatch.setattr(profile, "MAX_COUNTED_VALUES", 200)
    noise = np.random.default_rng(0).normal(size=600)
    write_examples("f", ({f"key{n % 150}": n, "label": n, "z": noise[n], "few": n % 3} for n in range(600)))
    report, *others = (inspect("f", "-j", threads) for threads in (1, 2, 7))
    assert others == [report, report]
    assert len(report["features"]) == 40
    assert {each["present"] for name, each in report["features"].items() if name.startswith("key")} == {4}
    assert (report["features"]["label"]["distinct"], report["features"]["few"]["distinct"]) == (None, 3)
    assert "too_many_features" in [finding["code"] for finding in report["findings"]]


def test_sparse_records_are_read_in_slices(inspect):
    write_examples("f", ({f"k{number % 100}": number} for number in range(2500)), manifest=False)
    features = inspect("f")["features"]
    assert {each["present"] for each in features.values()} == {25}
    assert (len(features), features["k99"]["max"]) == (100, 2499)


def test_a_list_of_examples_is_another_payload_type(inspect, kernel):
    example = serialize_record(Record({"id": Feature("int64", [1])}))
    for payload in field(1, example), field(1, example) * 2 + field(2, example):
        report = inspect(write_payloads("f", [payload] * 3))
        assert (report["payload"], report["features"]) == ("other", {})
