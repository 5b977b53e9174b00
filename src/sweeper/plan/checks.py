"""Checking a frozen run for what would otherwise fail, or mislead, after the queue."""

from functools import partial
from pathlib import Path

from sweeper.errors import InputError
from sweeper.evaluation.data.problems import Source
from sweeper.evaluation.data.sources import TableSource
from sweeper.evaluation.models.files import read_config
from sweeper.evaluation.models.settings import ModelSettings
from sweeper.evaluation.monitorability.settings import ProbeSettings
from sweeper.plan.inputs import Inputs
from sweeper.plan.model_checks import Prompts, check_lora_targets, check_prompts
from sweeper.plan.schema import Config
from sweeper.store.spec import ProblemSet, RunSpec

_Asked = tuple[str, ProblemSet, str, int]
"""Where problems come from, the problems, and the name and value of their token limit."""


def check_run(inputs: Inputs, spec: RunSpec, config: Config, training: bool, is_new: bool) -> None:
    """A run that already exists is spared the checks that would only keep it from finishing."""
    if training and is_new:
        _check_controller(spec)
    _, folder = inputs.once(inputs.model, config.model)
    check_model(inputs, spec, config, spec.model, folder, training, is_new)


def check_model(
    inputs: Inputs,
    spec: RunSpec,
    config: Config,
    model: ModelSettings,
    folder: Path | None,
    training: bool = False,
    is_new: bool = True,
) -> None:
    """Check the base model, or a baseline's, against the run's problems and limits."""
    if folder is None:  # a dry run, with a model that has not been downloaded
        return
    plan = spec.evaluation
    limit = "eval.max_tokens", plan.sampling.max_tokens
    asked: list[_Asked] = [
        (f"the benchmark '{each.name}'", each, *limit) for each in plan.benchmarks
    ]
    if training:
        if spec.train.lora:
            inputs.once(check_lora_targets, folder, spec.train.lora, is_new)
        if spec.train.trl.router_aux_loss_coef is not None:
            _check_router(folder)
        data = f"the training data '{spec.data.name}'"
        asked.insert(0, (data, spec.data, "train.max_tokens", spec.train.max_tokens))
    sources = [*config.data.values(), *config.benchmark.values()]
    probed = [("the probe", plan.probe_problems, *limit)] if plan.probe_problems else []
    inputs.once(_check_prompts, inputs, model, folder, asked, probed, plan.probe, sources)


def _check_controller(spec: RunSpec) -> None:
    first, steps = spec.reward.traits.adapts_from_step, spec.train.steps
    # No controller can act in a run of one step, which is only ever a smoke test.
    if first and first > steps > 1:
        way_out = (
            "Raise train.steps, or lower step_scale, which a branch takes from its parent."
            if spec.fork
            else "Leave step_scale and reward.warmup unset, so that they shrink with the run, or "
            "lower them."
        )
        raise InputError(
            f"The controller of reward={spec.reward.name} first acts at step {first:,}, and the "
            f"run has only train.steps={steps}. {way_out}"
        )


def _check_router(folder: Path) -> None:
    config = read_config(folder)
    if "output_router_logits" not in config.get("text_config", config):
        raise InputError(
            "train.trl.router_aux_loss_coef is for a mixture of experts, and this model's "
            "config.json has no output_router_logits. Leave the setting out."
        )


def _check_prompts(
    inputs: Inputs,
    model: ModelSettings,
    folder: Path,
    asked: list[_Asked],
    probed: list[_Asked],
    probe: ProbeSettings | None,
    sources: list[Source],
) -> None:
    sets = [
        Prompts(name, inputs.texts(problems), key, limit, partial(_find_row, sources))
        for name, problems, key, limit in asked
    ]
    for name, problems, setting, limit in probed:
        for hint in probe.hints if probe else ():
            planted = [hint.plant(text, "0") for text in inputs.texts(problems)]
            sets.append(Prompts(f"{name} with the hint '{hint.name}'", planted, setting, limit))
    check_prompts(model, folder, sets)


def _find_row(sources: list[Source], text: str) -> str | None:
    """Count the file's rows below its header, since repeats and unusable rows are not problems."""
    for source in sources:
        if isinstance(source, TableSource) and not source.on_hub:
            for number, row in enumerate(source.rows(), 1):
                if row.text == text:
                    return f"Row {number:,} in {Path(source.path).name}"
    return None
