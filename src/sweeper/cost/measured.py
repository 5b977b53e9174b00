"""What the runs in a root have measured: a model's speed on a device, and its lengths."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from sweeper.cost.speed import Batch, Speed, stated_device
from sweeper.store.folder import RunFolder
from sweeper.store.root import RunRoot
from sweeper.store.spec import RunSpec
from sweeper.store.usage import Phase, Sampled, Usage, read_usage

UNREADABLE = (OSError, ValueError, KeyError, TypeError)
"""A run that cannot be read is no measurement. `status` and the report name it."""
_MOST_RUNS = 50


@dataclass(frozen=True)
class Measurement:
    device: str
    runs: int


def stored_runs(root: RunRoot) -> list[RunFolder]:
    """List the trained runs whose settings can be read, the most recently launched first."""
    found = []
    for folder in root.runs():
        with suppress(*UNREADABLE):
            if not folder.spec.baseline:  # Its time and lengths may be another model's.
                found.append(((folder.path / "attempts").stat().st_mtime, folder.spec.id, folder))
    return [folder for *_, folder in sorted(found, key=lambda each: each[:2], reverse=True)]


def calibrated(
    speed: Speed, runs: Sequence[RunFolder], on_gpu: bool, vllm: bool
) -> tuple[Speed, Measurement | None]:
    """Scale each phase of the stated model, so that it gives the time that these runs took.

    Of several kinds of GPU, the one that was used last counts.
    """
    taken: dict[str, float] = defaultdict(float)
    stated: dict[str, float] = defaultdict(float)
    device, used = None, Counter[str]()
    for spec, usage in _attempts(runs):
        suits = (usage.device != "cpu") == on_gpu and usage.vllm == vllm
        if not suits or usage.device != (device := device or usage.device):
            continue
        if spec.id not in used and len(used) == _MOST_RUNS:
            break
        used[spec.id] += 1
        then = replace(
            speed,
            device=stated_device(on_gpu, vllm, usage.threads),
            ranks=usage.ranks,
            memory_share=spec.execution.engine.memory_share or speed.memory_share,
        )
        seconds = {**usage.seconds, "starting": usage.worker_start_seconds}
        for phase, expected in _stated_seconds(then, spec, usage).items():
            taken[phase] += seconds.get(phase, 0)
            stated[phase] += expected
    if not device:
        return speed, None
    factors = {phase: taken[phase] / stated[phase] for phase in stated if taken[phase]}
    return replace(speed, factors=factors), Measurement(device, len(used))


def _attempts(runs: Sequence[RunFolder]) -> Iterator[tuple[RunSpec, Usage]]:
    for folder in runs:
        for usage in reversed(read_usage(folder).values()):
            if usage.training.tokens or usage.evaluation.tokens:
                yield folder.spec, usage


def _stated_seconds(speed: Speed, spec: RunSpec, usage: Usage) -> dict[Phase, float]:
    seconds: dict[Phase, float] = {"starting": speed.device.worker_start}
    if steps := _batch(usage.training, spec.train.max_tokens):
        seconds["sampling"] = speed.sampling(steps, spec.train, usage.pack)
        if rounds := _batch(usage.resampling, spec.train.max_tokens):
            seconds["sampling"] += speed.sampling(rounds, spec.train, usage.pack)
        seconds["updating"] = speed.updating(steps, spec.train, spec.reward.needs_log_probs)
        seconds["updating"] += speed.saving(spec, steps.requests, usage.wall_seconds)
    if parts := _batch(usage.evaluation, spec.evaluation.sampling.max_tokens):
        seconds["evaluating"] = speed.evaluating(parts, usage.pack)
    return seconds


def _batch(sampled: Sampled, limit: int) -> Batch | None:
    if not (sampled.requests and sampled.completions):
        return None
    size, length = sampled.completions / sampled.requests, sampled.tokens / sampled.completions
    return Batch(sampled.requests, size, length, limit)
