import io
import json
import os
import re
import shutil
import subprocess
import time
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from recordio.commands.view.paint import PALETTE
from recordio.guess.annotations import LabelledBox
from support import COMMAND, SAMPLES, corpus_records, spawn, write_examples

RED, HOSTILE = (200, 0, 0), '</b><script>document.title="x"</script>"><img src=x>\x1b[2J[red]$title'


def png(pixels):
    file = io.BytesIO()
    Image.fromarray(np.asarray(pixels, np.uint8)).save(file, "png")
    return file.getvalue()


def numbered():
    records = ({"image": np.full((8, 8, 3), n * 20, np.uint8), "label": n % 3} for n in range(10))
    return write_examples("a.tfrecords", records)


def annotated(name="cat"):
    """A red image of 200 × 100. Its left fifth is class 2, and a box spans x 100 to 180 and y 50 to 90."""
    mask = np.zeros((100, 200))
    mask[:, :40] = 2
    box = {
        f"image/object/bbox/{key}": value for key, value in zip(LabelledBox._fields, (0.5, 0.5, 0.9, 0.9), strict=False)
    }
    images = {"image/encoded": png(np.full((100, 200, 3), RED)), "image/segmentation/class/encoded": png(mask)}
    record = images | box | {"image/object/class/text": name, "label_name": name, name: name}
    return write_examples("a.tfrecords", [record])


def span(is_hit):
    rows, columns = np.nonzero(is_hit)
    return np.array([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1])


def assert_layers_are_in_place(path):
    pixels = np.asarray(Image.open(path).convert("RGB")).astype(int)
    _, top, right, bottom = span((abs(pixels - RED) < 4).all(axis=2))
    height = bottom - top
    image = pixels[top:bottom, max(right - 2 * height, 0) : right]
    box = span((image == PALETTE[0]).all(axis=2)) / [2 * height, height, 2 * height, height]
    assert box[[0, 2, 3]] == pytest.approx([0.5, 0.9, 0.9], abs=0.02)
    assert 0.35 < box[1] < 0.5  # the name is above the box
    tint = np.array(RED) + (np.array(PALETTE[1]) - RED) * 105 / 255
    assert span((abs(image - tint) < 5).all(axis=2))[2] / (2 * height) == pytest.approx(0.2, abs=0.02)


def test_the_sheet_has_masks_and_boxes_in_their_place(cli):
    cli("view", annotated(), "-o", "out/sheet.png")
    assert_layers_are_in_place("out/sheet.png")


@pytest.mark.interop
def test_the_page_in_a_browser(cli):
    browser = shutil.which("chromium") or shutil.which("google-chrome") or pytest.skip("Chromium is not installed")
    quiet = "gpu", "quic", "background-networking", "component-update", "sync"
    flags = ["--headless", "--no-first-run", *(f"--disable-{each}" for each in quiet), "--window-size=600,500"]
    flags += [f"--user-data-dir={Path('profile').resolve()}", *(["--no-sandbox"] if os.getuid() == 0 else [])]

    def load(action):
        command = [browser, *flags, action, Path("page.html").resolve().as_uri()]
        return subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout

    cli("view", annotated(), "-o", "page.html")
    load("--screenshot=page.png")
    assert_layers_are_in_place("page.png")
    cli("view", annotated(HOSTILE), "-o", "page.html")
    document = load("--dump-dom")
    assert "<title>a.tfrecords</title>" in document and ">&lt;/b&gt;&lt;script&gt;document.title=" in document


def test_text_from_the_data_stays_text(cli):
    class Page(HTMLParser):
        tags, text = (), ""

        def handle_starttag(self, tag, attributes):
            self.tags += (tag,)
            assert dict(attributes).get("src", "data:").startswith("data:")

        def handle_data(self, data):
            self.text += data

    shown = HOSTILE.replace("\x1b", "\\x1b")
    cli("view", annotated(HOSTILE).rename("<script>"), "-o", "page.html")
    page = Page()
    page.feed(Path("page.html").read_text())
    assert "script" not in page.tags and page.tags.count("img") == 2 and page.text.count(shown) >= 4
    out = cli("view", annotated("\x1b[2J[red]猫")).out
    assert "#0 \\x1b[2J[red]猫" in out and "\x1b" not in out
    assert "only ASCII" in cli("view", "a.tfrecords", "-o", "sheet.png").err


@pytest.mark.parametrize("name", ["sheet.png", "page.html"])
def test_files_are_reproducible(cli, name):
    cli("view", annotated(), "-o", name)
    spawn("view", "a.tfrecords", "-o", f"again/{name}", env=os.environ | {"PYTHONHASHSEED": "1"})
    assert Path(name).read_bytes() == Path("again", name).read_bytes()


@pytest.mark.parametrize(
    ("flags", "records"),
    [
        ([], [0, 1, 2, 3]),
        (["-n", 2, "--skip", 7], [7, 8]),
        (["--where", "label == 1"], [1, 4, 7]),
        (["--where", "label == 1", "--skip", 2], [7]),
    ],
)
def test_records_are_chosen_and_numbered_across_shards(cli, flags, records):
    cli("rewrite", numbered(), "-o", "b.tfrecords", "--shards", 3)
    images = cli("view", "b.tfrecords@3", "--json", *flags).json["pictures"]
    assert [(each["record"], each["label"]) for each in images] == [(n, str(n % 3)) for n in records]


def test_named_features_show_every_image(cli):
    frame = png(np.zeros((8, 8)))
    write_examples("a.tfrecords", [{"left": [frame, frame], "right": frame, "mask": frame, "who": "me"}])
    result = cli("view", "a.tfrecords", "--json")
    assert len(result.json["pictures"]) == 1 and "--features left,right" in result.err
    images = cli("view", "a.tfrecords", "--features", "right,left,mask", "--label", "who", "--json").json["pictures"]
    assert [(each["feature"], each["index"], each["mask"], each["label"]) for each in images] == [
        ("right", None, False, "me"),
        ("left", 0, False, "me"),
        ("left", 1, False, "me"),
        ("mask", None, True, "me"),
    ]


@pytest.mark.parametrize(("converter", "source"), [("coco", "coco.json"), ("voc", "voc")])
def test_converted_boxes_are_those_of_the_annotations(cli, converter, source):
    cli("convert", converter, SAMPLES / source, "--images", SAMPLES / "images", "-o", "a.tfrecords")
    shown = cli("view", "a.tfrecords", "--json", "-n", 1).json["pictures"][0]
    coco = json.loads((SAMPLES / "coco.json").read_text())
    image = next(each for each in coco["images"] if Path(each["file_name"]).name == Path(shown["filename"]).name)
    names = {each["id"]: each["name"] for each in coco["categories"]}
    drawn = {box["name"]: [box[key] for key in LabelledBox._fields[:4]] for box in shown["boxes"]}
    for each in (each for each in coco["annotations"] if each["image_id"] == image["id"]):
        x, y, width, height = each["bbox"]
        corners = np.array(drawn.pop(names[each["category_id"]])) * ([image["width"], image["height"]] * 2)
        assert corners == pytest.approx([x, y, x + width, y + height], abs=1.01)
    assert shown["boxes"] and not drawn


def test_colour_planes_are_noticed(cli):
    planes = (SAMPLES / "cifar-10-batches-bin/test_batch.bin").read_bytes()[1:3073]
    write_examples("a.tfrecords", [{"image": planes, "height": 32, "width": 32, "depth": 3}])
    assert "try --shape 3x32x32" in cli("view", "a.tfrecords").err
    assert cli("view", "a.tfrecords", "--shape", "3x32x32").err == ""
    cli("convert", "cifar", SAMPLES / "cifar-10-batches-bin", "-o", "good.tfrecords")
    assert cli("view", "good.tfrecords", "-n", 40).err == ""


def test_a_damaged_image_fails_or_is_skipped(cli):
    whole = png(np.random.default_rng(0).integers(0, 256, (32, 32)))
    write_examples("a.tfrecords", [{"image": whole}, {"image": whole[:500]}, {"id": 1}, {"image": whole}])
    assert re.search("record 1.*'image'.*truncated", cli("view", "a.tfrecords", "-o", "sheet.png", status=1).err)
    assert not Path("sheet.png").exists()
    result = cli("view", "a.tfrecords", "--on-error", "skip", "--json")
    assert [each["record"] for each in result.json["pictures"]] == [0, 3]
    assert result.json["skipped"] == 1 and "no image: 1" in result.err


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        (["-o", "sheet.jpg"], 2, ".png or .html"),
        (["--shape", "big"], 2, "not the shape"),
        (["-n", 1001], 2, "1000"),
        (["--shape", "9x9x3"], 1, "192 bytes, but its shape 9x9x3 needs 243"),
        (["--features", "imgae"], 1, "no images in a feature 'imgae'"),
        (["--label", "lable"], 1, "no label in a feature 'lable'"),
        (["--skip", 10], 1, "no record is left after --skip"),
        (["--where", "label > 5"], 1, "no record is left after --where"),
    ],
)
def test_mistakes(cli, flags, status, message):
    assert message in cli("view", numbered(), *flags, status=status).err


@pytest.mark.parametrize("size", [(1, 1), (1, 900), (900, 1)])
def test_extreme_proportions(cli, size):
    write_examples(
        "a.tfrecords", [{"image": png(np.full(size, 255)), "xmin": 0, "xmax": 1, "ymin": 0, "ymax": 1, "label": "x"}]
    )
    for flags in ["-o", "a.png"], ["-o", "a.html"], []:
        assert cli("view", "a.tfrecords", "--json", *flags).json["pictures"][0]["shape"] == [*size, 1]
    assert "#0 x" in cli("view", "a.tfrecords").out


@pytest.mark.interop
def test_thumbnails_fit_a_terminal_of_80_columns(tmp_path_factory):
    program = shutil.which("tmux") or pytest.skip("tmux is not installed")
    tmux = [program, "-u", "-f", os.devnull, "-S", str(tmp_path_factory.mktemp("t") / "s")]
    write_examples("a.tfrecords", [{"image": np.full((64, 64, 3), RED, np.uint8), "label": "猫" * 40}] * 3)
    command = f"NO_COLOR= COLORTERM=truecolor {COMMAND} view -q a.tfrecords; echo exit $?; sleep 600"
    subprocess.run([*tmux, "new-session", "-d", "-x", "80", "-y", "60", command], check=True)
    try:
        screen, deadline = "", time.monotonic() + 300
        while not re.search(r"exit \d", screen) and time.monotonic() < deadline:
            time.sleep(0.2)
            screen = subprocess.check_output([*tmux, "capture-pane", "-p", "-e"], encoding="utf-8")
    finally:
        subprocess.run([*tmux, "kill-server"], check=True)
    assert "exit 0" in screen, screen
    lines = [line.rstrip() for line in re.sub("\x1b\\[[0-9;]*m", "", screen).splitlines()]
    assert lines[:19] == ["▀" * 38 + "  " + "▀" * 38] * 19 and lines[21:40] == ["▀" * 38] * 19
    assert re.fullmatch("#0 猫+ ?… +#1 猫+ ?…", lines[19]) and "38;2;200;0;0" in screen


_IMAGED = "cifar10_test", "tensorflow-recorder", "detection_api", "pose_env", "tfds/"


@pytest.mark.parametrize("entry", corpus_records())
def test_corpus(cli, entry):
    has_images = any(word in str(entry["path"]) for word in _IMAGED)
    result = cli("view", entry["path"], "-o", "sheet.png", "-n", 4, "--json", status=0 if has_images else 1)
    if has_images:
        assert len(result.json["pictures"]) == min(4, entry["records"]) and Image.open("sheet.png").width > 500
    else:
        assert re.search("hold no images|is not an Example", result.err) and not os.listdir()


def test_the_names_of_boxes_that_share_a_corner_are_stacked_on_the_page(cli):
    corners = {"xmin": [0.1, 0.12, 0.7], "ymin": [0.5, 0.5, 0.5], "xmax": [0.9] * 3, "ymax": [0.9] * 3}
    record = {f"image/object/bbox/{key}": values for key, values in corners.items()}
    record |= {"image/encoded": png(np.zeros((50, 50, 3))), "image/object/class/text": ["a", "b", "c"]}
    cli("view", write_examples("a.tfrecords", [record]), "-o", "page.html")
    assert re.findall(r"--row:(\d)[^>]*><span>(\w)", Path("page.html").read_text("utf-8")) == [("1", "b")]
