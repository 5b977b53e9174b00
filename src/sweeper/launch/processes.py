"""A worker's operating-system processes: one for each rank, and an srun for each other node."""

import math
import os
import signal
import socket
import subprocess
import time
import uuid
import weakref
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from sweeper.launch import allocation
from sweeper.launch.compile_cache import CompileCache
from sweeper.launch.environment import code_environment, frozen_python, worker_environment
from sweeper.launch.slots import Slot
from sweeper.store.attempt import Attempt
from sweeper.store.base_results import has_base
from sweeper.store.spec import Execution

BAD_INPUT = 2
"""The exit status of a worker that an InputError has stopped."""
OUT_OF_MEMORY = 3
"""The exit status of a worker whose runs are to go on with more economy."""
LOST_A_RANK = 4
"""The exit status of a rank that has lost contact with another, where the cause usually is."""
LOST_CONTACT = "A rank lost contact with another: "
"""Begins the last line of such a rank."""
LOADS_BASELINE = "SWEEPER_LOADS_BASELINE"
"""Tells a baseline's worker that Base is evaluated. All its ranks must load the same model."""
_SECONDS_TO_EXIT = 15
"""For a rank that has failed, or a node that is told to end. Freeing GPUs takes a while."""
Process = subprocess.Popen[bytes]


class Processes:
    """Ranks on this node and sruns to other nodes, which end together."""

    def __init__(self, ranks: Iterable[Process], sruns: Iterable[Process] = ()) -> None:
        self.ranks, self._sruns = list(ranks), list(sruns)
        self._deadline = math.inf

    def ended(self) -> int | None:
        """Give the exit status once all have ended, or one has failed and ends the rest."""
        codes = [*(rank.poll() for rank in self.ranks), *map(_remote_status, self._sruns)]
        causes = [code for code in codes if code and code != LOST_A_RANK]
        if LOST_A_RANK in codes:
            self._deadline = min(self._deadline, time.monotonic() + _SECONDS_TO_EXIT)
        if None in codes and not causes and time.monotonic() < self._deadline:
            return None
        self.kill()
        in_order = (BAD_INPUT, OUT_OF_MEMORY, *causes, LOST_A_RANK)
        return next((code for code in in_order if code in codes), 0)

    def kill(self) -> None:
        for srun in self._sruns:
            assert srun.stdin
            srun.stdin.close()  # Its node ends its ranks, and their last output still arrives.
        for rank in self.ranks:
            _kill(rank)
            rank.communicate()
        deadline = time.monotonic() + _SECONDS_TO_EXIT
        for srun in self._sruns:
            with suppress(subprocess.TimeoutExpired):
                srun.wait(deadline - time.monotonic())
            _kill(srun)
            srun.wait()


class Worker:
    def __init__(
        self, attempts: Sequence[Attempt], pack: int, slot: Slot, code: Path, economy: int = 0
    ) -> None:
        self.attempts, self.pack, self.slot, self.economy = attempts, pack, slot, economy
        folder = attempts[0].folder
        execution = folder.spec.execution
        self.log = folder.root / "shared" / "workers" / f"{uuid.uuid4().hex[:12]}.txt"
        self.log.parent.mkdir(parents=True, exist_ok=True)
        offers = [f"{attempt.folder.id}:{attempt.number}" for attempt in attempts]
        command = ["sweeper.worker", str(folder.root), str(pack), str(economy), *offers]
        self.cache, named = CompileCache(), {"SWEEPER_WORKER_LOG": str(self.log)}
        named[LOADS_BASELINE] = "yes" if folder.spec.baseline and has_base(folder) else ""
        self.other_nodes: list[str] = []
        network: dict[str, str] = {}
        if execution.ranks > 1:
            port = _reserve_port()
            named |= {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(port.getsockname()[1])}
            weakref.finalize(self, port.close)
        if execution.nodes > 1:
            addresses = allocation.addresses(execution.nodes)
            first, *self.other_nodes = addresses
            named["MASTER_ADDR"] = addresses[first]
            network = allocation.network_towards(addresses[self.other_nodes[0]])
        with self.log.open("ab") as log:
            ranks = [
                start_process(command, code, slot, self.cache, log.fileno(), named | network | rank)
                for rank in rank_variables(execution, node=0)
            ]
            sruns = []
            for number, node in enumerate(self.other_nodes, 1):
                there = [*frozen_python(code), "sweeper.launch.other_node", str(number)]
                there += [str(folder.path), str(attempts[0].number), *command]
                environment = os.environ | code_environment(code) | named
                sruns.append(_start(allocation.on_node(node, there), environment, log.fileno()))
        self._processes = Processes(ranks, sruns)
        self.pids = {rank.pid for rank in ranks}

    def send(self, number: int) -> None:
        """Rank zero tells the other nodes. An srun would answer TERM by killing its ranks."""
        for rank in self._processes.ranks:
            rank.send_signal(number)

    def ended(self) -> int | None:
        return self._processes.ended()

    def kill(self) -> None:
        self._processes.kill()

    def log_tail(self) -> str:
        return "\n".join(self.log.read_text(errors="replace").splitlines()[-40:])


def start_process(
    command: Sequence[str],
    code: Path,
    slot: Slot,
    cache: CompileCache,
    output: int,
    variables: dict[str, str],
) -> Process:
    """Start a module of the frozen code, in a process group of its own, on the slot's devices."""
    environment = {
        **worker_environment(cache),
        **code_environment(code),
        "CUDA_VISIBLE_DEVICES": ",".join(slot.gpus),
        "OMP_NUM_THREADS": str(slot.threads),
        **variables,
    }
    return _start([*frozen_python(code), *command], environment, output)


def rank_variables(execution: Execution, node: int) -> list[dict[str, str]]:
    """Give, for each rank of a node, the variables from which Accelerate finds its place."""
    if execution.ranks == 1:
        return [{}]
    here = execution.ranks_per_node
    sizes = {"WORLD_SIZE": str(execution.ranks), "LOCAL_WORLD_SIZE": str(here)}
    return [sizes | {"RANK": str(node * here + n), "LOCAL_RANK": str(n)} for n in range(here)]


def _reserve_port() -> socket.socket:
    """While this socket is open, Linux gives its port to nobody else, but rank zero may listen."""
    reservation = socket.socket()
    reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    reservation.bind(("127.0.0.1", 0))
    return reservation


def _start(command: Sequence[str], environment: dict[str, str], output: int) -> Process:
    return subprocess.Popen(
        command,
        env=environment,
        stdin=subprocess.PIPE,
        stdout=output,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    )


def _kill(process: Process) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)


def _remote_status(srun: Process) -> int | None:
    """srun reports a signal as a shell does. Give it as Popen does."""
    code = srun.poll()
    return 128 - code if code and 128 < code <= 128 + signal.SIGSYS else code
