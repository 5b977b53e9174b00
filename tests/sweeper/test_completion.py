"""Tab, pressed in real shells."""

import os
import shutil
import sys
from pathlib import Path

import pexpect
import pytest

from commands import sweeper

ODD = "my run $(touch made) *'s"
LONG = "model.prompt=" + "x" * 300
SHELLS = {"bash": ["--norc", "--noprofile"], "zsh": ["-f"]}


@pytest.fixture(scope="module", params=SHELLS)
def tab(request, tmp_path_factory):
    """Types a line and gives the words that the command then gets. Nothing may be written."""
    name, home = request.param, tmp_path_factory.mktemp("home")
    if not shutil.which(name):
        pytest.skip(f"{name} is not installed")
    own = "runs/acoer-s42-ab12", "runs/beta0-s42-cd34", f"runs/{ODD}"
    for run in (*own, "other/kimi-s1-ef56", "be/kimi-s2-ab78"):
        (home / run).mkdir(parents=True)
        (home / run / "run.json").touch()
    (home / "runs/sweeps/first").mkdir(parents=True)
    (home / "runs/sweeps/first/runs.json").touch()
    before = set(home.rglob("*"))
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    env = os.environ | {"PATH": path, "HOME": str(home), "TERM": "dumb", "HISTFILE": ""}
    shell = pexpect.spawn(name, SHELLS[name], cwd=home, env=env, encoding="utf-8", timeout=60)
    if name == "zsh":
        shell.sendline("autoload -U compinit; compinit -D -u; bindkey -e")
    shell.sendline(f'eval "$(sweeper completion {name})"; words_of() {{ printf "<%s>" "$@" end; }}')

    def press(line):
        shell.sendline(f"{line}\x01words_of ")  # Ctrl-A goes to the line's start.
        shell.expect("<sweeper><(.*)><end>")
        return shell.match[1].split("><")

    yield press
    shell.close(force=True)
    assert set(home.rglob("*")) == before


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("sweeper sta\t", ["status"]),
        ("sweeper se\t", ["se"]),  # search, or seed=
        ("sweeper report --aga\t", ["report", "--against"]),
        ("sweeper logs ac\t", ["logs", "acoer-s42-ab12"]),
        ("sweeper logs my\t", ["logs", ODD]),
        ("sweeper cancel other --run \t", ["cancel", "other", "--run", "kimi-s1-ef56"]),
        ("sweeper logs be\t", ["logs", "beta0-s42-cd34"]),  # `be` is a root, but is being typed.
        (f"sweeper {LONG} parent=be\t", [LONG, "parent=beta0-s42-cd34"]),
        ("sweeper status ot\t", ["status", "other/"]),
        ("sweeper watch --name \t", ["watch", "--name", "first"]),
        ("sweeper parent=be\t", ["parent=beta0-s42-cd34"]),
        (
            "sweeper -m reward=beta,ac\ttrain.lea\t1",
            ["-m", "reward=beta,acoer", "train.learning_rate=1"],
        ),
    ],
)
def test_tab_completes(tab, line, words):
    assert tab(line) == words


@pytest.mark.parametrize("tab", ["bash"], indirect=True)
def test_bash_finds_a_root_after_the_cursor(tab):
    back = "\x02" * len(" other")
    assert tab(f"sweeper logs  other{back}\t") == ["logs", "kimi-s1-ef56", "other"]


@pytest.mark.parametrize("text", ["root: [", "root: ${nowhere}", "root: 5"])
def test_a_broken_site_file_is_named_by_a_command_and_not_by_tab(tmp_path, text):
    (tmp_path / "site.yaml").write_text(text)
    site = {"SWEEPER_CONFIG_DIR": str(tmp_path)}
    assert "site.yaml. Correct it" in sweeper("status", status=2, env=site).stderr
    tab = {"_ARGCOMPLETE": "1", "COMP_LINE": "sweeper logs a", "COMP_POINT": "14"}
    assert sweeper(status=1, env=site | tab).stderr == ""
