import re

import pytest
from rich.cells import cell_len

from recordio_cli.inspect_layout import render
from support import SAMPLES, base_file, corpus_records, write_examples


def test_the_report_off_a_terminal(cli):
    labels = [0, 1, 0, 0]
    write_examples("f", ({"label": label, "name": "é", "xy": [0.5, 2.0]} for label in labels), manifest=False)
    assert cli("inspect", "f").out.splitlines()[2:] == [
        "",
        "feature  type      present  size  values",
        "label    int64        100%   27%  █▃         0 to 1, 2 classes",
        'name     bytes        100%   27%  always "é"',
        "xy       float[2]     100%   45%  █        █ 0.5 to 2, mean 1.25",
        "",
        "label: 2 classes",
        "  0  3  75% ━━━━━━━━━━",
        "  1  1  25% ━━━╸",
        "",
        "Nothing looks wrong.",
    ]


def test_the_manifest_names_the_classes_and_the_shape(cli):
    cli("convert", "cifar", SAMPLES / "cifar-10-batches-bin", "-o", "f", "--no-sync")
    out = cli("inspect", "f").out
    assert "raw uint8 32×32×3" in out
    assert re.search(r"8 brown +10 +10%", out)


def test_a_sample_says_so(cli):
    assert "sampled: the first 2 Examples" in cli("inspect", base_file("f"), "--sample", 2).out


@pytest.mark.posix
def test_text_from_the_data_is_not_obeyed(cli):
    name = "label\x1b[2J[bold]\n"
    write_examples("f\x1b[31m", [{name: "a\u202e\nb", "x": None}, {name: "漢字" * 30}, {}])
    out = cli("inspect", "f\x1b[31m").out
    assert out.replace("\n", "").isprintable()
    assert r"label\x1b[2J[bold]\n" in out


def test_spec_and_json_exclude_each_other(cli):
    assert "--json" in cli("inspect", base_file("f"), "--spec", "recordio", "--json", status=2).err


@pytest.mark.parametrize("expected", corpus_records("example", "sequence_example", "other"))
def test_the_report_fits_80_columns_with_or_without_colour(expected, cli):
    document = cli("inspect", expected["path"], "--json").json
    plain, coloured = (list(render(document, 80, colour)) for colour in (False, True))
    # Paths and commands are left whole, so that they can be copied.
    assert max(cell_len(line) for line in plain[1:] if not line.startswith("  $ ")) <= 80
    assert coloured != plain == [re.sub("\x1b\\[[0-9;]*m", "", line).rstrip(" ") for line in coloured]


@pytest.mark.parametrize(
    ("values", "shown"),
    [
        ([51.5074, 51.5033, 51.5045], "51.5033 to 51.5074, mean 51.5051"),
        ([0.99999, 1.0], "0.99999 to 1, mean 0.999995"),
        ([2019, 2020], "2019 to 2020, mean 2019.5"),
        ([1.0, float("nan")], "1 apart from 1 NaN"),
    ],
)
def test_a_narrow_range_has_enough_digits(cli, values, shown):
    write_examples("f", [{"x": value} for value in values])
    assert shown in cli("inspect", "f").out


def test_a_common_finding_hides_no_other_in_a_wide_table(cli):
    wide = {f"c{number}": float("nan") for number in range(40)}
    write_examples("f", [wide | {"rare": 1}, *[wide] * 9])
    report = cli("inspect", "f").out
    assert re.findall(r"(?m)^c(\d+) ", report) == list(map(str, range(40)))
    assert "recordio cat f --skip 0 -n 1 --features=c0\n" in report
    assert "'rare'" in report and "21 more findings" in report
