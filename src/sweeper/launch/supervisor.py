"""Starting and watching the workers on one machine, which may be a SLURM job's node."""

import math
import re
import signal
import time
from collections import Counter, deque
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from itertools import groupby
from pathlib import Path

from sweeper.launch import allocation, hardware
from sweeper.launch.gpu_memory import smaller_pack
from sweeper.launch.processes import BAD_INPUT, LOST_A_RANK, LOST_CONTACT, OUT_OF_MEMORY, Worker
from sweeper.launch.signals import CAUSES
from sweeper.launch.slots import Slot, divide_machine, pack_key, pack_size
from sweeper.store.attempt import Attempt, Superseded
from sweeper.store.status import LIVE

_POLL_SECONDS = 0.1
_ASK_AGAIN_SECONDS = 5
_STARTS = 3
"""How often in a row a worker may fail to start in one slot."""
_AFTERMATH = re.compile(r"(\[rank\d+\]:)?\[W\d|srun: error: \S+: task 0: |\s*$")
"""NCCL warns and srun reports as a failed worker exits, after the line that names the cause."""
_BROKEN_CONNECTION = (LOST_A_RANK, -signal.SIGABRT)
"""Gloo raises an error in the rank, whereas NCCL's watchdog aborts its process."""
_MOST_LOST_CONTACTS = 3
"""A job that loses contact more often has a fault that starting again does not mend."""
_MINUTES_FOR_SLURM = 20
"""SLURM requeues a job when a node has been silent for SlurmdTimeout, by default five minutes."""


class Supervisor:
    def __init__(self, attempts: Sequence[Attempt], code: Path) -> None:
        self._attempts, self._code = list(attempts), code
        self._free = divide_machine([attempt.folder.spec for attempt in attempts])
        self._suspect: list[Slot] = []
        self._failed_starts: Counter[Slot] = Counter()
        self._workers: list[Worker] = []
        self._waiting: deque[tuple[list[Attempt], int]] = deque()
        self._economy: Counter[str] = Counter()
        """For each run, how often its worker has run out of memory."""
        self._lost_contacts = 0
        self._offer(self._attempts)

    def run(
        self,
        signals: list[signal.Signals],
        tick: Callable[[], None] = lambda: None,
        grace: float = math.inf,
    ) -> None:
        """After a signal the runs have `grace` seconds to save. A second Ctrl-C ends them now."""
        deadline = None
        try:
            while self._workers or (self._waiting and not signals):
                if signals and deadline is None:
                    deadline = time.monotonic() + grace
                    for worker in self._workers:
                        worker.send(signals[0])
                if deadline and (time.monotonic() > deadline or signals.count(signal.SIGINT) > 1):
                    break
                while self._waiting and self._free and not signals:
                    self._start(*self._waiting.popleft())
                time.sleep(_POLL_SECONDS)
                self._reap(signals)
                tick()
        finally:
            for worker in self._workers:
                worker.kill()
                worker.cache.release()
            cause = CAUSES[signals[0]] if signals else "its launcher failed"
            for attempt in self._attempts:
                _close(attempt, "interrupted", cause)

    def _offer(self, attempts: list[Attempt]) -> None:
        """Each worker is offered all that can share its model, and takes more as it has room."""

        def key(attempt: Attempt) -> str:
            return pack_key(attempt.folder.spec)

        gpus = [gpu for slot in self._free for gpu in slot.gpus]
        memory = hardware.gpu_memory() if gpus else None
        for _, members in groupby(sorted(attempts, key=key), key):
            group = list(members)
            spec, workers = group[0].folder.spec, min(len(self._free), len(group))
            if spec.execution.ranks > 1:
                self._waiting += [([attempt], 1) for attempt in group]
                continue
            pack = min(pack_size(spec, memory), math.ceil(len(group) / workers))
            # Each starts on its own stride, so that every worker gets a mix of the rewards.
            strides = [group[n::workers] for n in range(workers)]
            for n in range(workers):
                self._waiting.append(([a for s in strides[n:] + strides[:n] for a in s], pack))

    def _start(self, attempts: list[Attempt], pack: int) -> None:
        if untaken := [attempt for attempt in attempts if _open(attempt) and not attempt.worker()]:
            economy = max(self._economy[attempt.folder.id] for attempt in untaken)
            self._workers.append(Worker(untaken, pack, self._free.pop(), self._code, economy))

    def _reap(self, signals: list[signal.Signals]) -> None:
        for worker in list(self._workers):
            code = worker.ended()
            if code is None:
                continue
            self._workers.remove(worker)
            own = [attempt for attempt in worker.attempts if attempt.worker() in worker.pids]
            untaken = [attempt for attempt in worker.attempts if not attempt.worker()]
            stopping = bool(signals)
            if code and not stopping and self._recover_from_lost_contact(worker, code, signals):
                continue
            if code == OUT_OF_MEMORY and not stopping and own:
                self._recover_from_full_memory(worker, own, untaken)
                continue
            if code and not stopping and not own:
                self._recover_from_failed_start(worker, code, untaken)
                continue
            worker.cache.release()
            del self._failed_starts[worker.slot]
            self._free.append(worker.slot)
            if code and not stopping:
                self._waiting.append((untaken, worker.pack))
                self._recover_from_crash(worker, code, own)
            elif not stopping:
                self._start_again(own)

    def _start_again(self, runs: list[Attempt]) -> None:
        """A baseline goes back to the queue when it needs another model than its worker has."""
        for attempt in runs:
            with suppress(OSError, Superseded):
                if attempt.folder.spec.baseline and _open(attempt):
                    self._attempts.append(attempt.successor())
                    self._waiting.appendleft(([self._attempts[-1]], 1))

    def _recover_from_lost_contact(
        self, worker: Worker, code: int, signals: list[signal.Signals]
    ) -> bool:
        """Say whether a node or the network is the cause. Then the run waits, and does not fail."""
        if not worker.other_nodes or self._lost_contacts >= _MOST_LOST_CONTACTS:
            return False
        (attempt,) = worker.attempts
        # Rank zero may have taken the loss for an error of the run's own.
        if not _open(attempt, (*LIVE, "failed")):
            return False
        silent = allocation.silent_nodes(worker.other_nodes)
        if not silent and (code not in _BROKEN_CONNECTION or not _open(attempt)):
            return False
        worker.cache.release()
        self._free.append(worker.slot)
        self._lost_contacts += 1
        cause = f"srun gets no answer from {', '.join(silent)}" if silent else "a connection broke"
        deadline = time.monotonic() + 60 * _MINUTES_FOR_SLURM
        with suppress(OSError, Superseded):
            attempt.report(state="queued", cause=cause, activity="", work=None, seconds_left=None)
            attempt.folder.note(f"{cause}. It resumes when all nodes answer, or after a requeue")
            while silent and not signals and time.monotonic() < deadline:
                time.sleep(_ASK_AGAIN_SECONDS)
                attempt.check_owned()
                silent = allocation.silent_nodes(silent)
            if not (silent or signals):
                self._attempts.append(attempt.successor())
                self._waiting.appendleft(([self._attempts[-1]], 1))
            elif not signals:
                cause += f", and SLURM has not requeued the job in {_MINUTES_FOR_SLURM} minutes"
                attempt.folder.note(f"{cause}\n{worker.log_tail()}")
                _close(attempt, "failed", cause)
        return True

    def _recover_from_failed_start(self, worker: Worker, code: int, runs: list[Attempt]) -> None:
        """Try the same slot again, then leave the runs to other slots, and only then fail them."""
        cause = _cause(worker, code, "could not start")
        if code != BAD_INPUT:
            worker.cache.clear()  # a half-written entry would fail every start
        worker.cache.release()
        self._failed_starts[worker.slot] += 1
        if code != BAD_INPUT and self._failed_starts[worker.slot] < _STARTS:
            for attempt in runs:
                with suppress(OSError):
                    attempt.folder.note(f"{cause}\nIt starts again. Its output is in {worker.log}")
            self._free.append(worker.slot)
            self._waiting.appendleft((runs, worker.pack))
        elif self._workers:  # the fault may be the slot's, as when its GPU is in use
            self._suspect.append(worker.slot)
            self._waiting.append((runs, worker.pack))
        else:
            self._free += [worker.slot, *self._suspect]
            self._suspect.clear()
            self._failed_starts.clear()
            for attempt in filter(_open, runs):
                with suppress(OSError):
                    attempt.folder.note(f"{cause}\n{worker.log_tail()}")
                _close(attempt, "failed", cause)

    def _recover_from_full_memory(
        self, worker: Worker, own: list[Attempt], untaken: list[Attempt]
    ) -> None:
        """Start the runs again with a smaller micro-batch, or else a smaller cache and pack."""
        worker.cache.release()
        self._free.append(worker.slot)
        economy, runs = worker.economy + 1, list(filter(_open, own))
        pack = smaller_pack(own[0].folder.spec.train, worker.pack, economy)
        if pack is None:
            cause = (
                "it ran out of memory even with a micro-batch of 1 and a smaller cache. Lower "
                "train.max_tokens, turn on train.activation_checkpointing, or use a larger GPU"
            )
            if own[0].folder.spec.trains_all_weights:
                cause += ". Or raise run.ranks, which shards the weights and the optimiser"
            for attempt in runs:
                _close(attempt, "failed", cause)
            self._waiting.append((untaken, worker.pack))
            return
        for attempt in runs:
            with suppress(OSError, Superseded):
                self._attempts.append(attempt.successor())
                untaken.insert(0, self._attempts[-1])
                self._economy[attempt.folder.id] = economy
        self._waiting.appendleft((untaken, pack))

    def _recover_from_crash(self, worker: Worker, code: int, runs: list[Attempt]) -> None:
        """A crash ends a whole pack. Each of its runs goes on alone, so only the cause fails."""
        cause = _cause(worker, code, "crashed")
        for attempt in filter(_open, runs):
            with suppress(OSError, Superseded):
                attempt.folder.note(f"{cause}\n{worker.log_tail()}")
                if worker.pack > 1:
                    self._attempts.append(attempt.successor())
                    self._waiting.append(([self._attempts[-1]], 1))
            _close(attempt, "failed", cause)


def _cause(worker: Worker, code: int, event: str) -> str:
    if code == -signal.SIGKILL:
        return "its worker was killed by SIGKILL, as when memory runs out"
    if code < 0:
        return f"its worker was killed by {signal.Signals(-code).name}"
    lines = [line for line in worker.log_tail().splitlines() if not _AFTERMATH.match(line)]
    lines = [line for line in lines if line.startswith(LOST_CONTACT) == (code == LOST_A_RANK)]
    return f"its worker {event}: {lines[-1] if lines else f'status {code}'}"


def _open(attempt: Attempt, states: Collection[str] = LIVE) -> bool:
    folder = attempt.folder
    return folder.latest_attempt() == attempt.number and attempt.refresh().state in states


def _close(attempt: Attempt, state: str, cause: str) -> None:
    with suppress(OSError, Superseded):  # on a full disk, readers see that the owner is gone
        if _open(attempt):
            attempt.report(state=state, cause=cause, activity="", seconds_left=None)
