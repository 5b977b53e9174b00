"""One run on two nodes of the real SLURM of `slurm/sandbox`."""

import re
import time
from contextlib import suppress

import psutil
import pytest

from clusters import (
    GATED,
    SLURM,
    Cluster,
    call,
    empty_the_queue,
    history,
    needs_slurm,
    warn,
)
from commands import QUICK, only_run, outcome, statuses, steps_done, sweeper, wait_for

pytestmark = [needs_slurm, pytest.mark.xdist_group("slurm-nodes")]
TWO_NODES = ["run.ranks=2", "run.nodes=2"]


@pytest.fixture
def cluster(sandbox, tmp_path):
    yield Cluster(tmp_path, tmp_path / "code")
    empty_the_queue()


def on_one_node(cluster, *settings):
    root = cluster.root.with_name("one-node")
    cluster.gate.touch()
    sweeper(*cluster.settings[:-1], f"root={root}", "run.ranks=2", *settings)
    return outcome(only_run(root))


def first_steps(folder):
    """The step at which each attempt went on."""
    return list(map(int, re.findall(r"starts at step (\d+)", folder.log.read_text())))


def wait_until_resumed(folder, times):
    wait_for(lambda: len(first_steps(folder)) > times and steps_done(folder.root), pause=0.2)


def nodes_of(job):
    return call("scontrol", "show", "hostnames", call("squeue", "-hj", job, "-o%N").strip()).split()


def steps_on(sandbox, node):
    """A node's slurmstepds are those that listen in its spool folder."""
    spool, links = f"{sandbox}/spool/{node}/", psutil.net_connections("unix")
    return {link.pid for link in links if link.pid and link.laddr.startswith(spool)}


def lose(sandbox, node, with_its_jobs):
    """Kill a node's slurmd."""
    doomed = [psutil.Process(int((sandbox / f"run/{node}.pid").read_text()))]
    for step in map(psutil.Process, steps_on(sandbox, node) if with_its_jobs else ()):
        doomed += [step, *step.children(recursive=True)]
    for act in (psutil.Process.suspend, psutil.Process.kill):  # None may see the others die.
        for process in doomed:
            with suppress(psutil.NoSuchProcess):
                act(process)


def test_two_nodes_save_at_a_time_limit_and_at_a_preemption_and_equal_one_node(cluster):
    job = cluster.in_mid_run(*TWO_NODES, "slurm.partition=graceful", "slurm.gpus=1")
    folder = only_run(cluster.root)
    assert nodes_of(job) == ["n1", "n2"]
    warn(job)
    wait_until_resumed(folder, 1)
    call("sbatch", "-p", "urgent", "-N2", "--exclusive", "-o", "/dev/null", "--wrap", "true")
    wait_for(lambda: "or preempted\n" in folder.log.read_text())
    cluster.drain()
    start, after_warning, after_preemption = first_steps(folder)
    assert start == 0 and 3 <= after_warning < after_preemption
    assert len(folder.rows()) == 12  # No step was done twice.
    assert history(job) == ["REQUEUED", "PREEMPTED", "COMPLETED"]
    assert outcome(folder) == on_one_node(cluster)


def test_full_fine_tuning_survives_the_loss_of_either_node_and_equals_one_node(cluster, sandbox):
    settings = ["train.lora=null", "run.checkpoint_minutes=0"]
    job = cluster.in_mid_run(*TWO_NODES, *settings)
    folder = only_run(cluster.root)
    lose(sandbox, "n2", with_its_jobs=True)
    wait_for(lambda: "lost contact" in folder.log.read_text())
    assert statuses(cluster.root)[0]["state"] == "queued"
    wait_for(lambda: "NODE_FAIL" in history(job), pause=1)
    call(SLURM / "sandbox", "up")
    wait_until_resumed(folder, 1)

    old = psutil.Process(int((folder.attempt(3) / "staging/worker").read_text()))
    # SLURM does not wait for a lost node's processes, and drains it if the job returns to them.
    # A stock cluster's delay after a requeue outlasts KillWait. The sandbox's does not.
    call("scontrol", "hold", job)
    lose(sandbox, "n1", with_its_jobs=False)
    call("scontrol", "update", "NodeName=n1", "State=DOWN", "Reason=Saves waiting for a time-out")
    call(SLURM / "sandbox", "up")
    wait_for(lambda: not steps_on(sandbox, "n1"), pause=0.5)
    time.sleep(2)  # slurmd looks once a second.
    call("scontrol", "release", job)
    cluster.drain()
    assert not old.is_running()
    assert not re.search("failed|crashed|could not start", folder.log.read_text())
    assert min(first_steps(folder)[1:]) >= 2
    assert history(job) == ["NODE_FAIL", "NODE_FAIL", "COMPLETED"]
    assert outcome(folder) == on_one_node(cluster, *settings)


def test_an_error_on_the_other_node_fails_the_run_with_its_cause(cluster):
    only_there = 'os.environ["SLURMD_NODENAME"] == "n2" and os.environ["RANK"] == "1"'
    (cluster.code / "gated.py").write_text(GATED.replace("self.k == 13", only_there))
    cluster.submit(*TWO_NODES)
    cluster.drain()
    (run,) = statuses(cluster.root)
    assert (run["state"], run["cause"]) == ("failed", "its worker crashed: ValueError: unlucky")
    assert 'raise ValueError("unlucky")' in sweeper("logs", run["id"], cluster.root).stdout
    assert history(run["job"]) == ["FAILED"]


def test_doctor_checks_every_node_and_the_way_between_them(cluster):
    found = sweeper("doctor", *QUICK, *TWO_NODES, "cluster=slurm", f"root={cluster.root}").stdout
    assert re.findall(r"ok +node +On (\w+)", found) == ["n1"] * 3 + ["n2"] * 4
