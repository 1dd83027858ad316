import os
import shutil
import subprocess
import time
from pathlib import Path

import pytest

from support import COMMAND

SHELLS = {
    "bash": ("bash --norc --noprofile", 'eval "$(recordio completion bash)"'),
    "zsh": ("zsh -f", 'autoload -U compinit; compinit -u -D; eval "$(recordio completion zsh)"'),
    "fish": ("fish --no-config --private", "recordio completion fish | source"),
}


def test_an_unknown_shell_is_a_usage_error(cli):
    assert "'bash', 'zsh', 'fish'" in cli("completion", "csh", status=2).err


@pytest.mark.interop
@pytest.mark.parametrize("shell", SHELLS)
def test_tab_completes_commands_flags_choices_and_paths(shell, tmp_path):
    if not shutil.which(shell) or not shutil.which("tmux"):
        pytest.skip(f"{shell} or tmux is not installed")
    Path("train.tfrecords").touch()
    environment = os.environ | {"PATH": f"{Path(COMMAND).parent}:{os.environ['PATH']}", "HOME": str(tmp_path)}

    def tmux(*arguments):
        command = ["tmux", "-S", "socket", "-f", os.devnull, *arguments]
        return subprocess.run(command, env=environment, check=True, capture_output=True, text=True).stdout

    def wait_for(text):
        deadline = time.monotonic() + 60
        while text not in (screen := tmux("capture-pane", "-p")):
            assert time.monotonic() < deadline, screen
            time.sleep(0.1)

    start, setup = SHELLS[shell]
    tmux("new-session", "-d", "-x", "120", "-y", "20", "-c", str(tmp_path), *start.split())
    try:
        tmux("send-keys", f"{setup}; printf 'rea%s\\n' dy", "Enter")
        wait_for("ready")
        for typed, completed in [
            ("recordio verif", "recordio verify"),
            ("recordio convert cif", "recordio convert cifar"),
            ("recordio verify --de", "recordio verify --deep"),
            ("recordio convert cifar x --compression zl", "--compression zlib"),
            ("recordio count tra", "recordio count train.tfrecords"),
        ]:
            tmux("send-keys", "C-u", typed, "Tab")
            wait_for(completed)
    finally:
        tmux("kill-server")
