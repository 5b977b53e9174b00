"""Runs that are interrupted on the real SLURM of `slurm/sandbox`."""

import json
import os
import re
import signal
import sys

import psutil
import pytest

from clusters import (
    SLURM,
    Cluster,
    call,
    empty_the_queue,
    history,
    needs_slurm,
    queue,
    warn,
    wrap,
)
from commands import only_run, outcome, statuses, steps_done, sweeper, wait_for
from sweeper.store.root import RunRoot

pytestmark = needs_slurm


@pytest.fixture(scope="module")
def code(tmp_path_factory):
    return tmp_path_factory.mktemp("code")


@pytest.fixture(scope="module")
def undisturbed(code, tmp_path_factory):
    local = Cluster(tmp_path_factory.mktemp("local"), code)
    local.gate.touch()
    sweeper(*local.settings)
    return outcome(only_run(local.root))


@pytest.fixture
def cluster(sandbox, undisturbed, code, tmp_path):
    yield Cluster(tmp_path, code)
    empty_the_queue()


def first_step_of_last_attempt(folder):
    return min(row["step"] for row in folder.rows() if row["attempt"] == folder.latest_attempt())


def test_a_double_submission_queues_nothing_twice_and_edits_change_nothing(cluster, undisturbed):
    held = ["seed=42,43,44,45", "+slurm.options.hold=true", "slurm.gpus=1"]
    first = cluster.submit(*held).stdout
    arrays = re.search(r"as SLURM job (\d+), (\d+)\.", first).groups()  # over MaxArraySize
    queued = queue()
    assert sorted(line.split()[1].rpartition("-")[2] for line in queued) == ["report"] + ["run"] * 4
    assert "4 already queued" in cluster.submit(*held).stdout
    assert queue() == queued
    assert {run["state"] for run in statuses(cluster.root)} == {"queued"}

    cancelled = [run["id"] for run in statuses(cluster.root) if "s42" not in run["id"]]
    sweeper("cancel", cluster.root, *(f"--run={run}" for run in cancelled))
    cluster.spoil_reward()
    call("scontrol", "release", arrays[0])
    cluster.drain()
    root = RunRoot(cluster.root)
    assert outcome(root.find("s42")) == undisturbed
    (report,) = cluster.root.glob("sweeps/*/report/report.json")
    states = sorted(run["state"] for run in json.loads(report.read_text())["runs"])
    assert states == ["cancelled"] * 3 + ["finished"]


def test_at_the_time_limit_a_run_saves_requeues_and_finishes_both_its_views(
    cluster, undisturbed, tmp_path, monkeypatch
):
    fails_once = f'[[ $1 == requeue ]] && mkdir {tmp_path}/failed && exit 1\nexec $REAL "$@"'
    wrap(tmp_path / "bin", monkeypatch, "scontrol", fails_once)
    job = cluster.in_mid_run("eval.max_tokens=256,60")
    warn(job)
    assert {run["state"] for run in statuses(cluster.root)} == {"queued"}
    cluster.drain()
    first, second = RunRoot(cluster.root).folders()
    assert outcome(first) == undisturbed
    assert min(row["step"] for row in first.rows() if row["attempt"] == 3) > 3
    assert [run["state"] for run in statuses(cluster.root)] == ["finished"] * 2
    assert max(row["tokens"] for row in second.completions("chains", 12)) == 60
    assert history(job) == ["REQUEUED", "COMPLETED"]
    assert (tmp_path / "failed").exists()


@pytest.mark.parametrize("partition", ["gpu", "graceful"])
def test_a_preempted_job_saves_and_resumes_with_or_without_a_grace_time(
    cluster, undisturbed, partition
):
    job = cluster.in_mid_run(f"slurm.partition={partition}")
    call("sbatch", "-p", "urgent", "-N2", "--exclusive", "-o", "/dev/null", "--wrap", "sleep 1")
    wait_for(lambda: "or preempted" in only_run(cluster.root).log.read_text())
    assert statuses(cluster.root)[0]["state"] == "queued"
    cluster.drain()
    folder = only_run(cluster.root)
    assert outcome(folder) == undisturbed
    assert first_step_of_last_attempt(folder) > 3
    assert history(job) == ["PREEMPTED", "COMPLETED"]


def test_a_step_longer_than_the_time_limit_fails_after_two_idle_attempts(cluster):
    stuck = "batch.step < 3 or Path(self.gate).exists()"
    source = cluster.code / "gated.py"
    source.write_text(
        "import os"
        + source.read_text()
        .replace(stuck, '"SLURM_JOB_ID" not in os.environ')
        .replace("(100)", "(10_000)")
    )
    cluster.submit("slurm.warning_seconds=1", "run.checkpoint_minutes=0")
    folder, job = only_run(cluster.root), statuses(cluster.root)[0]["job"]
    # The first attempt gets no step done either, but it evaluates the base model.
    wait_for(lambda: list(cluster.root.glob("shared/base/*/result.json")))
    warn(job)
    wait_for(lambda: folder.recorded_status(3).state == "running")
    warn(job)
    wait_for(lambda: folder.recorded_status(4).state == "running")
    call("scancel", "--signal=USR2", job)
    cluster.drain()
    (run,) = statuses(cluster.root)
    assert (run["state"], "Raise slurm.minutes" in run["cause"]) == ("failed", True)
    assert history(job) == ["REQUEUED", "REQUEUED", "FAILED"]


def test_after_a_node_failure_the_old_process_is_fenced_out(cluster, undisturbed, sandbox):
    job = cluster.in_mid_run("run.checkpoint_minutes=0")
    folder = only_run(cluster.root)
    old = psutil.Process(int((folder.attempt(2) / "staging/worker").read_text()))
    node = call("squeue", "-h", "-j", job, "-o", "%N").strip()
    old.suspend()
    os.kill(int((sandbox / f"run/{node}.pid").read_text()), signal.SIGKILL)
    try:
        wait_for(lambda: folder.latest_attempt() == 3, pause=0.5)
    finally:
        old.resume()
    written = len(folder.rows())
    cluster.gate.touch()
    wait_for(lambda: not old.is_running() or old.status() == psutil.STATUS_ZOMBIE)
    call(SLURM / "sandbox", "up")
    cluster.drain()
    assert sum(row["attempt"] == 2 for row in folder.rows()) <= written + 1
    assert outcome(folder) == undisturbed
    assert history(job) == ["NODE_FAIL", "COMPLETED"]


def test_scancel_saves_and_stays_cancelled(cluster):
    job = cluster.in_mid_run()
    call("scancel", job)
    wait_for(lambda: not queue(), pause=0.5)
    (run,) = statuses(cluster.root)
    assert (run["state"], "cancelled" in run["cause"]) == ("interrupted", True)
    assert only_run(cluster.root).checkpoints()[-1] >= 3
    assert [state.partition("_")[0] for state in history(job)] == ["CANCELLED"]


def test_a_raising_run_is_failed_everywhere_and_spares_its_pack(cluster, undisturbed):
    cluster.gate.touch()
    done = cluster.submit("reward.k=5,13", "run.pack=2", "slurm.wait=true", status=1)
    assert "ValueError: unlucky" in done.stderr
    assert "Means ± SD over seeds" in done.stdout
    runs = {run["state"]: run for run in statuses(cluster.root)}
    assert runs["failed"]["job"] == runs["finished"]["job"]
    assert outcome(RunRoot(cluster.root).folder(runs["finished"]["id"])) == undisturbed
    cluster.drain()
    assert history(runs["failed"]["job"]) == ["FAILED"]
    assert "Traceback" in sweeper("logs", runs["failed"]["id"], cluster.root).stdout


def test_the_sbatch_wrapper_requeues_and_resumes(cluster, undisturbed, monkeypatch):
    monkeypatch.setenv("PYTHON", sys.executable)
    options = ["--parsable", "-o", cluster.root.parent / "out.txt", SLURM / "sweep.sbatch"]
    job = call("sbatch", *options, *cluster.settings).strip()
    wait_for(lambda: steps_done(cluster.root) >= 3)
    call("scancel", "--batch", "--signal=USR2", job)
    wait_for(lambda: "time limit" in only_run(cluster.root).log.read_text())
    cluster.drain()
    assert outcome(only_run(cluster.root)) == undisturbed
