import gzip
from pathlib import Path

import pytest

from recordio import Dataset


def convert(cli, kinds, output, *flags):
    Path(table := f"{kinds}.csv").write_text("kind\n" + "\n".join(kinds.split()) + "\n")
    return cli("convert", "csv", table, "--label", "kind", "-o", output, "--no-sync", *flags).err


@pytest.mark.parametrize("name", ["{}.tfrecords", "out/pets_{}.rec.gz", "{}/data.tfrecords"])
def test_splits_that_number_their_classes_differently_get_a_warning_whose_advice_works(cli, name):
    train, val = name.format("train"), name.format("val")
    convert(cli, "ant cat dog", train, "--shards", 2)
    said = convert(cli, "ant dog", val)
    assert f"1 is 'dog' in the first and 'cat' in the second; --like {train} makes them agree" in said
    assert "differently" not in convert(cli, "ant dog", val, "--like", train)
    assert [record["label"] for record in Dataset.open(val)] == [0, 2]


@pytest.mark.parametrize(
    ("kinds", "output"), [("ant cat", "val"), ("oak elm", "val"), ("cat dog", "interval"), ("cat dog", "train")]
)
def test_sets_that_agree_or_are_unrelated_get_none(cli, kinds, output):
    convert(cli, "ant cat dog", "train")
    assert "differently" not in convert(cli, kinds, output)


def test_splits_that_are_replaced_together_are_not_compared_with_the_old_ones(cli):
    for kinds in "ant cat dog", "cat dog":
        convert(cli, kinds, "all")
        assert "differently" not in cli("split", "all", "--ratio", "train=50,val=50", "-o", "{split}", "--no-sync").err


def test_another_splits_damaged_manifest_stops_nothing(cli):
    convert(cli, "ant cat", "train")
    Path("_meta/train.json").write_text("{")
    assert "wrote 1 record" in convert(cli, "cat", "val")


def test_forgetting_to_append_gets_a_warning(cli):
    assert "replaced whole" not in convert(cli, "ant", "set", "--append") + convert(cli, "cat", "set", "--append")
    assert "replaced whole" not in cli("rewrite", "set", "-o", "set", "--no-sync").err
    assert "set had been appended to, and was replaced whole; --append adds" in convert(cli, "dog", "set")
    assert "replaced whole" not in convert(cli, "dog", "set")


@pytest.mark.parametrize(("name", "content"), [("a.csv", b"x\n1\n"), ("a.jsonl.gz", gzip.compress(b'{"x": 1}\n'))])
def test_records_do_not_replace_a_file_of_another_format(cli, name, content):
    Path("b.csv").write_text("x\n2\n")
    Path(name).write_bytes(content)
    assert "would replace this" in cli("convert", "csv", "-o", name, "b.csv", status=2).err
    assert Path(name).read_bytes() == content
    Path(name).unlink()
    for _ in range(2):  # records under such a name may be written again
        cli("convert", "csv", "-o", name, "b.csv", "--no-sync")


def test_a_class_that_looks_like_a_missing_value_gets_a_note(cli):
    assert "'NA' is a class of 'kind'; if it means no label, use --na NA" in convert(cli, "cat NA", "out")
    assert "is a class" not in convert(cli, "cat NA", "out", "--na", "NA")
    assert Dataset.open("out").label_names == {"label": ["cat"]}
