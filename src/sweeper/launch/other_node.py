"""A worker's ranks on one of its other nodes. The supervisor on the first node starts this by srun.

`python -m sweeper.launch.other_node NUMBER RUN_FOLDER ATTEMPT WORKER_COMMAND...`
"""

import os
import select
import signal
import sys
from pathlib import Path

from sweeper.errors import InputError
from sweeper.launch.allocation import network_towards
from sweeper.launch.compile_cache import CompileCache
from sweeper.launch.processes import (
    BAD_INPUT,
    LOST_A_RANK,
    OUT_OF_MEMORY,
    Processes,
    rank_variables,
    start_process,
)
from sweeper.launch.signals import CAUSES
from sweeper.launch.slots import divide_machine
from sweeper.store import files
from sweeper.store.attempt import Attempt
from sweeper.store.folder import RunFolder

_POLL_SECONDS = 0.1


def run_ranks(node: int, run: RunFolder, attempt: int, command: list[str]) -> int:
    """Give the ranks' exit status. They are ended when the supervisor closes standard input."""
    files.look_again(run.attempt(attempt))
    spec = Attempt.find(run, attempt).folder.spec
    (slot,), cache, code = divide_machine([spec]), CompileCache(), Path(__file__).parents[2]
    network = network_towards(os.environ["MASTER_ADDR"])
    ranks = Processes(
        start_process(command, code, slot, cache, sys.stdout.fileno(), network | rank)
        for rank in rank_variables(spec.execution, node)
    )
    while (status := ranks.ended()) is None:
        if select.select([sys.stdin], [], [], _POLL_SECONDS)[0]:
            ranks.kill()
            return 0
    if status not in (0, BAD_INPUT, OUT_OF_MEMORY, LOST_A_RANK):
        cache.clear()  # a half-written entry would fail every start
    return status if status >= 0 else 128 - status


if __name__ == "__main__":
    # The ranks inherit this. Rank zero hears the signals, and tells the others when to stop.
    for number in CAUSES:
        signal.signal(number, signal.SIG_IGN)
    node, run, attempt, *command = sys.argv[1:]
    try:
        sys.exit(run_ranks(int(node), RunFolder(Path(run)), int(attempt), command))
    except InputError as error:
        print(error, file=sys.stderr)
        sys.exit(BAD_INPUT)
