"""Which runs share a line of the dashboard."""

import json
from collections.abc import Sequence
from typing import Any

from sweeper.store.condition import FINE_TUNING
from sweeper.tracking import names

Config = dict[str, Any]

# A branch's `parent` is a run's id, so it differs between seeds. `condition` names the parent.
# It also names the kind of fine-tuning, a key that earlier uploads lack.
_NOT_GROUPED = {"seed", "parent", FINE_TUNING, names.RUN_ID, names.CONDITION_HASH}


def grouping(configs: Sequence[Config]) -> list[str]:
    """Give the config keys by which only the seeds of one condition share a line.

    The settings that vary make the legend readable. The hash keeps apart the runs that come later.
    """

    def lines(keys: Sequence[str]) -> int:
        return len({json.dumps([config.get(key) for key in keys]) for config in configs})

    others = {key for config in configs for key in config} - _NOT_GROUPED
    # Of the keys that vary together, the first is taken. A hash says least, so it comes last.
    in_order = sorted(others, key=lambda key: (key in ("data", names.EVALUATION_HASH), key))
    keys = [names.CONDITION, "model"] if lines(["model"]) > 1 else [names.CONDITION]
    for key in ("profile", *in_order):
        if lines([*keys, key]) > lines(keys):
            keys.append(key)
    return [*keys, names.CONDITION_HASH]
