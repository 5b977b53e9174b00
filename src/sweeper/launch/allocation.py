"""The nodes of the SLURM job that this process runs in, and how to reach them."""

import os
import socket
import subprocess
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache

import psutil

from sweeper.errors import InputError, counted
from sweeper.store import slurm

_ANSWER_SECONDS = 20


def size() -> int:
    """Count the job's nodes. Outside a job, and in salloc's shell on a login node, there is one."""
    return int(os.environ.get("SLURM_JOB_NUM_NODES", 1)) if "SLURMD_NODENAME" in os.environ else 1


def require_nodes(count: int) -> None:
    if count > size():
        raise InputError(
            f"run.nodes={count} needs a SLURM job with as many nodes, and this command has "
            f"{counted(size(), 'machine')}. Use cluster=slurm, or set run.nodes=1."
        )


@cache
def addresses(count: int) -> dict[str, str]:
    """Give the name and address of each node of a run. This node is the first."""
    require_nodes(count)
    found, own = slurm.node_addresses(os.environ["SLURM_JOB_NODELIST"]), this_node()
    return {name: found[name] for name in sorted(found, key=lambda name: name != own)[:count]}


def this_node() -> str:
    return os.environ["SLURMD_NODENAME"]


def on_node(node: str, command: Sequence[str]) -> list[str]:
    """Give the command that runs `command` once on a node, with all that the job has there."""
    cpus = os.environ.get("SLURM_CPUS_PER_TASK")
    return [
        *["srun", f"--nodelist={node}", "--nodes=1", "--ntasks=1", "--overlap"],
        *["--cpu-bind=none", "--kill-on-bad-exit=0", "--export=ALL", "--quiet"],
        *([f"--cpus-per-task={cpus}"] if cpus else []),
        *command,
    ]


def silent_nodes(nodes: Sequence[str]) -> list[str]:
    """Name those on which nothing can be started. SLURM itself takes minutes to notice."""
    with ThreadPoolExecutor(len(nodes) or 1) as pool:
        answers = pool.map(_answers, nodes)
    return [node for node, answered in zip(nodes, answers, strict=True) if not answered]


def _answers(node: str) -> bool:
    with suppress(subprocess.TimeoutExpired):
        return not subprocess.run(
            on_node(node, ["true"]),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            timeout=_ANSWER_SECONDS,
        ).returncode
    return False


def network_towards(peer: str) -> dict[str, str]:
    """Give the variables that make vLLM and Gloo use this node's route to another node.

    Left alone, vLLM takes the route to the internet, and Gloo takes the address of the host's name,
    which is often loopback. The user's own values hold.
    """
    try:
        family, kind, _, _, target = socket.getaddrinfo(peer, 9, type=socket.SOCK_DGRAM)[0]
        with socket.socket(family, kind) as route:
            route.connect(target)  # This sends nothing.
            own = route.getsockname()[0]
    except OSError as error:
        raise InputError(
            f"Node {this_node()} has no route to {peer}, the address that SLURM gives another node "
            f"of the job: {error}. Choose other nodes, or set run.nodes=1."
        ) from None
    owners = {each.address: name for name, known in psutil.net_if_addrs().items() for each in known}
    chosen = {"VLLM_HOST_IP": own, "GLOO_SOCKET_IFNAME": owners.get(own, "")}
    return {name: os.environ.get(name, value) for name, value in chosen.items()}
