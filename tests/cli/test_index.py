import os
import subprocess
import sys
from pathlib import Path

import pytest

import recordio
from support import base_file, corpus_records, flip, spawn, write_payloads


def test_writes_offset_and_size_for_each_record(cli):
    write_payloads("a", [b"abc", b"", bytes(2_000_000), b"z"])
    write_payloads("empty", [])
    assert cli("index", "a", "empty", "--json").json["records"] == 4
    assert Path("_meta/a.idx").read_text() == "0 19\n19 16\n35 2000016\n2000051 17\n"
    assert Path("_meta/empty.idx").read_text() == ""
    assert spawn("index", "-", "-o", "-", input=Path("a").read_bytes()).stdout == Path("_meta/a.idx").read_bytes()


def test_agrees_with_the_index_flag(cli):
    cli("rewrite", base_file("a"), "-o", "set", "--shards", 2, "--index")
    assert cli("index", "set-00001-of-00002", "-o", "-").out == Path("_meta/set-00001-of-00002.idx").read_text()


@pytest.mark.parametrize(
    ("content", "what"),
    [
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:" + b"0" * 64 + b"\nsize 12345\n", "Git LFS pointer"),
        (b"<!DOCTYPE html><html><body>Not found</body></html>", "HTML page"),
        (b"PK\3\4" + bytes(range(100)), "zip archive"),
    ],
)
def test_says_what_an_impostor_is_and_writes_nothing(cli, content, what):
    Path("train.tfrecord").write_bytes(content)
    assert what in cli("index", "train.tfrecord", status=1).err
    assert os.listdir() == ["train.tfrecord"]


def test_a_damaged_file_gets_no_index(cli):
    Path("a").write_bytes(flip(base_file("a").read_bytes(), 500))
    assert "record 3" in cli("index", "a", status=1).err
    assert not list(Path().glob("_meta/*"))


def test_refuses_outputs_that_make_no_sense(cli):
    before = base_file("a").read_bytes()
    cli("index", "a", "-o", "./a", status=2)
    cli("index", "a", base_file("b"), "-o", "both.idx", status=2)
    cli("index", "-", status=2)
    assert Path("a").read_bytes() == before


@pytest.mark.parametrize("entry", corpus_records())
def test_corpus(cli, entry):
    if entry["compression"] != "none":
        assert "can't be indexed" in cli("index", entry["path"], "-o", "idx", status=1).err
        return
    cli("index", entry["path"], "-o", "idx", "--no-sync")
    data, lines = entry["path"].read_bytes(), (map(int, line.split()) for line in Path("idx").read_text().splitlines())
    assert [data[start + 12 : start + size - 4] for start, size in lines] == list(recordio.read_raw(entry["path"]))


@pytest.mark.interop
def test_the_tfrecord_package_writes_and_reads_the_same(cli):
    # In a process of its own, since the package can't be imported beside TensorFlow.
    script = """
from tfrecord.reader import tfrecord_iterator
from tfrecord.tools.tfrecord2idx import create_index
create_index("a", "theirs")
print(list(map(bytes, tfrecord_iterator("a", "_meta/a.idx", shard=(1, 2)))))
"""
    payloads = [bytes([number]) * number for number in range(10)]
    cli("index", write_payloads("a", payloads))
    read = subprocess.run([sys.executable, "-c", script], stdout=subprocess.PIPE, text=True, check=True).stdout
    assert Path("_meta/a.idx").read_bytes() == Path("theirs").read_bytes()
    assert read == f"{payloads[5:]}\n"
