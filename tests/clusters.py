"""A real SLURM from `slurm/sandbox`, and the sweeps that tests submit to it."""

import getpass
import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from commands import QUICK, statuses, steps_done, sweeper, wait_for

SLURM = Path(__file__).parents[1] / "slurm"
RUN = ["train.steps=12", "eval.every=6", "train.prompts=2", *QUICK]
SITE = """MaxArraySize=3
AccountingStorageEnforce=limits
PartitionName=graceful Nodes=ALL PriorityTier=1 GraceTime=12
PartitionName=short Nodes=ALL PriorityTier=1 MaxTime=5
"""
GATED = '''
import os
import time
from pathlib import Path

from sweeper.training.rewards.acoer import Acoer


class Gated(Acoer):
    """Slow from the third step on until a file appears, so that a test can act in mid-run."""

    gate: str

    def update(self, batch):
        if "SWEEPER_WORKER_LOG" not in os.environ:  # the planner's trial
            return
        for _ in range(100):
            if batch.step < 3 or Path(self.gate).exists():
                break
            time.sleep(0.05)
        if self.k == 13 and batch.step == 2:
            raise ValueError("unlucky")
        super().update(batch)
'''
needs_slurm = pytest.mark.skipif(
    not shutil.which("sbatch"), reason="SLURM is not installed; see slurm/sandbox"
)


def call(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


@contextmanager
def running_sandbox():
    # Not under pytest's folder: socket paths must be short, and munge wants open parents.
    folder = Path(tempfile.mkdtemp(prefix="slurm-"))
    folder.chmod(0o755)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = 17000 + probe.getsockname()[1] % 1000 * 8
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SLURM_SANDBOX_DIR", str(folder))
        patch.setenv("SLURM_SANDBOX_PORT", str(port))
        patch.setenv("SLURM_SANDBOX_CONF", SITE)
        patch.setenv("SLURM_CONF", str(folder / "slurm.conf"))
        patch.setenv("SWEEPER_SLURM_POLL_SECONDS", "1")
        try:
            call(SLURM / "sandbox", "up")
            if os.getuid():  # Only root may submit without an account.
                call("sacctmgr", "-i", "add", "user", getpass.getuser(), "account=root")
            yield folder
        finally:
            call(SLURM / "sandbox", "down")
            shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def submit_limit(jobs):
    def limit(value):
        call("sacctmgr", "-i", "modify", "qos", "normal", "set", f"MaxSubmitJobsPerUser={value}")

    limit(jobs)
    try:
        yield
    finally:
        limit(-1)


class Cluster:
    def __init__(self, folder, code, run=RUN):
        self.root, self.code, self.gate = folder / "runs", code, code / "open"
        self.gate.unlink(missing_ok=True)
        (code / "reward").mkdir(parents=True, exist_ok=True)
        self.write_reward()
        self.settings = ["-cd", code, "reward=gated", *run, f"root={self.root}"]

    def write_reward(self):
        (self.code / "gated.py").write_text(GATED)
        (self.code / "reward/gated.yaml").write_text(
            f"_target_: gated.Gated\ngate: {self.gate}\nk: 5\nwarmup: 2\nmin_budget: 8\n"
        )

    def spoil_reward(self):
        (self.code / "gated.py").write_text("raise SystemExit")
        (self.code / "reward/gated.yaml").write_text("k: 13")

    def submit(self, *settings, **expected):
        return sweeper("-m", *self.settings, "cluster=slurm", *settings, **expected)

    def in_mid_run(self, *settings, **expected):
        self.submit(*settings, **expected)
        call("scancel", *jobs_named("-report"))  # Other tests read it, and it takes seconds.
        wait_for(lambda: steps_done(self.root) >= 3)
        return statuses(self.root)[0]["job"]

    def drain(self):
        self.gate.touch()
        wait_for(lambda: not queue(), pause=0.5)


def queue():
    return call("squeue", "--noheader", "--array", "--format=%i %j %T").splitlines()


def jobs_named(role):
    return [line.split()[0] for line in queue() if line.split()[1].endswith(role)]


def empty_the_queue():
    if jobs := [line.split()[0] for line in queue()]:
        call("scancel", *jobs)
    wait_for(lambda: not queue(), pause=0.5)


def history(job):
    return call("sacct", "-nXD", "-j", job, "--format=State%20").replace(" by ", "_by_").split()


def warn(job):
    """Send the warning of the time limit, and wait until the job has gone back to the queue."""

    def restarts():
        return call("squeue", "--noheader", "-j", job, "--Format=RestartCnt").strip()

    before = restarts()
    call("scancel", "--signal=USR2", job)
    wait_for(lambda: restarts() != before, pause=0.2)


def wrap(folder, monkeypatch, command, script):
    """Put a shell script in front of a SLURM command, which it can call as $REAL."""
    folder.mkdir(exist_ok=True)
    (folder / command).write_text(f"#!/bin/bash\nREAL={shutil.which(command)}\n{script}\n")
    (folder / command).chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")
