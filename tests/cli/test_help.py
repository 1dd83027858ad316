import re
import shlex
from pathlib import Path

import click
import pytest

from recordio_cli.main import COMMANDS, recordio
from support import base_file

CONVERT = recordio.get_command(None, "convert")
LEAVES = {name: recordio.get_command(None, name) for name in COMMANDS if name != "convert"}
LEAVES |= {f"convert {name}": CONVERT.get_command(None, name) for name in CONVERT.list_commands(None)}


def examples(text):
    return [shlex.split(line) for line in text.replace("\\\n", "").splitlines() if re.match(" +recordio .* ", line)]


@pytest.mark.parametrize("name", LEAVES)
def test_help_fits_80_columns_and_explains_every_flag(cli, monkeypatch, name):
    monkeypatch.setenv("COLUMNS", "80")
    shown, command = cli(*name.split(), "--help").out, LEAVES[name]
    assert max(map(len, shown.splitlines())) <= 80 and not re.search(r"x[<>]=", shown)
    description, _, flags = shown.partition("ptions:\n")
    assert examples(description) == examples(command.help)
    for option in (each for each in command.params if isinstance(each, click.Option) and not each.hidden):
        assert option.help.partition("[default")[0].strip(), option.opts
        assert len(re.findall(rf"^  (-\w, )?{option.opts[-1]}(?![\w-])", flags, re.MULTILINE)) == 1, option.opts


def test_a_commands_own_flags_come_before_the_shared_ones(cli):
    own, _, shared = cli("convert", "images", "--help").out.partition("\nOutput options:\n")
    assert "\nOptions:\n  -o, --output" in own and "\n  --resize" in own and "\n  --shuffle" in shared
    assert "Output options" not in cli("view", "--help").out  # its --shuffle is its own


def test_convert_without_a_format_names_the_one_to_use(cli):
    Path("my table.csv").write_text("x\n1\n")
    assert "recordio convert csv 'my table.csv'" in cli("convert", "my table.csv", "-o", "out", status=2).err
    assert "`recordio export`" in cli("convert", base_file("a"), "-o", "out.csv", status=2).err


def test_another_tools_name_for_a_command_leads_to_ours(cli):
    assert "Did you mean 'rewrite'?" in cli("merge", "a", "b", status=2).err


def test_surplus_arguments_are_counted_and_not_listed(cli):
    said = cli("convert", "images", *(f"{n}.jpg" for n in range(2000)), "-o", "out", status=2).err
    assert "'1.jpg' and 1,998 more; the command takes one SRC." in said and len(said) < 200
