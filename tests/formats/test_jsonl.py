import gzip
import json
import math
import struct
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tabular import OUT, Converter, f32, small_chunks, stored_features  # noqa: F401

import recordio
from recordio.core.scan import scan
from recordio.errors import UsageError
from recordio.example.values import Feature, Record, parse_payload, serialize_record
from recordio.formats.jsonl.source import JsonlSource
from recordio.formats.jsonl.uniform import UniformLines
from recordio.formats.jsonl.values import MAX_DEPTH
from recordio.run import Run
from support import corpus_records, spawn, write_payloads


@pytest.fixture
def convert(cli):
    return Converter(cli, "jsonl")


def jsonl(*documents):
    return "".join(json.dumps(document) + "\n" for document in documents)


def contents(path):
    return [repr(parse_payload(payload) or payload) for payload in recordio.read_raw(path)]


def test_plain_values(convert):
    document = {
        "n": 1,
        "ok": True,
        "x": [1, 2.5, math.inf],
        "s": "é😀",
        "gone": None,
        "user": {"tags": ["a", "b"], "home": {"zip": "007"}},
        "boxes": [{"x": 1, "c": "p"}, {"x": 2, "c": "q"}],
        "grid": [[1, 2], [3, 4]],
        "raw": {"base64": "AP8="},
    }
    expected = {
        "boxes/c": [b"p", b"q"],
        "boxes/x": [1, 2],
        "grid": [1, 2, 3, 4],
        "n": [1],
        "ok": [1],
        "raw": [b"\0\xff"],
        "s": ["é😀".encode()],
        "user/home/zip": [b"007"],
        "user/tags": [b"a", b"b"],
        "x": [1.0, 2.5, math.inf],
    }
    assert repr(convert(jsonl(document))) == repr([expected])


@pytest.mark.parametrize("save", [str.strip, "\ufeff{}".format, lambda text: text.replace("\n", "\r\n \r\n")])
def test_files_as_people_save_them(convert, save):
    assert convert(gzip.compress(save('{"a": "x\u2028y"}\n{"a": "z"}\n').encode())) == [
        {"a": ["x\u2028y".encode()]},
        {"a": [b"z"]},
    ]


@pytest.mark.usefixtures("small_chunks")
@pytest.mark.parametrize("where", [0, 50, 99])
@pytest.mark.parametrize(("usual", "stored"), [(1, [1.0]), ([1], [1.0]), ([], []), (None, None)])
def test_a_key_has_one_kind_wherever_its_first_float_is(convert, where, usual, stored):
    found = convert.column("a", jsonl(*({"a": 1.5 if row == where else usual} for row in range(100))))
    assert repr(found) == repr([[1.5] if row == where else stored for row in range(100)])
    assert stored_features() == {"a": {"kind": "float"}}


@pytest.mark.usefixtures("small_chunks")
def test_a_late_key_reaches_the_manifest_and_can_be_chosen(convert):
    content = jsonl(*[{"a": 1}] * 99, {"a": 1, "b": {"c": 2, "d": [[1], []]}})
    assert convert(content, "--features", "a,b/c")[-1] == {"a": [1], "b/c": [2]}
    assert list(stored_features()) == ["a", "b/c"]
    assert "99 record(s) have no 'b/c'" in convert.err
    assert "no such column" in convert.refusal(content, "--features", "z", status=2)


def test_lists_that_change_kind_are_kept_as_printed_and_pointed_out(convert):
    content = jsonl({"a": [1]}, {"a": [1.5]})
    assert repr(convert.column("a", content)) == "[[1], [1.5]]"
    assert "use --type a=float32" in convert.err
    assert repr(convert.column("a", content, "--type", "a=float32")) == "[[1.0], [1.5]]"


def test_stated_types(convert):
    content = jsonl({"a": "12", "b": 2**70, "c": {"k": [1]}, "d": [0.1, 16777217]})
    flags = "--type", "a=int64", "--type", "b=text", "--type", "c=text", "--type", "d=float64"
    assert convert(content, *flags) == [
        {"a": [12], "b": [b"%d" % 2**70], "c": [b'{"k": [1]}'], "d": [struct.pack("<2d", 0.1, 16777217)]}
    ]
    assert "line 1: 'a' holds a value that is not int64" in convert.refusal(jsonl({"a": 1.5}), "--type", "a=int64")


def test_lost_precision_is_reported(convert):
    assert convert.column("t", jsonl({"t": 1700000000.123}, {"t": 0.1})) == [f32(1700000000.123), f32(0.1)]
    assert "1 value(s) of 't' lost precision" in convert.err


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"a": 1', "the line is not JSON"),
        ("{'a': 1}", "the line is not JSON"),
        ("[1, 2]", "the line holds '[1, 2]', which is not an object"),
        ('{"a": "x"}', "'a' is text here, but int64 at in.jsonl: line 1"),
        ('{"b": 1, "c": 1, "b": 2}', "the key 'b' appears twice"),
        ('{"b/c": 1, "b": {"c": 2}}', "two values would both be the feature 'b/c'"),
        ('{"b": [1, "x"]}', "'b' mixes kinds"),
        ('{"b": [1, null]}', "'b' has null among its values"),
        ('{"b": [[1], [2, 3]]}', "'b' has lists of unequal lengths"),
        ('{"b": [{"x": 1}, 2]}', "the items of 'b' are not all objects"),
        ('{"b": 9223372036854775808}', "9223372036854775808 in 'b' is too large for int64"),
        ('{"b": [1e39]}', "1e+39 in 'b' is too large for float32"),
        ('{"b": 1e999}', "a number in 'b' is too large for float64"),
        pytest.param('{"b": ' + "9" * 5000 + "}", "a number has more digits", id="digits"),
        ('{"\\ud800": 1}', "a string holds half of a surrogate pair"),
        ('{"b": [{"base64": "!"}]}', "'!' is not base64"),
        ('{"@feature_lists": [1]}', "@feature_lists must be an object"),
        pytest.param('{"b":' * (MAX_DEPTH + 1) + "1" + "}" * (MAX_DEPTH + 1), "the line is nested more", id="deep"),
        pytest.param('{"b":' + "[" * 100_000, "the line is nested more deeply", id="deeper"),
    ],
)
def test_a_bad_line_is_named_and_can_be_skipped(convert, line, cause):
    content = f'{{"a": 1}}\n\n{line}\n{{"a": 2}}\n'
    assert f"in.jsonl: line 3: {cause}" in convert.refusal(content)
    assert convert(content, "--on-error", "skip") == [{"a": [1]}, {"a": [2]}]


def test_an_indented_document_is_refused_with_a_way_out(convert):
    assert "jq -c" in convert.refusal(json.dumps({"a": 1}, indent=2))


def test_sparse_keys(convert):
    assert convert(jsonl(*({f"k{row}": row} for row in range(300)))) == [{f"k{row}": [row]} for row in range(300)]
    assert "note" not in convert.err


ITEMS = st.sampled_from([0, 7, 2**24 + 1, 2**63, 1.5, 0.1234567891, 1e39, math.nan, True, "x", None])
VALUES = st.one_of(ITEMS, st.lists(ITEMS, max_size=2), st.dictionaries(st.just("b"), ITEMS))


@settings(max_examples=120)
@given(
    st.lists(st.dictionaries(st.sampled_from(["a", "a/b"]), VALUES), min_size=1, max_size=3),
    st.sampled_from([{}, {}, {"type": {"a": "float32"}}, {"type": {"a": "text"}}, {"features": ["a"]}]),
)
def test_reading_by_key_and_by_line_agree(documents, flags):
    def outcome():
        log = Run("skip")
        try:
            source = JsonlSource("in.jsonl", log, **flags)
        except UsageError as error:
            return error.cause
        frames = list(scan(source, log))
        return [bytes(each.framed) for each in frames], source.schema, log.summary(), log.skipped

    Path("in.jsonl").write_text(jsonl(*documents))
    by_key = outcome()
    with mock.patch.object(UniformLines, "of", return_value=None):
        assert outcome() == by_key


RARE = [
    Record({"a": Feature("int64", [-(2**63), 2**63 - 1])}),
    Record({"a": Feature("float", [math.nan, math.inf, -math.inf, -0.0, 1e-45, 3.4028234663852886e38, 7.038531e-26])}),
    Record({"a": Feature("bytes", [b"", b"a\0", b"\xff", "é\n\u2028".encode()]), "": Feature(None, [])}),
    Record({kind: Feature(kind, []) for kind in ("int64", "float", "bytes")}),
    Record({}),
    Record({}, {}),
    Record({"@payload": Feature("bytes", [b"x"])}),
    Record({"@payload": Feature(None, [])}),
    Record({"@feature_lists": Feature("int64", [1])}),
    Record(
        {"a": Feature("int64", [1])}, {"a": [Feature("int64", [1]), Feature(None, []), Feature("float", [])], "b": []}
    ),
]


@pytest.mark.parametrize("chosen", [slice(None), *(slice(row, row + 1) for row in range(len(RARE)))])
def test_what_cat_prints_is_read_back_to_equal_records(cli, convert, chosen):
    write_payloads("rare", [*map(serialize_record, RARE[chosen]), *[b"plain text", b"\xff\x00"][chosen]])
    convert.run(cli("cat", "rare").out, [], 0)
    assert contents(OUT) == contents("rare")


def test_cat_through_a_pipe(cli):
    write_payloads("rare", map(serialize_record, RARE))
    assert spawn("convert", "jsonl", "-", "-o", OUT, input=cli("cat", "rare").out.encode()).returncode == 0
    assert contents(OUT) == contents("rare")


@pytest.mark.parametrize("entry", corpus_records("example", "sequence_example", "other"))
def test_the_corpus_survives_cat_and_convert(cli, convert, entry):
    Path("printed").write_text(cli("cat", entry["path"]).out)
    convert.run(["printed"], ["--allow-empty"], 0)
    assert "lost precision" not in convert.err
    assert cli("cat", OUT).out == Path("printed").read_text()
    cli("diff", OUT, entry["path"])
