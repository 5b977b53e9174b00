"""One run on two nodes of the real SLURM of `slurm/sandbox`."""

import os
import re
import socket
import time
from contextlib import contextmanager, suppress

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

pytestmark = needs_slurm
TWO_NODES = ["run.ranks=2", "run.nodes=2"]
ALL_WEIGHTS = ["train.lora=null", "run.checkpoint_minutes=0"]
ON_HOSTS = "SLURM_SANDBOX_NETWORK" in os.environ
needs_hosts = pytest.mark.skipif(
    not ON_HOSTS, reason="the nodes share a host; see `make test-hosts`"
)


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
    for path in (sandbox / "spool" / node).glob(f"{node}_*"):
        with suppress(OSError), socket.socket(socket.AF_UNIX) as link:
            link.connect(str(path))
            yield psutil.Process(link.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED))


def lose(sandbox, node, with_its_jobs):
    """Kill a node's slurmd."""
    doomed = [psutil.Process(int((sandbox / f"run/{node}.pid").read_text()))]
    for step in steps_on(sandbox, node) if with_its_jobs else ():
        doomed += [step, *step.children(recursive=True)]
    for act in (psutil.Process.suspend, psutil.Process.kill):  # None may see the others die.
        for process in doomed:
            with suppress(psutil.NoSuchProcess):
                act(process)


@contextmanager
def cut_off(node):
    """Its packets vanish, so no connection breaks and its processes go on waiting."""
    call("ip", "link", "set", node, "down")
    try:
        yield
    finally:
        call("ip", "link", "set", node, "up")


@contextmanager
def held_until_it_has_left(job, sandbox, node):
    """SLURM does not wait for a lost node's processes, and drains it if the job returns to them.

    A stock cluster's delay after a requeue outlasts KillWait. The sandbox's does not.
    """
    call("scontrol", "hold", job)
    assert list(steps_on(sandbox, node))
    yield
    wait_for(lambda: not list(steps_on(sandbox, node)), pause=0.5)
    time.sleep(2)  # slurmd looks once a second.
    call("scontrol", "release", job)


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
    job = cluster.in_mid_run(*TWO_NODES, *ALL_WEIGHTS)
    folder = only_run(cluster.root)
    lose(sandbox, "n2", with_its_jobs=True)
    wait_for(lambda: "lost contact" in folder.log.read_text())
    assert statuses(cluster.root)[0]["state"] == "queued"
    wait_for(lambda: "NODE_FAIL" in history(job), pause=1)
    call(SLURM / "sandbox", "up")
    wait_until_resumed(folder, 1)

    old = psutil.Process(int((folder.attempt(3) / "staging/worker").read_text()))
    with held_until_it_has_left(job, sandbox, "n1"):
        lose(sandbox, "n1", with_its_jobs=False)
        call("scontrol", "update", "NodeName=n1", "State=DOWN", "Reason=Saves waiting")
        call(SLURM / "sandbox", "up")
    cluster.drain()
    assert not old.is_running()
    assert not re.search("failed|crashed|could not start", folder.log.read_text())
    assert min(first_steps(folder)[1:]) >= 2
    assert history(job) == ["NODE_FAIL", "NODE_FAIL", "COMPLETED"]
    assert outcome(folder) == on_one_node(cluster, *ALL_WEIGHTS)


@needs_hosts
def test_a_short_break_in_the_network_costs_no_restart(cluster):
    job = cluster.in_mid_run(*TWO_NODES)
    with cut_off("n2"):
        time.sleep(7)  # The step takes five seconds, so the ranks try to meet meanwhile.
    cluster.drain()
    folder = only_run(cluster.root)
    assert (first_steps(folder), history(job)) == ([0], ["COMPLETED"])
    assert outcome(folder) == on_one_node(cluster)


@needs_hosts
@pytest.mark.parametrize("node", ["n1", "n2"])
def test_a_run_survives_a_node_that_falls_silent(cluster, sandbox, node):
    job = cluster.in_mid_run(*TWO_NODES, *ALL_WEIGHTS)
    with held_until_it_has_left(job, sandbox, node), cut_off(node):
        wait_for(lambda: "NODE_FAIL" in history(job), pause=1)
    cluster.drain()
    folder = only_run(cluster.root)
    assert first_steps(folder)[1] >= 2
    assert history(job) == ["NODE_FAIL", "COMPLETED"]
    assert outcome(folder) == on_one_node(cluster, *ALL_WEIGHTS)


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
