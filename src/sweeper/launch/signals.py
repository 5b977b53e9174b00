"""The signals that ask a run to save and stop."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager

CAUSES = {
    signal.SIGINT: "stopped by Ctrl-C",
    signal.SIGHUP: "its terminal was closed",
    signal.SIGTERM: "its job or process was cancelled or preempted",
    signal.SIGUSR2: "its job was about to reach its time limit or be preempted",
}


@contextmanager
def caught() -> Iterator[list[signal.Signals]]:
    """Collect these signals instead of dying of them. One that `nohup` ignores stays ignored."""
    received: list[signal.Signals] = []
    previous = {
        number: signal.signal(number, lambda got, _: received.append(signal.Signals(got)))
        for number in CAUSES
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN
    }
    try:
        yield received
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
