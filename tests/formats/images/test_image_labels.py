"""Which images are taken, and the label that each gets."""

import json
import os
import pickle
from pathlib import Path

import pytest
from drawing import convert, flat, put, refusal, values

import recordio
from recordio.errors import UsageError
from recordio.formats.images.source import ImageSource
from recordio.run import Run
from support import SAMPLES


def labels(records):
    return dict(zip(values(records, "filename"), values(records, "label"), strict=True))


def test_class_folders(cli):
    put({"in/dog/a.jpg": None, "in/cat/deep/b.JPG": None, "in/cat/bare": None, "in/README.txt": "hello"})
    Path("in/cow").mkdir()
    records, said = convert(cli, "in")
    assert labels(records) == {"cat/bare": 0, "cat/deep/b.JPG": 0, "dog/a.jpg": 2}
    assert values(records, "label_name") == ["cat", "cat", "dog"]
    assert "a class with no images, which still takes an id: in/cow" in said and "not an image: in/README.txt" in said


def test_schema_count_and_pickling():
    source = ImageSource(SAMPLES / "images", Run(), masks=SAMPLES / "masks", resize=(6, 4), channels=3)
    source = pickle.loads(pickle.dumps(source))
    assert (source.schema["image"].encoding, source.schema["image"].shape) == ("image", (6, 4, 3))
    assert (source.schema["mask"].encoding, source.schema["mask"].shape) == ("mask", (6, 4, 1))
    assert source.schema["label"].label_names == ("blue", "green", "red")
    assert (source.known_count(source.parts, Run()), source.known_count(source.parts, Run("skip"))) == (24, None)
    with pytest.raises(UsageError, match="no option 'size'"):
        ImageSource(SAMPLES / "images", Run(), size=3)


def test_empty_folder_is_an_error(cli):
    Path("in").mkdir()
    assert "no records" in refusal(cli, "in")


def test_numeric_folders_are_their_own_labels(cli):
    put([f"in/{number}/a.jpg" for number in (0, 1, 2, 10)])
    records, said = convert(cli, "in")
    assert labels(records) == {"0/a.jpg": 0, "1/a.jpg": 1, "10/a.jpg": 10, "2/a.jpg": 2}
    assert "used as the labels" in said and ImageSource("in", Run()).schema["label"].label_names[10] == "10"
    saved = json.loads(Path("out/_meta/set.tfrecords.json").read_text())["features"]["label"]["label_names"]
    assert [saved[number] for number in (0, 1, 2, 10)] == ["0", "1", "2", "10"]


def test_a_class_absent_from_one_split_shifts_no_label(cli):
    put([f"in/{folder}/x.jpg" for folder in ("train/a", "train/b", "train/c", "test/a", "test/c")])
    put({"map.txt": "\ufeffa\r\nb\r\nc\r\n\r\n", "short.txt": "a\nb\n", "twice.txt": "a\nc\na\n"})
    assert values(convert(cli, "in/test", "--label-map", "map.txt")[0], "label") == [0, 2]
    cli("convert", "images", "in", "-o", "{split}.tfrecords", "--no-sync")
    assert values(recordio.read("test.tfrecords"), "label") == [0, 2]
    assert "in/test/c/x.jpg: the class 'c' is not in short.txt" in refusal(cli, "in/test", "--label-map", "short.txt")
    assert "twice.txt: line 3" in refusal(cli, "in/test", "--label-map", "twice.txt")
    assert "splits, not classes" in refusal(cli, "in", status=2)


def test_accents_match_however_they_are_spelt(cli):
    put({"in/cafe\u0301/a.jpg": None, "map.txt": "tea\ncaf\xe9\n"})
    assert values(convert(cli, "in", "--label-map", "map.txt")[0], "label") == [1]


def test_image_beside_class_folders_and_a_looping_link_are_errors(cli):
    put(["in/cat/a.jpg", "in/loose.jpg"])
    assert "in/loose.jpg: this image is beside the class folders" in refusal(cli, "in")
    os.symlink("..", "in/cat/up")
    assert "in/cat/up: this link leads back" in refusal(cli, "in")


def test_only_selects_stems_and_keeps_the_labels(cli):
    put({"only.txt": "red_1\r\n\r\ngreen/green_0.jpg\r\n", "wrong.txt": "red_1\nred_9\n"})
    records, _ = convert(cli, SAMPLES / "images", "--only", "only.txt")
    assert labels(records) == {"green/green_0.jpg": 1, "red/red_1.jpg": 2}
    assert "wrong.txt: line 2: no image is named 'red_9'" in refusal(cli, SAMPLES / "images", "--only", "wrong.txt")


def test_imagenet_keys_count_from_one(cli):
    record = convert(cli, SAMPLES / "images", "--keys", "imagenet")[0][0]
    assert record.pop("image/encoded") == [(SAMPLES / "images/blue/blue_0.jpg").read_bytes()]
    assert {name.removeprefix("image/"): value for name, (value,) in record.items()} == {
        "class/label": 1,
        "class/text": b"blue",
        "class/synset": b"blue",
        "format": b"JPEG",
        "colorspace": b"RGB",
        "filename": b"blue/blue_0.jpg",
        "height": 96,
        "width": 128,
        "channels": 3,
    }


def test_same_bytes_at_any_thread_count_and_a_full_depfile(cli):
    for threads in 1, 3:
        flags = "--masks", SAMPLES / "masks", "--resize", "9x9", "--depfile", "d", "--no-sync"
        cli("convert", "images", SAMPLES / "images", *flags, "-j", threads, "-o", f"{threads}.tfrecords")
    assert Path("1.tfrecords").read_bytes() == Path("3.tfrecords").read_bytes()
    for name in "images", "images/red", "images/red/red_0.jpg", "masks", "masks/red_0.png":
        assert f"sample_data/{name}:\n" in Path("d").read_text()


@pytest.mark.parametrize(
    "text",
    [
        "my dir/cat 1.jpg 3\na.jpg 9",
        "my dir/cat 1.jpg   3 \na.jpg 9 \n\n",
        "\ufeffmy dir/cat 1.jpg\t3\r\na.jpg\t9\r\n\r\n",
        "my dir\\cat 1.jpg 3\ra.jpg 9.0\r",
        '# a comment\nfile_name,label\n"my dir/cat 1.jpg",3\n/a.jpg;9\n',
    ],
)
def test_list_as_people_save_it(cli, text):
    put({"in/my dir/cat 1.jpg": None, "in/a.jpg": None, "in/list.txt": text, "far.txt": text})
    for arguments in ["in/list.txt"], ["far.txt", "--root", "in"]:
        assert labels(convert(cli, *arguments)[0]) == {"my dir/cat 1.jpg": 3, "a.jpg": 9}


def test_list_of_names_of_numbers_with_a_map_or_of_paths_alone(cli):
    put({"a.jpg": None, "b 2.jpg": None, "map.txt": "cat\ngolden retriever\n", "paths.txt": "b 2.jpg\na.jpg\n"})
    put({"names.txt": "a.jpg golden retriever\nb 2.jpg cat\n", "numbers.txt": "a.jpg 1\nb 2.jpg 0\n"})
    assert convert(cli, "names.txt")[0] == convert(cli, "numbers.txt", "--label-map", "map.txt")[0]
    records, _ = convert(cli, "paths.txt")
    assert values(records, "filename") == ["b 2.jpg", "a.jpg"] and "label" not in records[0]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a.jpg 1\n\nb.jpg 2\n", "line 3: there is no file b.jpg\n"),
        ("a.jpg 1\na.jpg\n", "line 2: this line has a path alone, but the first has a label"),
        ("a.jpg 1 0 1\n", "line 1: '1 0 1' is more than one label"),
        ("a.jpg,cat,3\n", "line 1: 'cat,3' is more than one label"),
        ("a.jpg m.png\n", "line 1: there is no file m.png, the mask of a.jpg"),
        ("a.jpg 0.5\n", "the label 0.5 is not a whole number"),
        (b"a.jpg 1\na.jpg caf\xe9\n", "line 2: this is not UTF-8"),
    ],
)
def test_bad_list(cli, content, message):
    put({"a.jpg": None, "list.txt": content})
    assert f"list.txt: {message}" in refusal(cli, "list.txt")


def test_one_image_is_not_read_as_a_list(cli):
    put({"a.jpg": flat()})
    assert "this is one image" in refusal(cli, "a.jpg", status=2)


@pytest.mark.parametrize(
    "text",
    [
        "file,label\n1.jpg,dog\n2.jpg,cat\n",
        "id,breed\n2,cat\n1,dog\n1,dog\n",
        "1.jpg,dog\n2.jpg,cat",
        "\ufeffMy pets;\r\n\r\nClass;Image\r\n dog ;photos\\1.jpg\r\n;\r\ncat;2.jpg\r\n",
        'sep=\t\n"id"\t"weight"\t"LABEL"\n1\t3,5\tdog\n2\t1\tcat\n',
        ",id,kind\n1,2,cat\n2,1,dog\n",
        "1.jpg dog\n2.jpg cat\n",
    ],
)
def test_label_table_as_people_save_it(cli, text):
    put({"in/1.jpg": None, "in/2.jpg": None, "in/3.jpg": None, "labels.csv": text})
    records, said = convert(cli, "in", "--labels-csv", "labels.csv")
    assert labels(records) == {"1.jpg": 1, "2.jpg": 0} and values(records, "label_name") == ["dog", "cat"]
    assert "left out 1 image(s) that have no label" in said


def test_numeric_stems_and_labels_are_not_confused(cli):
    put({"in/0.jpg": None, "in/1.jpg": None, "in/2.jpg": None})
    put({"named.csv": "label,id\n1,0\n2,1\n0,2\n", "bare.csv": "1,0\n2,1\n0,2\n"})
    expected = {"0.jpg": 1, "1.jpg": 2, "2.jpg": 0}
    assert labels(convert(cli, "in", "--labels-csv", "named.csv")[0]) == expected
    assert "can't tell which column" in refusal(cli, "in", "--labels-csv", "bare.csv", status=2)
    assert labels(convert(cli, "in", "--labels-csv", "bare.csv", "--label-column", 1)[0]) == expected


@pytest.mark.parametrize(
    ("text", "status", "message"),
    [
        ("id,label\nz,cat\na,cat\n", 1, "line 2: no image is named 'z'"),
        ("id,label\na,\nb,cat\n", 1, "line 2: 'a' has no label"),
        ("id,label\na,cat\na,dog\n", 1, "line 3: 'a' is labelled 'dog' here, and 'cat' above"),
        ('id,label\na,"cat\nb,dog\n', 1, "line 2: the row runs past its last column, or a quote is left open"),
        ("id,label\na,cat\nb,big,dog\n", 1, "line 3: the row runs past"),
        ("id,label\nc,cat\n", 1, "line 2: 'c' could be in/x/c.jpg or in/y/c.jpg"),
        ("id,label\n", 1, "no row names one of the images"),
        ("id,age,breed\na,3,pug\n", 2, "any of these columns may hold the labels: 'age', 'breed'"),
    ],
)
def test_bad_label_table(cli, text, status, message):
    put({"in/a.jpg": None, "in/b.jpg": None, "in/x/c.jpg": None, "in/y/c.jpg": None, "labels.csv": text})
    assert f"labels.csv: {message}" in refusal(cli, "in", "--labels-csv", "labels.csv", status=status)


def test_classes_that_look_alike_are_named(cli):
    put({"in/a.jpg": None, "in/b.jpg": None, "labels.csv": "id,label\na,cat\nb,Cat.\n"})
    assert "only in case or punctuation: Cat., cat" in convert(cli, "in", "--labels-csv", "labels.csv")[1]


@pytest.mark.parametrize(
    ("folder", "output"), [("in", "in/b/set"), ("in", "in/b/v1/set"), ("in/train", "in/b/{split}")]
)
def test_the_output_folder_is_neither_a_class_nor_a_split(cli, folder, output):
    put([f"{folder}/a/1.jpg", f"{folder}/c/2.jpg"])
    os.mkdir("in/b")
    for written in output, output, output.replace("in/b", "elsewhere"):
        cli("convert", "images", "in", "-o", written, "--no-manifest")
        assert labels(list(recordio.read(os.path.dirname(written)))) == {"a/1.jpg": 0, "c/2.jpg": 1}


def test_a_class_folder_may_hold_the_output(cli):
    put(["in/a/1.jpg", "in/b/2.jpg"])
    for _ in range(2):
        cli("convert", "images", "in", "-o", "in/a/set")
        assert labels(list(recordio.read("in/a/set"))) == {"a/1.jpg": 0, "b/2.jpg": 1}


@pytest.mark.parametrize("folders", [("train", "val", "extra"), ("seg_train", "seg_test", "seg_pred")])
def test_splits_under_other_names_are_not_taken_for_classes(cli, folders):
    put([f"in/{folder}/cat/1.jpg" for folder in folders])
    assert "splits, not classes" in refusal(cli, "in", status=2)


def test_a_folder_around_the_class_folders_is_noted(cli):
    put(["in/Pets/cat/1.jpg", "in/Pets/dog/2.jpg"])
    assert "not those inside them, such as cat" in convert(cli, "in")[1]
    put(["vehicles/train/1.jpg", "vehicles/bullet_train/2.jpg", "vehicles/test_tube/3.jpg"])
    assert "folders" not in convert(cli, "vehicles")[1]
