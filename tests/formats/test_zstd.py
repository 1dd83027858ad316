"""Text packed with Zstandard reads as the same text packed with gzip does."""

import json
import random
import struct
from pathlib import Path

import pyarrow as pa
import pytest

import recordio
from recordio.errors import StorageError
from recordio.records.zstd import open_zstd
from support import flip, spawn

TEXTS = {
    "csv": b"id,word\n0,a\n1,b\n",
    "tsv": b"id\tword\n0\ta\n1\tb\n",
    "jsonl": b'{"id": 0}\n{"id": 1}\n',
    "json": b'[{"id": 0}, {"id": 1}]',
    "txt": b"a\nb\n",
}
SKIPPABLE = struct.pack("<II", 0x184D2A50, 4) + b"size"  # as pzstd writes before each frame
# `printf 'id\n1\n2\n' | zstd`, which adds a checksum.
CHECKED = bytes.fromhex("28b52ffd045839000069640a310a320ae9cd5357")


def packed(data):
    return pa.compress(data, "zstd", asbytes=True)


def put(path, data):
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_bytes(data)


@pytest.mark.parametrize("ending", TEXTS)
def test_the_name_tells_the_format_of_a_file_or_folder(cli, ending):
    put(f"plain.{ending}", TEXTS[ending])
    expected = cli("cat", f"plain.{ending}").out
    assert len(expected.splitlines()) == 2
    for name in f"in/a.{ending}.zst", f"B.{ending.upper()}.ZST":
        put(name, packed(TEXTS[ending]))
        assert cli("cat", name).out == expected
    assert cli("cat", "in").out == expected
    assert cli("count", "in", "--json").json["files"][0]["compression"] == "zstd"


def test_the_content_tells_the_packing(cli):
    put("packed.csv", packed(TEXTS["csv"]))
    put("unpacked.csv.zst", TEXTS["csv"])
    assert [cli("count", name).out for name in ("packed.csv", "unpacked.csv.zst")] == ["2\n"] * 2


def test_every_frame_is_read_wherever_it_is_cut(cli):
    noise = random.Random(0)
    rows = [{"id": number, "text": noise.randbytes(40).hex()} for number in range(15_000)]
    text = "".join(json.dumps(row) + "\n" for row in rows).encode()
    frames = [text[:5], b"", text[5:1_200_000], text[1_200_000:]]
    put("a.json.zst", b"".join(SKIPPABLE + packed(frame) for frame in frames))
    assert [record["id"] for record in recordio.Dataset.open("a.json.zst", ["id"])] == list(range(15_000))


def test_shards_and_the_parts_of_a_table(cli):
    for number in range(2):
        put(f"set-0000{number}-of-00002.csv.zst", packed(TEXTS["csv"]))
        put(f"table/part-0000{number}.zst", packed(TEXTS["jsonl"]))
    for arguments in ["set@2.csv.zst"], ["set.csv.zst"], ["set*"], ["table", "--from", "jsonl"]:
        assert cli("count", *arguments).out == "4\n"
    Path("set-00001-of-00002.csv.zst").unlink()
    assert "set-00001-of-00002.csv.zst" in cli("count", "set@2.csv.zst", status=3).err


def test_a_cut_or_a_changed_byte_is_never_skipped_or_misread(cli):
    put("a.csv.zst", CHECKED)
    assert [record["id"] for record in recordio.Dataset.open("a.csv.zst")] == [1, 2]
    damaged = [CHECKED[:size] for size in range(4, len(CHECKED))] + [flip(CHECKED, 10), CHECKED + b"junk" * 3]
    for data in damaged:
        put("a.csv.zst", data)
        error = cli("convert", "csv", "a.csv.zst", "-o", "out", "--on-error", "skip", status=1).err
        assert f"a.csv.zst: the zstd stream is {'truncated' if len(data) < len(CHECKED) else 'damaged'}" in error
        assert not Path("out").exists()


def test_a_long_window_is_refused_with_a_way_out(cli):
    put("a.csv.zst", CHECKED[:5] + bytes([(31 - 10) << 3]) + CHECKED[6:])
    assert "zstd -dc --long=31" in cli("count", "a.csv.zst", status=1).err


def test_a_failed_read_is_not_taken_for_damage():
    def read(size):
        raise StorageError("the server hung up", "a.zst")

    with pytest.raises(StorageError, match="hung up"):
        open_zstd(read, "a.zst").read()


def test_fixed_length_records_and_plugins_go_by_the_name(cli, libsvm_plugin):
    put("a.dat.zst", packed(b"HEAD" + bytes(range(6))))
    assert cli("count", "a.dat.zst", "--field", "x:uint16", "--header-bytes", 4).out == "3\n"
    put("a.libsvm.zst", packed(b"1 1:0.5\n0 2:1\n"))
    assert cli("count", "a.libsvm.zst").out == "2\n"


def test_it_is_not_written(cli):
    put("a.csv", TEXTS["csv"])
    cli("export", "a.csv", "-o", "b.csv.zst", status=2)


def test_a_packed_tar_is_not_taken_for_cifar(cli):
    put("shard.tar.zst", packed(bytes(1024)))
    assert "not a tar archive: it seems to be zstd" in cli("count", "shard.tar.zst", status=1).err


@pytest.mark.interop
def test_a_pipe():
    result = spawn("count", "-", "--from", "csv", input=packed(TEXTS["csv"]))
    assert (result.returncode, result.stdout) == (0, b"2\n")


@pytest.mark.interop
@pytest.mark.parametrize("headers", [{}, {"Content-Encoding": "zstd"}])
def test_a_url(cli, site, headers):
    put("a.jsonl.zst", packed(TEXTS["jsonl"]))
    site.headers = headers
    assert cli("count", f"{site.url}/a.jsonl.zst?token=1").out == "2\n"
