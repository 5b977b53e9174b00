"""A worker process: `python -m sweeper.worker ROOT PACK ECONOMY RUN:ATTEMPT ...`.

It takes those of the offered attempts that no other worker has taken, PACK at a time.
ECONOMY counts how often an earlier worker ran out of memory on these runs.
"""

import gc
import os
import signal
import sys

from sweeper.launch.processes import LOADS_BASELINE, OUT_OF_MEMORY
from sweeper.launch.signals import CAUSES
from sweeper.store.attempt import Attempt
from sweeper.store.root import RunRoot
from sweeper.worker.failures import AFTER_OUT_OF_MEMORY, die_with_parent, exit_with


def main(root_path: str, pack: str, economy: str, *offers: str) -> None:
    die_with_parent()
    root = RunRoot(root_path)
    pairs = (offer.rpartition(":") for offer in offers)
    attempts = [Attempt.find(root.folder(run_id), int(number)) for run_id, _, number in pairs]

    gc.disable()  # The imports make millions of objects, and none of them is garbage.
    from sweeper.training.arguments import lora_config
    from sweeper.worker.baseline import baseline_context
    from sweeper.worker.context import WorkerContext
    from sweeper.worker.heartbeat import Heartbeat
    from sweeper.worker.life import RunLife

    specs = [attempt.folder.spec for attempt in attempts]
    try:
        if os.environ.get(LOADS_BASELINE):
            context = baseline_context(root, specs[0], int(economy))
        else:
            first = specs[0]
            lora = lora_config(first.train.lora) if first.train.lora else None
            whole = first.trains_all_weights
            context = WorkerContext(root, specs, lora, int(pack), int(economy), whole)
    except Exception as error:
        exit_with(error)
    gc.freeze()
    gc.enable()

    def take(attempt: Attempt) -> bool:
        return not Heartbeat.stop_all and attempt.take()

    def stop_all(number: int, _: object) -> None:
        Heartbeat.stop_all = "interrupted", CAUSES[signal.Signals(number)]

    for number in CAUSES:
        signal.signal(number, stop_all)
    taken = (attempt for attempt in attempts if context.ranks.on_rank_zero(take, attempt))
    try:
        with context.grader:
            context.scheduler.run((RunLife(context, a).carry_out for a in taken), int(pack))
    except Exception as error:
        exit_with(error)
    context.ranks.leave()
    if Heartbeat.stop_all == AFTER_OUT_OF_MEMORY:
        sys.exit(OUT_OF_MEMORY)


if __name__ == "__main__":
    main(*sys.argv[1:])
