"""How a worker process ends when it cannot go on, and the one line that says why."""

import os
import signal
import sys
import threading
import traceback
from typing import NoReturn

from sweeper.errors import InputError
from sweeper.launch.processes import BAD_INPUT, LOST_A_RANK, LOST_CONTACT, OUT_OF_MEMORY

AFTER_OUT_OF_MEMORY = "queued", "its worker ran out of memory, and starts again with less"
"""The state and cause of the runs that the supervisor is to start again."""


def describe(error: BaseException) -> str:
    line = " ".join(str(error).split())
    # Our own messages end with the way out, so only other errors are cut short.
    return line if isinstance(error, InputError) else f"{type(error).__name__}: {line[:400]}"


def lost_a_rank(error: BaseException) -> bool:
    """Whether a collective has failed. Gloo raises a plain RuntimeError that names its source."""
    kinds = {kind.__name__ for kind in type(error).__mro__}
    return "DistError" in kinds or ("RuntimeError" in kinds and "gloo/transport" in str(error))


def exit_with(error: Exception) -> NoReturn:
    """End the process. The launcher quotes the last line, and does not retry bad input."""
    if lost_a_rank(error):
        print(LOST_CONTACT + describe(error), file=sys.stderr)
        sys.exit(LOST_A_RANK)
    print(traceback.format_exc() + describe(error), file=sys.stderr)
    if type(error).__name__ == "OutOfMemoryError":  # torch's, which need not be imported for this
        sys.exit(OUT_OF_MEMORY)
    sys.exit(BAD_INPUT if isinstance(error, InputError) else 1)


def die_with_parent() -> None:
    """The launcher holds the other end of standard input and never writes to it."""

    def wait() -> None:
        os.read(0, 1)
        os.killpg(0, signal.SIGKILL)

    threading.Thread(target=wait, daemon=True).start()
