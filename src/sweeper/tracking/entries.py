"""A run's record as W&B history rows, called entries.

Every entry has a unique name. So a writer can tell which entries a W&B run is missing, and an entry
that arrives twice does no harm. `sweeper.collect.mirrored` turns entries back into a run.
"""

import json
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from statistics import fmean
from typing import Any

from sweeper.evaluation.results import OVERTHINKING
from sweeper.settings import digest
from sweeper.store.condition import FULL_FINE_TUNING, PROBE_SETTING, fine_tuning, settings_of
from sweeper.store.files import read_appended
from sweeper.store.folder import RunFolder
from sweeper.store.rollouts import kept_steps, step_path
from sweeper.store.spec import BUDGETS, PROBE, RunSpec
from sweeper.store.training_rows import Rewinds, last_rewind
from sweeper.tracking import names, public
from sweeper.tracking.identity import wandb_folder

Entry = dict[str, Any]


def spec_entry(spec: RunSpec, attempt: int, sweeps: Sequence[str]) -> Entry:
    """Its name depends on the sweeps, so a run that joins a sweep is reopened and gets its tag."""
    shared = public.public_spec(spec).model_dump(mode="json")
    return _entry(f"spec/{attempt}/{digest(shared, sweeps)}", shared)


def environment_entries(folder: RunFolder) -> Iterator[Entry]:
    for number, environment in enumerate(folder.environments(), 1):
        shared = public.public_environment(environment)
        yield _entry(f"environment/{number}/{digest(shared)}", shared)


def step_entry(row: Mapping[str, Any]) -> Entry:
    row = public.public_row(row)
    numbers = {name: value for name, value in row.items() if type(value) in (int, float)}
    rest = {name: value for name, value in row.items() if name not in numbers}
    flag = int(not all(map(math.isfinite, numbers.values())))
    name = f"step/{row['attempt']}/{row['step']}"
    return {**numbers, names.NON_FINITE: flag, **_entry(name, rest)}


def result_entry(
    result: Mapping[str, Any], primary: str, base: float | None, rewinds: Rewinds | None = None
) -> Entry:
    """`base` is the base model's accuracy on the primary benchmark.

    W&B cannot delete rows. So after a rewind a result's name has that attempt in it, and a reader
    drops the results that the rewind made void.
    """
    result = public.public_result(result)
    benchmark = result["benchmark"]
    rewind = last_rewind(rewinds or {}, result["step"])
    entry_name = f"result/{result['step']}/{digest(result)}" + (f"/{rewind}" if rewind else "")
    if benchmark == PROBE:
        charted = {f"probe/{name}": value for name, value in result["summary"].items()}
    elif benchmark == BUDGETS:
        shares = zip(result["budgets"], result["problem_correct"], strict=True)
        charted = {f"budget/{budget}/accuracy": 100 * fmean(each) for budget, each in shares}
    else:
        charted = {f"benchmark/{benchmark}/{name}": result[name] for name in ("accuracy", "tokens")}
    if benchmark == primary:
        charted |= {names.ACCURACY: result["accuracy"], names.TOKENS: result["tokens"]}
        charted |= {f"eval/{name}": result.get(name) for name in OVERTHINKING}
        if base is not None:
            charted |= {names.BASE_ACCURACY: base, names.CHANGE: result["accuracy"] - base}
    return {
        names.STEP: result["step"],
        **{name: value for name, value in charted.items() if value is not None},
        **_entry(entry_name, result),
    }


def rollout_entries(folder: RunFolder, steps: Iterable[int]) -> Iterator[Entry]:
    """The text is large, so the writer reads it only for an entry that W&B lacks.

    A step that was trained again has other text, and so by its size another name.
    """
    for step in steps:
        with suppress(FileNotFoundError):  # A live run removes steps to stay within its budget.
            size = step_path(folder, step).stat().st_size
            yield {names.STEP: step, **_entry(f"{names.ROLLOUTS}/{step}/{size}", {})}


def alert_entry(alert: Mapping[str, str]) -> Entry:
    shared = {"title": alert["title"], "text": alert["text"]}
    return _entry(f"alert/{digest(shared)}", shared)


def end_name(attempt: int, state: str) -> str:
    return f"end/{attempt}/{state}"


def end_entry(attempt: int, state: str, entries_before: int) -> Entry:
    """The count lets a reader see that W&B returned less than it was sent."""
    return _entry(end_name(attempt, state), {"entries": entries_before})


def recorded_entries(folder: RunFolder, attempt: int, sweeps: Sequence[str]) -> Iterator[Entry]:
    """The entries for everything in the run folder so far, except how the run ended."""
    yield spec_entry(folder.spec, attempt, sweeps)
    yield from environment_entries(folder)
    rewinds = folder.rewinds()
    yield from (_entry(f"rewind/{number}/{step}", {}) for number, step in rewinds.items())
    yield from map(step_entry, folder.rows())
    results, primary = folder.results(), folder.spec.primary.name
    base = base_accuracy(results, primary)
    yield from (result_entry(result, primary, base, rewinds) for result in results)
    if folder.spec.wandb.rollouts:
        yield from rollout_entries(folder, kept_steps(folder))
    if alerts_path(folder).exists():
        yield from map(alert_entry, read_appended(alerts_path(folder))[0])


def base_accuracy(results: Sequence[Mapping[str, Any]], primary: str) -> float | None:
    found = (r["accuracy"] for r in results if (r["benchmark"], r["step"]) == (primary, 0))
    return next(found, None)


def alerts_path(folder: RunFolder) -> Path:
    return wandb_folder(folder) / "alerts.jsonl"


def run_config(spec: RunSpec) -> dict[str, Any]:
    """The settings to filter and group by. W&B reads a dot as nesting, so ours become `_`."""
    spec = public.public_spec(spec)
    options, traits = spec.reward.options, spec.reward.traits
    symbols = traits.symbols | ({"ratio": "ρ"} if traits.target_ratio else {})
    defining = [
        f"{symbols.get(name, name)}={options[name]}"
        for name in traits.defining_options
        if name in options
    ]
    if spec.parent:
        defining.append(f"from {spec.parent.label}")
    if spec.recipe:
        defining.append(f"recipe={spec.recipe_label}")
    if spec.trains_all_weights:
        defining.append(f"({FULL_FINE_TUNING})")
    condition = spec.baseline.title if spec.baseline else " ".join([spec.reward.name, *defining])
    return {
        **{name.replace(".", "_"): value for name, value in spec.settings_in_full.items()},
        **fine_tuning(spec),
        names.RUN_ID: spec.id,
        names.EVALUATION_HASH: spec.evaluation_hash,
        names.CONDITION: condition,
        names.CONDITION_HASH: digest(settings_of(spec, [PROBE_SETTING])),
        "beta": options.get("beta"),
        "target_ratio": traits.target_ratio,
        "seed": None if spec.baseline else spec.seed,
        "recipe": None if spec.baseline else spec.recipe_label,
        "profile": spec.profile,
        "model": spec.model.name,
    }


def _entry(name: str, payload: Mapping[str, Any]) -> Entry:
    text = {names.PAYLOAD: json.dumps(payload, separators=(",", ":"))} if payload else {}
    return {names.ENTRY: name, **text}
