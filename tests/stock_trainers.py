"""An unmodified `GRPOTrainer` on the tiny task, for tests to hold our training to."""

import torch
from datasets import Dataset
from peft import LoraConfig, get_peft_model
from transformers import TrainerCallback
from trl import GRPOConfig, GRPOTrainer

from sweeper.evaluation.data.chains import ChainSource
from sweeper.evaluation.models.weights import shared_weight_copy
from tiny_models import tiny_base, tiny_chat

PROBLEMS = (
    ChainSource(
        counts=(2, 2, 2, 2, 0), caps=(0, 0, 0.4, 0.4, 0.4), bind=0.5, held_out=False, seed=0
    )
    .load()
    .problems
)


class Gradients(TrainerCallback):
    def __init__(self):
        self.steps = []

    def on_pre_optimizer_step(self, args, state, control, model, **_):
        self.steps.append(
            torch.cat([p.grad.ravel() for p in model.parameters() if p.requires_grad])
        )


def stock_trainer(folder, scorer, base=None, dropout=0, config=(), model=None, **arguments):
    """What a user of TRL would write. It shares no code with our own config."""
    lora = LoraConfig(
        r=8, lora_alpha=16, lora_dropout=dropout, target_modules="all-linear", task_type="CAUSAL_LM"
    )
    usual = {
        "max_steps": 4,
        "per_device_train_batch_size": 32,
        "num_generations": 8,
        "max_completion_length": 96,
        "learning_rate": 1e-3,
        "lr_scheduler_type": "constant",
        "max_grad_norm": 100,
        "gradient_checkpointing": False,
        "bf16": False,
        "use_cpu": True,
        "shuffle_dataset": False,
        "logging_steps": 1,
        "save_strategy": "no",
        "report_to": "none",
        "disable_tqdm": True,
    }
    rows = [{"prompt": f"{p.text} ?", "reference": p.reference} for p in PROBLEMS]
    defaults = {
        "train_dataset": Dataset.from_list(rows),
        "eval_dataset": Dataset.from_list(rows[:1]),
        "processing_class": tiny_chat().tokenizer,
        "callbacks": [scorer],
    }
    policy = model or get_peft_model(shared_weight_copy(base or tiny_base()), lora)
    config = GRPOConfig(str(folder), **usual | dict(config))
    return GRPOTrainer(policy, scorer, config, **defaults | arguments)


def relative_error(ours, theirs):
    return float(((ours - theirs).norm(dim=-1) / theirs.norm(dim=-1)).max())
