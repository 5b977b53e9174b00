"""A worker process: `python -m sweeper.job.worker ROOT PACK RUN:ATTEMPT ...`.

It takes those of the offered attempts that no other worker has taken, PACK at a time.
"""

import gc
import os
import signal
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from sweeper.launch.signals import CAUSES
from sweeper.store.attempt import Attempt
from sweeper.store.root import RunRoot

if TYPE_CHECKING:
    from sweeper.job.host import Host


def main(root_path: str, pack: str, *offers: str) -> None:
    threading.Thread(target=_die_with_parent, daemon=True).start()
    root = RunRoot(root_path)
    pairs = (offer.rpartition(":") for offer in offers)
    attempts = [Attempt(root.folder(run_id), int(number)) for run_id, _, number in pairs]

    gc.disable()  # the imports make millions of objects, none of them garbage
    from sweeper.job.host import Host
    from sweeper.job.journal import Journal
    from sweeper.job.run import describe
    from training.arguments import lora_config

    specs = [attempt.folder.spec for attempt in attempts]
    try:
        host = Host(root, specs, lora_config(specs[0].train.lora), int(pack))
    except Exception as error:  # the supervisor quotes the last line
        sys.exit(traceback.format_exc() + describe(error))
    gc.freeze()
    gc.enable()

    for number in CAUSES:
        signal.signal(number, lambda got, _: setattr(Journal, "signalled", signal.Signals(got)))
    with host.grader:
        host.turns.run(_jobs(host, attempts), int(pack))
    host.ranks.leave()


def _jobs(host: "Host", attempts: list[Attempt]) -> Iterator[Callable[[], None]]:
    from sweeper.job.journal import Journal
    from sweeper.job.run import Job

    def take(attempt: Attempt) -> bool:
        return not Journal.signalled and attempt.take()

    return (Job(host, attempt).run for attempt in attempts if host.ranks.lead(take, attempt))


def _die_with_parent() -> None:
    """The supervisor holds the other end of standard input, and never writes to it."""
    os.read(0, 1)
    os.killpg(0, signal.SIGKILL)


if __name__ == "__main__":
    main(*sys.argv[1:])
