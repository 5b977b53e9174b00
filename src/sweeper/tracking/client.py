"""The W&B client, set up to send nothing that we did not hand it, and never to wait for ever."""

import atexit
import os
import threading
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from typing import Any

import psutil

from evaluation.errors import InputError

# The client reads this on import, and passes it to its background process.
os.environ["WANDB_ERROR_REPORTING"] = "false"

import wandb

PRIVATE: dict[str, Any] = {
    "console": "off",
    "disable_code": True,
    "disable_git": True,
    "save_code": False,
    "host": "sweeper",
    "program": "sweeper",
    "sagemaker_disable": True,
    "x_disable_machine_info": True,
    "x_disable_meta": True,
    "x_disable_stats": True,
    "x_save_requirements": False,
    "silent": True,
}
REQUEST_SECONDS = 30
open_runs: set[str] = set()
"""The ids of the runs that were opened, or are being opened, and have not been ended."""
_login = threading.Lock()


class Unreachable(InputError):
    """W&B did not answer as it should."""


@cache
def start(mode: str) -> None:
    """Start the client's background process. It ends by itself if this one is killed."""
    wandb.setup(wandb.Settings(mode=mode, **PRIVATE))
    atexit.register(stop)


def stop() -> None:
    """End the background process. Left to the client, it would wait out an outage, and mark
    every open run as finished."""
    start.cache_clear()
    atexit.unregister(stop)
    for child in psutil.Process().children():
        with suppress(psutil.NoSuchProcess):
            if open_runs and child.name() == "wandb-core":
                child.kill()
    open_runs.clear()
    with suppress(Exception, SystemExit):
        wandb.teardown()


def connect() -> "wandb.Api":
    """The public API, with the stored key. It never asks for one: a job has nobody to answer."""
    from wandb.sdk.lib import wbauth

    with _login:
        start("online")
        host = wandb.setup().settings.base_url
        if not wbauth.authenticate_session(host=host, source="sweeper", prompt=False):
            raise InputError("There is no W&B key. Run `wandb login`, or set WANDB_API_KEY.")
    return wandb.Api(timeout=REQUEST_SECONDS)


def history(run: Any, keys: list[str] | None = None) -> Iterator[dict[str, Any]]:
    """Every row of a run that the API returned. `history()` would sample, and the cache of
    `scan_history()` is never refreshed."""
    return run.scan_history(keys=keys, use_cache=False)


def find_run(api: "wandb.Api", path: str) -> Any:
    """The run at entity/project/id, or None."""
    from wandb.apis.public.runs import RunNotFoundError

    try:
        return api.run(path)
    except wandb.CommError as error:
        if isinstance(error.exc, RunNotFoundError):
            return None
        raise
