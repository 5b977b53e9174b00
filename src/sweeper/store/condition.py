"""The settings that the seeds of one condition share. Reports and W&B pool runs by them."""

from collections.abc import Sequence

from sweeper.settings import digest
from sweeper.store.spec import RunSpec

_BATCH_SIZE, PROBE_SETTING = "eval.batch_size", "eval.probe"
FINE_TUNING, FULL_FINE_TUNING = "fine_tuning", "full fine-tuning"


def fine_tuning(spec: RunSpec) -> dict[str, object]:
    """Say which weights are trained, as a setting that runs with and without LoRA both have."""
    return {} if spec.baseline else {FINE_TUNING: "LoRA" if spec.train.lora else "full"}


def evaluation_settings(spec: RunSpec) -> dict[str, object]:
    """The settings in which two evaluations of one trained run can differ."""
    plan = spec.evaluation
    primary, *others = (benchmark.name for benchmark in plan.benchmarks)
    probe = None
    if plan.probe and plan.probe_problems:
        probe = digest(plan.probe_problems.fingerprint, plan.probe.identity())
    return {
        "grader": plan.grader,
        "grader_timeout": plan.grader_timeout,
        **{f"eval.{name}": value for name, value in plan.sampling.model_dump().items()},
        "eval.every": plan.every,
        "eval.seed": plan.seed,
        _BATCH_SIZE: plan.batch_size,
        "benchmark": "+".join([primary, *sorted(others)]),
        **{f"benchmark.{b.name}.problems": b.fingerprint for b in plan.benchmarks},
        **{f"benchmark.{b.name}.grader": b.grader_label for b in plan.benchmarks},
        **{f"benchmark.{b.name}.samples": b.samples for b in plan.benchmarks},
        PROBE_SETTING: probe,
    }


def settings_of(spec: RunSpec, named: Sequence[str] = ()) -> dict[str, object]:
    """Every setting but the seed that decides a run's weights, its scores and its verdict.

    The batch size and the probe decide none of them, so each is included only if it is `named`.
    """
    settings = {**spec.settings_in_full, **evaluation_settings(spec)}
    for name in {_BATCH_SIZE, PROBE_SETTING}.difference(named):
        del settings[name]
    if spec.baseline:
        del settings["eval.every"]
    return settings | _lineage(spec)


def _lineage(spec: RunSpec) -> dict[str, object]:
    """Describe a branch's parent by its settings, since its id would tell the seeds apart."""
    if not spec.parent:
        return {}
    parent = spec.parent.run
    in_label = (f"reward.{option}" for option in parent.reward.traits.defining_options)
    left_out = {"reward", "reward._target_", "data", *in_label}  # Its data is the branch's.
    settings = (parent.settings_in_full | _lineage(parent)).items()
    return {"parent": spec.parent.label} | {
        f"parent.{name}": value for name, value in settings if name not in left_out
    }
