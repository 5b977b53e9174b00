"""Running sweeper as users do, and reading what it leaves."""

import json
import os
import subprocess
import sys
import time

from safetensors.numpy import load_file

from sweeper.store.root import RunRoot
from sweeper.store.training_rows import surviving_rows

SWEEPER = [sys.executable, "-m", "sweeper"]
QUICK = [
    "benchmark=[chains]",
    "benchmark.chains.counts=[4,4,4,4,4]",
    "probe=null",
    "wandb.mode=disabled",
]


def sweeper(*arguments, status=0, env=None, cwd=None):
    command = [*SWEEPER, *map(str, arguments)]
    done = subprocess.run(
        command, capture_output=True, text=True, env=os.environ | (env or {}), cwd=cwd, timeout=900
    )
    assert done.returncode == status, done.stdout + done.stderr
    return done


def start(*arguments):
    return subprocess.Popen(
        [*SWEEPER, *map(str, arguments)],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def wait_for(condition, seconds=180, pause=0.05):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(pause)
    return value


def statuses(root):
    return json.loads(sweeper("status", root, "--json").stdout)["runs"]


def only_run(root):
    (folder,) = RunRoot(root).folders()
    return folder


def steps_done(root):
    """The last step that the slowest run's newest attempt has recorded."""

    def last(folder):
        newest = folder.latest_attempt()
        return max((row["step"] for row in folder.rows() if row["attempt"] == newest), default=0)

    return min(map(last, RunRoot(root).folders()), default=0)


def outcome(folder):
    """All that a run computed: weights, reward state, evaluations and training record."""
    final = folder.checkpoint(folder.spec.train.steps)
    (weights,) = map(load_file, final.glob("*.safetensors"))
    incidental = ("attempt", "train/seconds", "train/peak_gpu_gb")
    return {
        "weights": {name: weight.tobytes() for name, weight in weights.items()},
        "reward": json.loads((final / "reward_state.json").read_text()),
        "results": folder.results(),
        "rows": [
            {name: value for name, value in row.items() if name not in incidental}
            for row in surviving_rows(folder.rows())
        ],
    }
