"""`run.nodes` without a cluster: settings, ranks, exit statuses and a node that falls silent."""

import signal
import socket
import subprocess
import sys
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

from clusters import wrap
from commands import QUICK, wait_for
from factories import make_spec
from sweeper.cli.main import main
from sweeper.launch import allocation, processes, supervisor
from sweeper.launch.processes import LOST_A_RANK, LOST_CONTACT, Processes, rank_variables
from sweeper.launch.slots import Slot
from sweeper.plan.hydra_app import HydraApp
from sweeper.plan.planner import make_plan
from sweeper.store.attempt import Attempt
from sweeper.store.folder import RunFolder
from sweeper.store.owners import Owner

TWO_NODES = {"execution.ranks": 2, "execution.nodes": 2}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("cluster=slurm run.nodes=2", "set run.ranks=2"),
        ("cluster=slurm run.nodes=3 run.ranks=4", "set run.ranks=12"),
        ("run.nodes=0", "run.nodes=0: "),
        ("run.nodes=two", "run.nodes=two: "),
        ("run.nodes=2 run.ranks=2", "Use cluster=slurm, or set run.nodes=1"),
        ("cluster=slurm run.device=gpu run.nodes=2 run.ranks=8 slurm.gpus=h100:1", "=h100:4"),
        ("cluster=slurm +slurm.options.nodes=2", "run.nodes"),
        ("cluster=slurm run.nodes=2 run.ranks=2 +slurm.options.no_kill=true", "--no-kill"),
    ],
)
def test_settings_that_cannot_work_are_refused_with_the_fix(settings, message, tmp_path, capsys):
    assert main([*settings.split(), f"root={tmp_path}/runs"]) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "runs").exists()


def test_a_job_asks_each_node_for_its_share_and_the_id_stays(tmp_path, capsys):
    settings = [*QUICK, "cluster=slurm", "run.device=gpu", "run.ranks=8", f"root={tmp_path}"]
    assert main([*settings, "run.nodes=2", "dry_run=true"]) == 0
    printed = capsys.readouterr().out
    for option in ("nodes=2", "ntasks-per-node=1", "gres=gpu:4", "cpus-per-task=4", "mem=16G"):
        assert f"#SBATCH --{option}\n" in printed
    (on_one,) = make_plan(HydraApp([]), [*settings, "dry_run=true"], multirun=True).runs
    assert on_one.id in printed
    assert "nodes" not in on_one.model_dump()["execution"]


@given(st.integers(1, 8), st.integers(2, 8))
def test_every_rank_has_one_place(nodes, here):
    changes = {"execution.ranks": nodes * here, "execution.nodes": nodes}
    execution = make_spec(changes=changes).execution
    places = [place for node in range(nodes) for place in rank_variables(execution, node)]
    assert [int(place["RANK"]) for place in places] == list(range(nodes * here))
    assert [int(place["LOCAL_RANK"]) for place in places] == list(range(here)) * nodes
    sizes = {(int(place["WORLD_SIZE"]), int(place["LOCAL_WORLD_SIZE"])) for place in places}
    assert sizes == {(nodes * here, here)}


def test_this_node_comes_first_with_the_address_that_slurm_gives(tmp_path, monkeypatch):
    lines = (f"NodeName=g{n} Arch=x86_64 NodeAddr=g{n}-ib NodeHostName=h{n}" for n in (1, 2, 3))
    wrap(tmp_path, monkeypatch, "scontrol", "\n".join(f"echo {line}" for line in lines))
    job = {"SLURMD_NODENAME": "g2", "SLURM_JOB_NODELIST": "g[1-3]", "SLURM_JOB_NUM_NODES": "3"}
    with mock.patch.dict("os.environ", job):
        found = allocation.addresses.__wrapped__(2)
    assert list(found.items()) == [("g2", "g2-ib"), ("g1", "g1-ib")]


def test_the_network_follows_the_route_unless_the_user_chose(monkeypatch):
    monkeypatch.delenv("VLLM_HOST_IP", raising=False)
    monkeypatch.delenv("GLOO_SOCKET_IFNAME", raising=False)
    found = {"VLLM_HOST_IP": "127.0.0.1", "GLOO_SOCKET_IFNAME": "lo"}
    assert allocation.network_towards("127.0.0.1") == found
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "ib0")
    assert allocation.network_towards("127.0.0.1") == found | {"GLOO_SOCKET_IFNAME": "ib0"}


def test_a_reserved_port_goes_to_no_other_job_but_rank_zero_can_listen():
    reserved = [processes._reserve_port() for _ in range(500)]  # By chance, about 4 would repeat.
    ports = {each.getsockname()[1] for each in reserved}
    socket.create_server(("127.0.0.1", min(ports))).close()
    for each in reserved:
        each.close()
    assert len(ports) == 500


@pytest.mark.parametrize(
    ("here", "there", "status"),
    [
        ("exit 0", "sleep 0.1", 0),
        ("exit 4", "sleep 0.1; exit 3", 3),
        ("exit 4", "sleep 0.1; exit 2", 2),
        ("exit 4", "sleep 0.1; exit 137", -signal.SIGKILL),
        ("exit 1", "read", 1),
        ("sleep 60", "exit 1", 1),
        ("exit 4", "sleep 60", 4),
    ],
)
def test_the_exit_status_is_that_of_the_rank_with_the_cause(here, there, status, monkeypatch):
    monkeypatch.setattr(processes, "_SECONDS_TO_EXIT", 10 if status != LOST_A_RANK else 0.1)
    rank, srun = (
        subprocess.Popen(["bash", "-c", script], stdin=subprocess.PIPE, start_new_session=True)
        for script in (here, there)
    )
    group = Processes([rank], [srun])
    while (ended := group.ended()) is None:
        pass
    assert ended == status
    assert None not in (rank.poll(), srun.poll())


def supervise(folder, monkeypatch, ends, silences, minutes=20):
    """Each worker records a state and exits as `ends` says. Gives the attempts' states and causes.

    `silences` has the answer each time that the other node is asked, or a signal that comes then.
    """
    ends, silences, signals = iter(ends), iter(silences), []

    def start(attempts, pack, slot, *_):
        state, code = next(ends)
        attempts[0].take()
        attempts[0].report(state=state)
        worker = mock.Mock(attempts=attempts, pack=pack, slot=slot, other_nodes=["n2"])
        worker.pids, worker.ended.return_value = {attempts[0].worker()}, code
        worker.log_tail.return_value = f"ValueError: own\n{LOST_CONTACT}reset"
        return worker

    def silent_nodes(nodes):
        if isinstance(answer := next(silences), signal.Signals):
            signals.append(answer)
        return nodes if answer else []

    monkeypatch.setattr(allocation, "silent_nodes", silent_nodes)
    run = RunFolder(folder / "run")
    attempt = Attempt.open(run, 0, Owner.this_process(folder), "launch")
    attempt.freeze(make_spec(changes=TWO_NODES))
    with mock.patch.multiple(
        supervisor,
        Worker=start,
        divide_machine=lambda _: [Slot(0, (), 1)],
        _POLL_SECONDS=0,
        _ASK_AGAIN_SECONDS=0,
        _MINUTES_FOR_SLURM=minutes,
    ):
        supervisor.Supervisor([attempt], folder).run(signals)
    return [(each.state, each.cause) for each in map(run.recorded_status, run.attempts())]


@pytest.mark.parametrize("end", [("queued", LOST_A_RANK), ("running", -6), ("failed", 1)])
def test_a_silent_node_leaves_the_run_to_slurms_requeue(end, tmp_path, monkeypatch):
    ((state, _),) = supervise(tmp_path, monkeypatch, [end], [True, True, signal.SIGTERM])
    assert state == "interrupted"
    assert "no answer from n2" in (tmp_path / "run/log.txt").read_text()


def test_a_run_resumes_when_its_node_answers_again(tmp_path, monkeypatch):
    ends = [("queued", LOST_A_RANK), ("finished", 0)]
    found = supervise(tmp_path, monkeypatch, ends, [True, True, False])
    assert [state for state, _ in found] == ["queued", "finished"]


def test_a_node_that_keeps_falling_silent_does_not_hide_an_error_for_ever(tmp_path, monkeypatch):
    found = supervise(tmp_path, monkeypatch, [("queued", 1)] * 4, [True, False] * 3)
    assert found[3:] == [("failed", "its worker crashed: ValueError: own")]


def test_a_run_does_not_wait_for_ever_for_slurm(tmp_path, monkeypatch):
    ((state, cause),) = supervise(tmp_path, monkeypatch, [("queued", 1)], [True], minutes=0)
    assert (state, "SLURM has not requeued the job" in cause) == ("failed", True)


def test_a_broken_connection_between_nodes_that_answer_is_tried_three_times(tmp_path, monkeypatch):
    found = supervise(tmp_path, monkeypatch, [("queued", LOST_A_RANK)] * 4, [False] * 3)
    assert found[3:] == [("failed", f"its worker crashed: {LOST_CONTACT}reset")]


def test_a_rank_that_nccl_aborts_starts_again(tmp_path, monkeypatch):
    ends = [("running", -signal.SIGABRT), ("finished", 0)]
    found = supervise(tmp_path, monkeypatch, ends, [False])
    assert [state for state, _ in found] == ["queued", "finished"]


@pytest.mark.parametrize("end", [("failed", 1), ("failed", LOST_A_RANK), ("queued", 1)])
def test_a_ranks_own_error_is_not_tried_again(end, tmp_path, monkeypatch):
    assert [state for state, _ in supervise(tmp_path, monkeypatch, [end], [False])] == ["failed"]


@pytest.mark.parametrize("first_to_end", ["job", "srun"])
def test_the_relay_passes_signals_on_and_never_outlives_its_job(first_to_end, tmp_path):
    heard = tmp_path / "heard"
    script = "trap 'touch \"$0\"' TERM; echo; while :; do sleep 0.05; done"
    with subprocess.Popen(["sh", "-c", script, heard], stdout=subprocess.PIPE) as job:
        job.stdout.readline()
        command = [sys.executable, "-m", "sweeper.launch.signal_relay", str(job.pid)]
        with subprocess.Popen(command, stdin=subprocess.PIPE) as relay:
            try:
                wait_for(lambda: catches(relay, signal.SIGTERM))
                relay.terminate()
                wait_for(heard.exists)
                if first_to_end == "job":  # A killed srun leaves the relay's input open.
                    job.kill()
                    job.wait()
                else:
                    relay.stdin.close()
                assert relay.wait(30) == 0
            finally:
                job.kill()


def catches(process, number):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.partition("SigCgt:")[2].split()[0], 16) >> (number - 1) & 1


def test_the_check_of_a_cluster_says_that_it_skips_without_sbatch(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    script = Path(__file__).parents[2] / "benchmarks/nodes_check.py"
    assert b"Skipped" in subprocess.check_output([sys.executable, script], cwd=tmp_path)
