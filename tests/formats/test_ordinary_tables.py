"""Tables as people have them: JSON arrays, optional keys, and columns that come and go or differ in case."""

import gzip
import json
import math
import zipfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from tabular import Converter

from recordio import Dataset, Fixed, UsageError
from recordio.formats.common import lines
from recordio.formats.jsonl import array


def converted(cli, format, rows, *flags):
    convert = Converter(cli, format)
    if format == "parquet":
        pq.write_table(pa.Table.from_pylist(rows), "in.parquet")
    return convert(["in.parquet"] if format == "parquet" else "\n".join(map(json.dumps, rows)), *flags), convert.err


@pytest.mark.parametrize("indent", [None, 2])
def test_an_array_gives_the_records_of_its_lines_wherever_it_is_cut(cli, monkeypatch, indent):
    rows = [{"n": n, "text": 'é"],{\\\n' * n, "inner": {"list": [n, 0.5]}} for n in range(30)]
    expected, _ = converted(cli, "jsonl", rows)
    monkeypatch.setattr(lines, "CHUNK_SIZE", 23), monkeypatch.setattr(array, "CHUNK_SIZE", 100)
    text = json.dumps(rows, indent=indent, ensure_ascii=False).replace("\n", "\r\n").encode("utf-8-sig")
    assert Converter(cli, "jsonl")(text) == expected == Converter(cli, "jsonl")(gzip.compress(text))


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('[{"a": 1},\n{"a": 2}', "line 2: truncated"),
        ('[{"a": 1},\n{"a": 2', "line 2: this is not JSON"),
        ('[{"a": 1}\n{"a": 2}]', "line 2: a comma is missing"),
        ('[{"a": 1}]\n[{"a": 2}]', "line 2: more follows"),
        ('[{"a": 1}, {"a": "b"}]', "record 1: 'a' is text here"),
        ('[{"a": 1}, 5]', "record 1: "),
        (b'[{"a": 1},\n{"a": "\xe9"}]', "line 2: the byte 0xe9 is not UTF-8"),
    ],
)
def test_a_bad_array_is_refused_with_its_place(cli, text, said):
    assert said in Converter(cli, "jsonl").refusal(text)


def test_json_is_detected_as_a_table_unless_it_is_one_document(cli):
    for text, count in ('[\n {"a": 1}, {"a": 2}\n]', 2), ('{"images": 1}\n{"images": 2}\n', 2):
        Path("a.json").write_text(text)
        assert cli("count", "a.json").out == f"{count}\n"
    Path("a.json").write_text('{"a": {"0": 1, "1": 2}}\n')
    assert "read as coco" in cli("count", "a.json", status=1).err


@pytest.mark.parametrize("format", ["jsonl", "parquet"])
def test_optional_keys_keep_their_lists_aligned(cli, format):
    calls = [{"function": {"name": "f"}}, {"function": {"name": "g"}}]
    first = [{"role": "user", "name": "Al", "p": 1}, {"role": "bot", "name": None, "weight": 2, "calls": calls}]
    (record, other), said = converted(cli, format, [{"m": first}, {"m": [{"role": "user", "p": 0.5}]}])
    assert record.pop("m/p") == pytest.approx([1, math.nan], nan_ok=True)
    assert record == {
        "m/role": [b"user", b"bot"],
        "m/name": [b"Al", b""],
        "m/weight": [0, 2],
        "m/calls/row_lengths_1": [0, 2],
        "m/calls/function/name": [b"f", b"g"],
    }
    assert "m/name" not in other and "no 'm/name', and got an empty string" in said and "'m/weight', and got 0" in said


def test_a_parquet_column_may_be_in_the_later_files_only(cli):
    pq.write_table(pa.table({"a": [1], "c": [1]}), "old"), pq.write_table(pa.table({"a": [2], "b": [3]}), "new")
    convert = Converter(cli, "parquet")
    assert convert(["old", "new"], "--features", "a,b", "--type", "b=text") == [{"a": [1]}, {"a": [2], "b": [b"3"]}]
    assert convert(["old", "new"], "--features", "b") == [{}, {"b": [3]}]
    assert "no such column" in convert.refusal(["old", "new"], "--features", "a,z", status=2)


@pytest.mark.parametrize("format", ["jsonl", "parquet"])
def test_a_key_is_found_in_any_case(cli, format):
    records, _ = converted(
        cli, format, [{"ID": 1, "Box": {"X": 2}, "c": 3}], "--features", "id,box", "--type", "box/x=text"
    )
    assert records == [{"ID": [1], "Box/X": [b"2"]}]


def test_a_column_is_found_in_any_case_unless_that_is_ambiguous(cli):
    convert = Converter(cli, "csv")
    flags = "--label", "colour", "--features", "id,n", "--type", "id=text", "--default", "n=5", "--require", "id"
    assert convert("ID,COLOUR,N,z\n1,red,,0\n", *flags) == [
        {"ID": [b"1"], "N": [5], "label": [0], "label_name": [b"red"]}
    ]
    with pytest.raises(UsageError, match="did you mean 'N'"):
        Dataset.from_csv("in.csv", {"n": Fixed("int64", default=0)})
    assert "no such column" in convert.refusal("Ab,aB\n1,2\n", "--label", "ab", status=2)
    np.savez("a.npz", X=[1], Y=[2], Z=[3])
    assert Converter(cli, "arrays")(["a.npz"], "--features", "x,y", "--rename", "y=w") == [{"X": [1], "w": [2]}]


@pytest.mark.parametrize("flags", [("--label", "kind"), ("--features", "kind"), ("--type", "kind=text")])
def test_a_column_below_a_title_says_how_many_rows_to_skip(cli, flags):
    convert, text = Converter(cli, "csv"), "Stock,,\n,,\nn,kind,size\n1,a,2\n"
    assert "--skip-rows 2" in convert.refusal(text, *flags, status=2)
    assert len(convert(text, *flags, "--skip-rows", 2)) == 1


def test_hives_delimiter_is_detected(cli):
    assert Converter(cli, "csv")("1\x01a\n2\x01b\n", "--names", "n,s") == [
        {"n": [1], "s": [b"a"]},
        {"n": [2], "s": [b"b"]},
    ]


def test_what_spark_does_to_csv_by_default_is_named(cli):
    convert = Converter(cli, "csv")
    assert "escape=" in convert.refusal('a,b\n1,"say \\"hi\\" now"\n')
    Path("part-00000-c000.csv").write_text("cat,dog\nfish,bird\n")
    assert len(convert(["part-00000-c000.csv"])) == 1
    assert "often write none" in convert.err
    assert len(convert(["part-00000-c000.csv"], "--header")) == 1 and "often" not in convert.err


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"max_errors": 3}, "needs on_error"),
        ({"no_quotes": "false"}, "True or False"),
        ({"names": {"p", "q"}}, "no order"),
        ({"names": [1, 2]}, "strings"),
        ({"na": {"a": "1"}}, "not the dict"),
        ({"delimiter": 1}, "can't be the delimiter"),
        ({"skip_rows": [1]}, "number of lines"),
        ({"features": ["a"], "require": ["b"]}, "'b', which is not read"),
    ],
)
def test_an_argument_that_would_be_ignored_or_misread_is_refused(options, said):
    Path("a.csv").write_text("a,b\n1,\n")
    with pytest.raises(UsageError, match=said):
        Dataset.from_csv("a.csv", **options)


def test_a_required_column_is_checked_though_a_command_shows_another(cli):
    Path("a.csv").write_text("a,b\n1,x\n2,\n")
    assert "line 3: 'b' is required" in cli("cat", "a.csv", "--features", "a", "--require", "b", status=1).err


def test_other_files_in_an_npz_are_counted(cli):
    np.savez("a.npz", x=[1])
    with zipfile.ZipFile("a.npz", "a") as archive:
        archive.writestr("classes.json", "[]")
    assert "1 file(s) in a.npz are not arrays" in cli("cat", "a.npz").err


@pytest.mark.parametrize("flags", [[], ["--type", "id=float64"]])
@pytest.mark.parametrize(("format", "line"), [("csv", "{}"), ("jsonl", '{{"id": {}}}')])
def test_whole_numbers_that_no_float_holds_are_reported(cli, format, line, flags):
    ids = 2**53 + 1, -1234567890123456789, 10**18, "1.23457E+18"
    text = "\n".join(["id"] * (format == "csv") + list(map(line.format, ids)))
    (convert := Converter(cli, format))(text, *flags)
    assert "2 whole number(s) of 'id' are too long for a float; --type id=text" in convert.err
    assert "lost precision" not in convert.err
    assert convert(text, "--type", "id=text")[0] == {"id": [b"9007199254740993"]}


@pytest.mark.parametrize("format", ["csv", "jsonl", "parquet"])
@pytest.mark.parametrize(
    ("last", "flags", "is_noted"), [(2.0, [], True), (2.5, [], False), (2.0, ["--type", "y=float32"], False)]
)
def test_class_ids_that_were_saved_as_floats_are_noted(cli, format, last, flags, is_noted):
    pq.write_table(pa.table({"y": [1.0, 0.0, last]}), "in.parquet")
    cli("export", "in.parquet", "-o", f"t.{format}")
    said = cli("convert", format, f"t.{format}", "-o", "out", "--label", "y", *flags).err
    assert ("for class ids, use --type y=int64" in said) == is_noted


def test_json_lines_are_not_taken_for_badly_quoted_csv(cli):
    assert "looks like JSON" in Converter(cli, "csv").refusal('{"a": "x", "b": "y"}\n')


def test_a_code_with_a_leading_zero_is_not_called_a_fault(cli):
    assert (convert := Converter(cli, "csv"))("zip\n01234\n12345\n") == [{"zip": [b"01234"]}, {"zip": [b"12345"]}]
    assert "look like an id or a code" in convert.err
