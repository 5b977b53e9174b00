"""Every field of TRL's `GRPOConfig`: those that `train.trl` passes on, and why the rest cannot be.

TRL and transformers are pinned, and a test holds these lists and defaults to theirs. So a plan
checks names and values without importing either.
"""

from fnmatch import fnmatchcase
from typing import Any, Literal

from pydantic import model_validator

from sweeper.errors import suggest
from sweeper.settings import Settings, added

_OWN_SETTINGS = {
    "max_steps num_train_epochs": "train.steps",
    "generation_batch_size": "train.prompts",
    "num_generations": "train.group_size",
    "max_completion_length vllm_max_model_length": "train.max_tokens",
    "temperature": "train.temperature",
    "beta": "train.kl",
    "loss_type": "train.loss",
    "scale_rewards": "train.normalize",
    "num_iterations": "train.passes",
    "steps_per_generation": "train.mini_batches",
    "epsilon": "train.clip",
    "epsilon_high": "train.clip_high",
    "importance_sampling_level": "train.importance_level",
    "mask_truncated_completions": "train.mask_truncated",
    "learning_rate": "train.learning_rate",
    "lr_scheduler_type": "train.schedule",
    "warmup_steps": "train.warmup",
    "weight_decay": "train.weight_decay",
    "adam_beta1 adam_beta2": "train.adam_betas",
    "max_grad_norm": "train.max_grad_norm",
    "disable_dropout": "train.lora.dropout=0, if the run has LoRA",
    "per_device_train_batch_size gradient_accumulation_steps auto_find_batch_size "
    "torch_empty_cache_steps pad_to_multiple_of": "train.micro_batch",
    "gradient_checkpointing*": "train.activation_checkpointing",
    "seed data_seed shuffle_dataset train_sampling_strategy": "seed",
    "bf16 fp16": "model.dtype",
    "model_init_kwargs trust_remote_code": "the model.* settings",
    "chat_template_kwargs": "+model.template_options.NAME=VALUE",
    "use_cpu": "run.device",
    "use_vllm": "run.engine.backend",
    "vllm_gpu_memory_utilization": "run.engine.memory_share",
    "ddp_* fsdp* deepspeed ds3_* accelerator_config parallelism_config local_rank "
    "average_tokens_across_devices vllm_tensor_parallel_size": "run.ranks",
    "output_dir": "root",
    "run_name": "name",
    "report_to project trackio_*": "the wandb.* settings",
    "save_* enable_jit_checkpoint": "run.checkpoint_minutes and eval.every",
    "eval_* *_eval *_eval_* do_predict prediction_loss_only include_for_metrics "
    "load_best_model_at_end metric_for_best_model greater_is_better": "the eval.* settings",
    "reward_weights multi_objective_aggregation": "one reward that combines its own terms",
    "push_to_hub hub_*": "`sweeper export`, and upload the folder that it writes",
}
_REFUSED = {
    **{names: f"sweeper decides it. Use {own}" for names, own in _OWN_SETTINGS.items()},
    "top_p top_k min_p repetition_penalty generation_kwargs cache_implementation use_cache vllm_* "
    "use_transformers_* transformers_continuous_batching_config max_tool_calling_iterations": (
        "it would do nothing, because sweeper's engine samples and TRL does not. Training samples "
        "from the whole distribution at train.temperature, and evaluation by the eval.* settings"
    ),
    "resume_from_checkpoint ignore_data_skip restore_callback_states_from_checkpoint do_train": (
        "sweeper starts and resumes runs. To resume one, repeat its command"
    ),
    "log_* logging_* num_completions_to_print disable_tqdm debug skip_memory_metrics "
    "include_num_input_tokens_seen": "it would do nothing, because the run folder is the record",
    "dataloader_* remove_unused_columns label_names length_column_name": (
        "sweeper feeds the problems to the trainer. Choose them with data="
    ),
    "tf32 full_determinism torch_compile* use_liger_kernel liger_kernel_config "
    "cast_lm_head_to_fp32": (
        "it would change the process or the base model, which runs and the sampler share"
    ),
    "sync_ref_model ref_model_*": "the KL reference is always the base model",
    "use_adaptive_entropy entropy_coef_* entropy_target": (
        "checkpoints do not hold its state, so a resumed run would differ. Use "
        "train.trl.entropy_coef"
    ),
    "optim_args optim_target_modules": "the optimisers of train.trl.optim keep their defaults",
    "label_smoothing_factor neftune_noise_alpha": "it is meant for supervised training",
}
"""By the fields' names, in which `*` is any text. The first match counts."""


def refusal(name: str) -> str | None:
    """Say why a field of `GRPOConfig` cannot be passed on."""
    for patterns, reason in _REFUSED.items():
        if any(fnmatchcase(name, pattern) for pattern in patterns.split()):
            return reason
    return None


class CosineOptions(Settings):
    num_cycles: float = added(0.5, gt=0)
    min_lr_rate: float = added(0.0, ge=0, lt=1)


class TrlOptions(Settings):
    """The names, meanings and defaults are TRL's."""

    delta: float | None = added(None, gt=1)
    off_policy_mask_threshold: float | None = added(None, ge=0)
    top_entropy_quantile: float = added(1.0, ge=0, le=1)
    entropy_coef: float = added(0.0)
    use_bias_correction_kl: bool = added(True)
    router_aux_loss_coef: float | None = added(None, ge=0)
    sapo_temperature_pos: float = added(1.0, gt=0)
    sapo_temperature_neg: float = added(1.05, gt=0)
    vespo_k_pos: float = added(2.0, ge=0)
    vespo_lambda_pos: float = added(3.0, ge=0)
    vespo_k_neg: float = added(3.0, ge=0)
    vespo_lambda_neg: float = added(2.0, ge=0)
    optim: Literal["adamw_torch_fused", "adamw_torch", "adafactor", "adagrad", "rmsprop", "sgd"] = (
        added("adamw_torch_fused")
    )
    adam_epsilon: float = added(1e-8, gt=0)
    lr_scheduler_kwargs: CosineOptions = added(CosineOptions.model_construct())

    @property
    def moments(self) -> int:
        """How many numbers the optimiser keeps for each weight. Adafactor keeps next to none."""
        return {"sgd": 0, "adafactor": 0, "adagrad": 1, "rmsprop": 1}.get(self.optim, 2)

    @model_validator(mode="before")
    @classmethod
    def _names_can_be_passed_on(cls, given: Any) -> Any:
        for name in given if isinstance(given, dict) else ():
            if name in cls.model_fields:
                continue
            if reason := refusal(str(name)):
                raise ValueError(f"train.trl.{name} cannot be set: {reason}")
            advice = suggest(str(name), cls.model_fields).removesuffix(".")
            raise ValueError(f"TRL's GRPOConfig has no field '{name}'. {advice}")
        return given
