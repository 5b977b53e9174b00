"""Passing SLURM's signals to a job that has several nodes.

SLURM sends its warnings to every process of a job's steps, and an srun that gets TERM kills its own
step. So a job that starts steps on other nodes runs outside any step, where no warning arrives. A
small step beside it, `python -m sweeper.launch.signal_relay PID`, passes them on.
"""

import os
import signal
import subprocess
import sys
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from sweeper.launch import allocation
from sweeper.launch.environment import frozen_python
from sweeper.launch.signals import CAUSES


def relayed_signals() -> AbstractContextManager[object]:
    if allocation.size() == 1:
        return nullcontext()
    relay = [*frozen_python(Path(__file__).parents[2]), __name__, str(os.getpid())]
    command = allocation.on_node(allocation.this_node(), relay)
    return subprocess.Popen(command, stdin=subprocess.PIPE)


if __name__ == "__main__":
    for number in CAUSES:
        signal.signal(number, lambda got, _: os.kill(int(sys.argv[1]), got))
    sys.stdin.read()
