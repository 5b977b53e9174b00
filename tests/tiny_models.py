"""Small models, engines and adapters for tests."""

import torch
from peft import LoraConfig, get_peft_model
from transformers import AutoConfig, AutoModelForCausalLM

from sweeper.errors import InputError
from sweeper.evaluation.models.chat import Chat
from sweeper.evaluation.models.files import TINY_FOLDER
from sweeper.evaluation.models.settings import ModelSettings
from sweeper.evaluation.models.weights import load_base, shared_weight_copy
from sweeper.evaluation.sampling.scheduler import Scheduler

TINY = ModelSettings(
    name="tiny",
    dtype="float32",
    chat=False,
    prompt="{problem} ?",
    think_open="<think>",
    think_close="</think>",
)


def tiny_base(dtype="float32"):
    return load_base(TINY_FOLDER, dtype, torch.device("cpu"))


def tiny_chat():
    return Chat(TINY_FOLDER, TINY)


def save_wide_tiny(folder):
    """The tiny model with zeros between its heads' channels: vLLM needs 32 of them on some CPUs."""
    narrow = tiny_base()
    narrow.config.head_dim = 32
    wide = type(narrow)(narrow.config)
    for (name, weight), old in zip(wide.named_parameters(), narrow.parameters(), strict=True):
        weight.data.zero_()
        spaced = tuple(
            slice(None, None, a // b) for a, b in zip(weight.shape, old.shape, strict=True)
        )
        weight.data[spaced] = old * (
            2**-0.25 if name.endswith(("q_norm.weight", "k_norm.weight")) else 1
        )
    wide.save_pretrained(folder)
    tiny_chat().tokenizer.save_pretrained(folder)
    return folder


def random_model(kind, **changes):
    torch.manual_seed(0)
    shape = {
        "vocab_size": 55,
        "hidden_size": 32,
        "intermediate_size": 48,
        "num_hidden_layers": 2,
        "num_attention_heads": 4,
        "num_key_value_heads": 2,
        "head_dim": 8,
        "initializer_range": 0.2,
        "pad_token_id": 0,
        "eos_token_id": 1,
        "bos_token_id": None,
    }
    model = AutoModelForCausalLM.from_config(AutoConfig.for_model(kind, **shape | changes))
    return model.eval().requires_grad_(False)


def disturb(policy, seed, size=0.02):
    generator = torch.Generator().manual_seed(seed)
    for name, weight in policy.named_parameters():
        if "lora_" in name:
            weight.data.copy_(size * torch.randn(weight.shape, generator=generator))
    return policy


def random_adapter(base, seed, size=0.06, targets="all-linear"):
    config = LoraConfig(r=8, lora_alpha=16, target_modules=targets, task_type="CAUSAL_LM")
    return disturb(get_peft_model(shared_weight_copy(base), config), seed, size).eval()


def generate_together(engine, requests):
    """Each request's completions, or its exception."""
    scheduler, outcomes = Scheduler(engine), {}

    def task(index):
        try:
            outcomes[index] = scheduler.generate(requests[index])
        except (FloatingPointError, InputError) as error:
            outcomes[index] = error

    scheduler.run(
        (lambda index=index: task(index) for index in range(len(requests))), len(requests)
    )
    return [outcomes[index] for index in range(len(requests))]
