"""Our settings in TRL's and PEFT's terms. Nothing that shapes the update is left to a default."""

from datetime import timedelta
from typing import Any

import torch
from peft import LoraConfig
from trl import GRPOConfig

from sweeper.training.settings import Lora, TrainSettings

_SCHEDULES = {"constant": "constant_with_warmup", "cosine": "cosine", "linear": "linear"}
COLLECTIVE_TIMEOUT = timedelta(hours=6)
"""A rank may wait this long for another's share of an evaluation."""


def lora_config(lora: Lora) -> LoraConfig:
    return LoraConfig(
        r=lora.rank,
        lora_alpha=lora.alpha,
        lora_dropout=lora.dropout,
        target_modules=lora.targets,
        task_type="CAUSAL_LM",
    )


def grpo_config(
    settings: TrainSettings,
    seed: int,
    ranks: int,
    device: torch.device,
    dtype: torch.dtype,
    scratch: str,
    **changes: Any,
) -> GRPOConfig:
    per_rank = settings.completions // ranks
    per_update = per_rank // settings.mini_batches
    micro_batch = max(
        n for n in range(1, min(settings.micro_batch, per_update) + 1) if per_update % n == 0
    )
    on_cpu = device.type == "cpu"
    cosine = settings.trl.lr_scheduler_kwargs.model_dump()
    schedule = "cosine_with_min_lr" if "min_lr_rate" in cosine else _SCHEDULES[settings.schedule]
    arguments = {
        **dict(settings.trl),
        "output_dir": scratch,
        "seed": seed,
        # TRL's steps are updates. A checkpoint holds no batch, so we save only between batches.
        "max_steps": settings.steps * settings.updates,
        "per_device_train_batch_size": micro_batch,
        "gradient_accumulation_steps": per_update // micro_batch,
        "steps_per_generation": per_rank // micro_batch,
        "num_iterations": settings.passes,
        "num_generations": settings.group_size,
        "max_completion_length": settings.max_tokens,
        "temperature": settings.temperature,
        "top_p": 1.0,
        "top_k": 0,
        "beta": settings.kl,
        "loss_type": settings.loss,
        "scale_rewards": settings.normalize,
        "epsilon": settings.clip,
        "epsilon_high": settings.clip_high,
        "importance_sampling_level": settings.importance_level,
        "mask_truncated_completions": settings.mask_truncated,
        # vLLM is reached through our engine, so TRL's length-dependent correction never applies.
        "use_vllm": False,
        "learning_rate": settings.learning_rate,
        "lr_scheduler_type": schedule,
        "lr_scheduler_kwargs": cosine,
        "warmup_steps": settings.warmup,
        "weight_decay": settings.weight_decay,
        "adam_beta1": settings.adam_betas[0],
        "adam_beta2": settings.adam_betas[1],
        "max_grad_norm": settings.max_grad_norm,
        "gradient_checkpointing": settings.activation_checkpointing,
        "bf16": dtype == torch.bfloat16,
        "use_cpu": on_cpu,
        "ddp_backend": "gloo" if on_cpu and ranks > 1 else None,
        "ddp_find_unused_parameters": False,
        "ddp_timeout": int(COLLECTIVE_TIMEOUT.total_seconds()),
        "shuffle_dataset": False,
        "dataloader_pin_memory": False,
        "logging_steps": 1,
        "logging_nan_inf_filter": False,
        "save_strategy": "no",
        "report_to": "none",
        "disable_tqdm": True,
    }
    return GRPOConfig(**arguments | changes)
