"""Limits, odd defaults and a failing controller, on the real SLURM of `slurm/sandbox`.

Also the commands that run as one job: evaluate, doctor and search.
"""

import json
import re
import signal
from pathlib import Path

import pytest

from clusters import (
    Cluster,
    call,
    empty_the_queue,
    history,
    jobs_named,
    needs_slurm,
    queue,
    submit_limit,
    warn,
    wrap,
)
from commands import QUICK, start, statuses, sweeper, wait_for
from sweeper.store.progress import look
from sweeper.store.root import RunRoot
from sweeper.store.search_result import read_search_result

pytestmark = needs_slurm
HELD = "+slurm.options.hold=true"
SHORT = ["train.steps=6", "eval.every=6", "train.prompts=1", *QUICK]


@pytest.fixture
def cluster(sandbox, tmp_path):
    cluster = Cluster(tmp_path, tmp_path / "code", SHORT)
    cluster.gate.touch()
    yield cluster
    empty_the_queue()


def test_a_throttle_holds_across_submissions(cluster):
    held = ["slurm.throttle=1", "+slurm.options.hold=true"]
    first, second = (
        re.search(r"as SLURM job (\d+)", cluster.submit(seeds, *held).stdout)[1]
        for seeds in ("seed=1,2", "seed=1,2,3")
    )
    assert f"afterany:{first}" in call("squeue", "--noheader", "--format=%E", "-j", second)


def test_a_refusal_is_shown_and_nothing_looks_queued(cluster):
    refused = cluster.submit("slurm.partition=nowhere", status=2)
    assert "nvalid partition" in refused.stderr
    assert "Traceback" not in refused.stderr
    assert ([run["state"] for run in statuses(cluster.root)], queue()) == (["failed"], [])


def test_more_runs_than_may_be_submitted_all_get_done_and_reported(cluster):
    with submit_limit(2):
        first = cluster.submit(HELD, "seed=1,2,3,4").stdout
        assert "2 jobs will work through 4 runs" in first
        # The limit is reached, so this run joins a job that is queued already.
        assert "1 job will work through 1 run" in cluster.submit(HELD, "seed=5").stdout
        sweeper("cancel", cluster.root, "--run=-s3-", "--run=-s4-")
        states = ["queued", "queued", "cancelled", "cancelled", "queued"]
        assert [run["state"] for run in statuses(cluster.root)] == states
        assert len(queue()) == 2
        other = cluster.submit("seed=6", "name=other", status=2)
        assert "Your other jobs fill" in other.stderr
        call("scontrol", "release", ",".join(jobs_named("-run")))
        cluster.drain()
    (report,) = cluster.root.glob("sweeps/*/report/report.json")
    states = sorted(run["state"] for run in json.loads(report.read_text())["runs"])
    assert states == ["cancelled"] * 2 + ["finished"] * 3


def test_a_job_that_cannot_start_says_why_and_new_resources_replace_it(cluster):
    short = ["slurm.partition=short", "seed=1,2"]
    cluster.submit(*short)
    root = RunRoot(cluster.root)

    def causes():
        return [run.status.cause for run in look(root.folders())]

    wait_for(lambda: all("cannot start (PartitionTimeLimit)" in cause for cause in causes()))
    assert "PartitionTimeLimit" in cluster.submit(*short).stdout
    before = queue()
    again = cluster.submit(*short, "slurm.minutes=4", HELD, "run.ranks=2").stdout
    assert "replace those of 2 pending runs" in again
    assert not set(before) & set(queue())
    asked = call("squeue", "--noheader", "--array", "--format=%C %m %l").splitlines()
    assert sorted(asked) == ["1 4G 4:00", "2 8G 4:00", "2 8G 4:00"]  # One rank has 1 CPU and 4G.
    wait_for(lambda: all("scontrol release" in cause for cause in causes()))


@pytest.mark.parametrize("failure", ["sleep 5", "echo Socket timed out >&2; exit 1"])
def test_a_job_that_sbatch_accepted_without_saying_so_is_found(
    cluster, tmp_path, monkeypatch, failure
):
    wrap(tmp_path / "bin", monkeypatch, "sbatch", f'$REAL "$@" >/dev/null\n{failure}')
    cluster.submit("seed=1,2", HELD, env={"SWEEPER_SLURM_TIMEOUT_SECONDS": "2"})
    assert [run["job"] for run in statuses(cluster.root)] == jobs_named("-run")
    assert len(queue()) == 3


def test_a_job_is_found_later_if_the_controller_fell_silent_as_it_was_submitted(
    cluster, tmp_path, monkeypatch
):
    with monkeypatch.context() as down:
        wrap(tmp_path / "bin", down, "sbatch", '$REAL "$@" >/dev/null; echo timed out >&2; exit 1')
        wrap(tmp_path / "bin", down, "squeue", "echo Unable to contact >&2; exit 1")
        quick = {"SWEEPER_SLURM_TIMEOUT_SECONDS": "2"}
        assert "once SLURM answers" in cluster.submit("seed=1,2", HELD, status=2, env=quick).stderr
    assert "2 already queued" in cluster.submit("seed=1,2", HELD).stdout
    assert len(jobs_named("-run")) == 2
    sweeper("cancel", cluster.root)
    assert not jobs_named("-run")


def test_a_whole_node_runs_one_task_with_what_setup_exports_whatever_the_sites_defaults(
    cluster, tmp_path
):
    (tmp_path / "prolog").write_text(f'#!/bin/sh\necho "$FROM_SETUP" >> {tmp_path}/tasks\n')
    (tmp_path / "prolog").chmod(0o755)
    setup = f"slurm.setup=['export FROM_SETUP=kept SLURM_TASK_PROLOG={tmp_path}/prolog']"
    site = {"SBATCH_EXPORT": "NONE", "SBATCH_JOB_NAME": "x", "SBATCH_TIMELIMIT": "1"}
    whole_node = ["+slurm.options.exclusive=true", "slurm.cpus=4"]
    cluster.submit(*whole_node, setup, env=site)
    assert call("squeue", "-h", "-j", *jobs_named("-run"), "-o", "%l") == "30:00\n"
    call("scancel", *jobs_named("-report"))
    cluster.drain()
    assert (tmp_path / "tasks").read_text() == "kept\n"
    assert [run["state"] for run in statuses(cluster.root)] == ["finished"]


def test_an_evaluation_job_is_found_again_passes_a_time_limit_and_equals_a_local_one(
    cluster, tmp_path
):
    many = [word for word in QUICK if "counts" not in word] + ["eval.batch_size=2"]
    command = ["evaluate", "tiny", "--json", *many, "benchmark.chains.counts=[8,8,8,8,8]"]
    on_slurm = [*command, "cluster=slurm", HELD, "run.checkpoint_minutes=0", f"root={cluster.root}"]
    first = start(*on_slurm)
    (job,) = wait_for(lambda: jobs_named("evaluate"), pause=0.5)
    assert "is held" in next(line for line in first.stdout if line.startswith("Job"))
    first.send_signal(signal.SIGINT)
    first.communicate()
    second = start(*on_slurm)
    assert f"SLURM job {job}." in second.stdout.readline()
    call("scontrol", "release", job)
    wait_for(lambda: list(cluster.root.glob("shared/evaluated/*/*/parts/[!.]*")), pause=0.01)
    warn(job)
    printed, _ = second.communicate()
    assert second.returncode == 0, printed
    wait_for(lambda: history(job) == ["REQUEUED", "COMPLETED"], pause=0.5)
    here = sweeper(*command, f"root={tmp_path}/local").stdout
    (ours,), (local,) = (
        json.loads(text.splitlines()[-1])["evaluations"] for text in (printed, here)
    )
    assert Path(ours.pop("completions")).read_bytes() == Path(local.pop("completions")).read_bytes()
    assert ours == local


def test_doctor_checks_a_node_and_names_a_failing_setup_line(cluster):
    def doctor(*words, status=0):
        settings = [*QUICK, "cluster=slurm", f"root={cluster.root}"]
        return sweeper("doctor", *settings, *words, status=status).stdout

    assert len(re.findall(r"ok +node +On ", doctor())) == 3
    failing = doctor("slurm.setup=['no_such_module load cuda']", status=1)
    assert re.search(r"FAIL +node +A line of slurm.setup failed: no_such_module load", failing)
    assert "no licence" in doctor("slurm.setup=['echo no licence; exit 3']", status=1)
    assert "nvalid partition" in doctor("slurm.partition=nowhere", status=1)
    later = "+slurm.options.begin=now+1hour"
    notes = [doctor(later, "--wait=0.1") for _ in range(2)]
    (job,) = jobs_named("doctor")
    assert all(f"Job {job} has not run yet" in note for note in notes)


def search_command(cluster, *words):
    search = ["search.objective=pareto", "search.trials=2", "search.seeds=[1]", "search.holdout=20"]
    search += ["search.fresh_seeds=[2]", "search.tolerance=100", "reward.k=interval(1.0,9.0)"]
    return ["search", *cluster.settings, *search, "cluster=slurm", "name=found", *words]


def test_a_search_carries_on_alone_through_edits_a_time_limit_and_a_submit_limit(cluster):
    command, root = search_command(cluster, "search.parallel=1"), RunRoot(cluster.root)
    with submit_limit(2):
        printed = [sweeper(*command, "slurm.wait=false").stdout for _ in range(2)]
        (driver,) = jobs_named("-driver")
        assert all(f"SLURM job {driver} drives" in text for text in printed)
        cluster.spoil_reward()
        wait_for(lambda: jobs_named("-run"), pause=0.5)
        warn(driver)
        cluster.drain()
    assert history(driver) == ["REQUEUED", "COMPLETED"]
    assert (root.report_folder("found") / "index.html").exists()
    found = read_search_result(root, "found")
    assert [trial.state for trial in found.trials] == ["complete"] * 2
    assert f"--config-dir={cluster.code}" in found.command
    runs = statuses(cluster.root)
    assert len(runs) == 4
    assert all(run["state"] == "finished" and run["job"] for run in runs)
    cluster.write_reward()
    assert "To rerun the winner" in sweeper(*command, "slurm.wait=false").stdout
    assert not queue()


def test_a_search_is_followed_until_it_is_cancelled(cluster):
    command = search_command(cluster, HELD)
    following = start(*command)
    assert any("drives the search" in line for line in following.stdout)
    wait_for(lambda: len(jobs_named("-run")) == 2, pause=0.5)
    other = sweeper(*command, "search.tolerance=1", status=2)
    assert "other settings" in other.stderr
    assert "Cancelled search found" in sweeper("cancel", cluster.root, "--name=found").stdout
    assert "was cancelled" in following.communicate()[0]
    assert following.returncode == 2
    wait_for(lambda: not queue(), pause=0.5)
    assert [run["state"] for run in statuses(cluster.root)] == ["cancelled"] * 2
