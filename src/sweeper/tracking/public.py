"""What may leave a run folder. Everything that is sent to W&B is built from these lists.

A field that no list names is not sent. A test fails until a new field of `RunSpec` is listed.
"""

import re
from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel

from sweeper.evaluation.budgets.settings import BudgetSettings, ForcedAnswer
from sweeper.evaluation.models.settings import ModelSettings, Weights
from sweeper.evaluation.monitorability.settings import (
    EarlyAnswers,
    Hint,
    JudgeSettings,
    ProbeSettings,
)
from sweeper.evaluation.sampling.settings import EngineSettings, Sampling
from sweeper.settings import digest
from sweeper.store.baseline import Baseline
from sweeper.store.spec import (
    BRANCH_MARK,
    Benchmark,
    EvaluationPlan,
    Execution,
    Parent,
    ProblemSet,
    RewardSpec,
    RunSpec,
    WandbSettings,
)
from sweeper.training.rewards.traits import Traits
from sweeper.training.settings import Lora, Recipe, TrainSettings
from sweeper.training.trl_options import CosineOptions, TrlOptions

SENT: dict[type[BaseModel], str] = {
    RunSpec: "format sweep profile seed model data reward train evaluation execution wandb "
    "recipe baseline first_format parent",
    Parent: "run step before_onset",
    Baseline: "name title model adapter other_tokenizer",
    Weights: "revision",
    ModelSettings: "revision dtype chat prompt system_prompt template_options "
    "think_open think_close thinks",
    ProblemSet: "name fingerprint size columns graders",
    Benchmark: "name fingerprint size columns graders title samples overlap shares",
    RewardSpec: "name target version title traits format_weight needs_log_probs",
    Traits: "defining_options symbols reports_best fixed_correct_only target_ratio reference "
    "adapts_from_step",
    TrainSettings: "steps prompts group_size max_tokens temperature kl loss normalize "
    "learning_rate schedule warmup weight_decay adam_betas max_grad_norm lora micro_batch "
    "passes mini_batches clip clip_high importance_level mask_truncated resample_rounds trl "
    "activation_checkpointing",
    Recipe: "name changes",
    TrlOptions: " ".join(TrlOptions.model_fields),  # numbers, and an optimiser's name
    CosineOptions: "num_cycles min_lr_rate",
    Lora: "rank alpha dropout targets",
    EvaluationPlan: "every sampling seed batch_size grader grader_timeout benchmarks probe "
    "probe_problems budgets",
    BudgetSettings: "tokens base_tokens answer",
    ForcedAnswer: "lead max_tokens",
    Sampling: "max_tokens temperature top_p top_k",
    ProbeSettings: "problems hints answer_range sentence_end deletions early judge",
    Hint: "name text words",
    EarlyAnswers: "problems cuts lead max_tokens",
    JudgeSettings: "revision dtype prompt window max_tokens",
    Execution: "device ranks workers pack engine checkpoint_minutes stop_collapsed_after "
    "rollouts_mb keep_optimiser nodes",
    EngineSettings: "backend memory_share drafts",
    WandbSettings: "mode rollouts",
}
"""The fields of each kind of settings that are sent as they are.

A field that enters the evaluation keys must be here, or reports from W&B would find no results.
"""

WITHHELD: dict[type[BaseModel], dict[str, Any]] = {
    RunSpec: {"id": lambda spec: public_id(spec), "overrides": lambda _: []},
    ModelSettings: {"name": lambda model: model.label},
    Weights: {"name": lambda adapter: adapter.label},
    JudgeSettings: {"name": lambda judge: judge.name and judge.model.label},
    RewardSpec: {"options": lambda reward: public_options(reward.options)},
    WandbSettings: {"entity": lambda _: None, "project": lambda _: ""},
}
"""The fields that can be private, each with a function that gives what is sent in its place."""

ENVIRONMENT = ("code", "python", "packages", "device", "ranks", "engine", "grader")
RESULT_TEXTS = ("benchmark", "key", "problem_levels")
"""Besides these, only numbers are sent of a result."""

_PRIVATE_NAME = re.compile(
    r"secret|passw|credential|(key|token|path|file|dir|folder|url|uri|host)(?![a-z])"
    r"|(?<![a-z])(auth|authorization|bearer|cookie|pwd|pat|keys|endpoint|server|address|email"
    r"|user|login|(user|host|file)name|paths|files|directory)(?![a-z])"
)
_SECRET_NUMBER_NAME = re.compile(r"secret|passw|(key|(?<!per_)token|(?<![a-z])pin)$")
_PRIVATE_TEXT = re.compile(
    r"""(?<![^\s=,:;'"(\[])(~\w*|\.\.?|\$\{?\w+\}?)?/[^\s>] # /data/a, ~/a, ../a or $HOME/a
    | ^[\w.-]+/([\w.-]+/|[\w.-]+\.[a-z]\w*$)               # a/b/c or a/b.json; not a Hub id
    | ^[A-Za-z]:\\ | :// | \w@[\w-]+[.:]\w                 # a Windows path, a URL or a login
    | (?<![\w-])(hf_|sk-|ghp_|Bearer\ )[\w-]{4}            # a well-known kind of access token
    """,
    re.VERBOSE,
)


def public_spec(spec: RunSpec) -> RunSpec:
    """The spec as W&B gets it. It has the same evaluation keys, so it finds the same results."""
    return RunSpec.model_validate(_listed(spec))


def public_id(spec: RunSpec) -> str:
    """The run's id, without the values of its defining options if one of them is private."""
    options, shown = spec.reward.options, public_options(spec.reward.options)
    if all(shown.get(name) == options.get(name) for name in spec.reward.traits.defining_options):
        return spec.id
    fork = f"{BRANCH_MARK}{spec.fork}" if spec.parent else ""
    return f"{spec.reward.name}{fork}-s{spec.seed}-{spec.id.rpartition('-')[2]}"


def public_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """A reward's options. A private value becomes its hash, which still tells runs apart."""
    return {
        name: f"withheld-{digest(value)}" if _is_private(name, value) else value
        for name, value in options.items()
    }


def public_environment(environment: Mapping[str, Any]) -> dict[str, Any]:
    return {name: environment[name] for name in ENVIRONMENT if name in environment}


def public_row(row: Mapping[str, Any]) -> dict[str, Any]:
    """The numbers of a training row."""
    return {name: value for name, value in row.items() if _is_numeric(value)}


def public_result(result: Mapping[str, Any]) -> dict[str, Any]:
    return {name: x for name, x in result.items() if name in RESULT_TEXTS or _is_numeric(x)}


def _listed(value: Any) -> Any:
    """Settings as plain values, with only the fields that the lists name."""
    if isinstance(value, list | tuple):
        return [_listed(item) for item in value]
    if isinstance(value, dict):
        return {name: _listed(item) for name, item in value.items()}
    if not isinstance(value, BaseModel):
        return value
    sent = SENT.get(type(value), "").split()
    replaced = {name: replace(value) for name, replace in WITHHELD.get(type(value), {}).items()}
    return {name: _listed(item) for name, item in value if name in sent} | replaced


def _is_private(name: str, value: Any) -> bool:
    if isinstance(value, dict):
        return any(
            _PRIVATE_TEXT.search(key) or _is_private(f"{name}.{key}", item)
            for key, item in value.items()
        )
    if isinstance(value, list):
        return any(_is_private(name, item) for item in value)
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).casefold()
    if isinstance(value, str):
        if re.fullmatch(r"withheld-[0-9a-f]{12}", value):
            return False
        return bool(_PRIVATE_NAME.search(words) or _PRIVATE_TEXT.search(value))
    # A number in `token_budget` is a setting, but a password can be a number too.
    return type(value) is int and bool(_SECRET_NUMBER_NAME.search(words))


def _is_numeric(value: Any) -> bool:
    """Whether it is a number or None, or a list or dictionary of those at any depth."""
    if isinstance(value, dict):
        return all(map(_is_numeric, value.values()))
    if isinstance(value, list | tuple):
        return all(map(_is_numeric, value))
    return value is None or isinstance(value, int | float)
