"""Passing SLURM's signals to a job that has several nodes.

SLURM sends its warnings to every process of a job's steps, and an srun that gets TERM kills its own
step. So a job that starts steps on other nodes runs outside any step, where no warning arrives. A
small step beside it, `python -m sweeper.launch.signal_relay PID`, passes them on.
"""

import os
import select
import signal
import subprocess
import sys
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path

import psutil

from sweeper.launch import allocation
from sweeper.launch.environment import frozen_python
from sweeper.launch.signals import CAUSES

_POLL_SECONDS = 0.2


def relayed_signals() -> AbstractContextManager[object]:
    if allocation.size() == 1:
        return nullcontext()
    relay = [*frozen_python(Path(__file__).parents[2]), __name__, str(os.getpid())]
    command = allocation.on_node(allocation.this_node(), relay)
    return subprocess.Popen(command, stdin=subprocess.PIPE)


def relay_to(job: psutil.Process) -> None:
    """Pass signals on until the job closes standard input, or ends.

    When SLURM gives up a node, it kills srun and the input stays open. A relay that stayed would
    keep the job alive there, and SLURM would then drain the node and hold the requeued job.
    """

    def pass_on(number: int, _frame: object) -> None:
        with suppress(psutil.NoSuchProcess):
            job.send_signal(number)

    for number in CAUSES:
        signal.signal(number, pass_on)
    while job.is_running():
        if select.select([sys.stdin], [], [], _POLL_SECONDS)[0]:
            return


if __name__ == "__main__":
    relay_to(psutil.Process(int(sys.argv[1])))
