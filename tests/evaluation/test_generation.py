import copy
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.stats import chi2_contingency
from transformers import TemperatureLogitsWarper, TopKLogitsWarper, TopPLogitsWarper

from sampling_cases import PROBLEMS, STOP, request, without_cache
from sweeper.errors import InputError
from sweeper.evaluation.models.padding_free import runs_padding_free
from sweeper.evaluation.sampling.draws import draw_tokens, uniform_draws
from sweeper.evaluation.sampling.engine import PendingRequest, Request
from sweeper.evaluation.sampling.packed import tuning
from sweeper.evaluation.sampling.packed.engine import PackedEngine
from sweeper.evaluation.sampling.plain_engine import PlainEngine
from sweeper.evaluation.sampling.settings import EngineSettings, Sampling, choose_backend
from tiny_models import generate_together, random_adapter, random_model, tiny_base, tiny_chat


@pytest.fixture(scope="module")
def base():
    return tiny_base()


def test_packed_runs_each_sample_from_their_own_adapter(base):
    requests = [
        request(random_adapter(base, 1), 3),
        request(None, 3),
        request(random_adapter(base, 2), 3),
    ]
    packed = generate_together(PackedEngine(base, STOP, 1e9), requests)
    assert packed == [without_cache(asked.weights or base, asked) for asked in requests]
    assert packed[0] != packed[1] != packed[2]


@torch.no_grad()
def misses(model, asked, completions):
    """How far each draw lies outside the interval that `model` gives to the sampled token."""
    distances = []
    for prompt, seed, tokens in zip(asked.prompts, asked.seeds, completions, strict=True):
        logits = model(input_ids=torch.tensor([prompt + tokens])).logits[0, len(prompt) - 1 : -1]
        chances, chosen = logits.double().softmax(-1), torch.tensor(tokens)[:, None]
        upper = chances.cumsum(-1).gather(1, chosen)[:, 0]
        lower = upper - chances.gather(1, chosen)[:, 0]
        draws = torch.from_numpy(uniform_draws([seed], 0, len(tokens))[0])
        distances.append(torch.maximum(lower - draws, draws - upper).clamp(min=0))
    return torch.cat(distances)


@pytest.mark.parametrize(("dtype", "worst"), [(torch.float32, 1e-4), (torch.bfloat16, 0.05)])
def test_unmerged_adapters_follow_peft_through_long_completions(dtype, worst):
    model = random_model("llama", attention_bias=True)
    for name, weight in model.named_parameters():
        # The same values in both types, and biases that are not zero.
        weight.data = (weight + name.endswith("bias") * torch.randn_like(weight) / 10).to(dtype)
    exact = copy.deepcopy(model).float()
    adapters = [random_adapter(model, 1, 0.1), None, random_adapter(model, 2, 0.1)]
    references = [random_adapter(exact, 1, 0.1), exact, random_adapter(exact, 2, 0.1)]
    requests = [request(adapter, samples=2, max_tokens=300) for adapter in adapters]
    packed = generate_together(PackedEngine(model, set(), 1e9, tuning=tuning.CPU), requests)
    for n, (asked, completions) in enumerate(zip(requests, packed, strict=True)):
        own = misses(references[n], asked, completions)
        assert len(own) == 6 * 300
        assert own.max() < worst
        assert own.mean() < misses(references[n - 1], asked, completions).mean() / 100


def test_samples_follow_the_distribution_of_transformers_generate(base):
    prompt, count = tiny_chat().encode(PROBLEMS[2]), 1500
    asked = Request([prompt] * count, list(range(count)), Sampling(max_tokens=80))
    (ours,) = generate_together(PackedEngine(base, STOP, 1e9), [asked])
    torch.manual_seed(0)
    theirs = base.generate(
        torch.tensor([prompt] * count), do_sample=True, top_k=0, max_new_tokens=80
    )
    lengths = [
        Counter(len(row) // 6 for row in ours),
        Counter(((theirs[:, len(prompt) :] != 0).sum(1) // 6).tolist()),
    ]
    common = [bucket for bucket in lengths[0] if min(c[bucket] for c in lengths) >= 5]
    assert len(common) >= 4
    assert chi2_contingency([[c[bucket] for bucket in common] for c in lengths]).pvalue > 0.01


@pytest.mark.parametrize(("top_k", "top_p"), [(0, 1.0), (5, 1.0), (0, 0.8), (6, 0.9)])
def test_temperature_top_k_and_top_p_match_transformers(top_k, top_p):
    logits = torch.randn(1, 12, generator=torch.Generator().manual_seed(3))
    warped = TemperatureLogitsWarper(0.6)(None, logits)
    warped = TopKLogitsWarper(top_k)(None, warped) if top_k else warped
    wanted = TopPLogitsWarper(top_p)(None, warped).softmax(-1)[0]
    evenly = np.linspace(0, 1, 10_000, endpoint=False, dtype=np.float32)
    sampling = Sampling(max_tokens=1, temperature=0.6, top_k=top_k, top_p=top_p)
    drawn = draw_tokens(logits, torch.zeros(len(evenly), dtype=int), torch.tensor(evenly), sampling)
    assert np.bincount(drawn, minlength=12) / len(evenly) == pytest.approx(wanted, abs=2e-4)


def test_a_seeds_draws_are_numpys_stream_from_any_position():
    for seed in (0, 2**47 + 5):
        stream = np.random.default_rng(seed).random(1000, np.float32)
        for start, count in [(0, 1), (127, 1), (125, 9), (128, 128), (301, 699)]:
            assert np.array_equal(uniform_draws([seed], start, count)[0], stream[start:][:count])


MAMBA_2 = {"num_heads": 8, "n_groups": 1, "state_size": 8, "chunk_size": 8}
LONG_ROPE = {
    "max_position_embeddings": 64,
    "original_max_position_embeddings": 32,
    "rope_parameters": {"rope_type": "longrope", "short_factor": [1] * 4, "long_factor": [4] * 4},
}
GATED_DELTA = {
    "layer_types": ["linear_attention", "full_attention"],
    "linear_num_key_heads": 2,
    "linear_num_value_heads": 2,
    "linear_key_head_dim": 8,
    "linear_value_head_dim": 8,
}


@pytest.mark.parametrize(
    ("kind", "changes", "flat"),
    [
        ("llama", {}, True),
        ("qwen2", {}, True),
        ("mistral", {"sliding_window": 4}, False),
        ("gemma2", {"sliding_window": 4}, False),
        ("gpt2", {}, False),
        ("phi3", LONG_ROPE, False),
        ("lfm2", {"layer_types": ["conv", "full_attention"]}, False),
        ("qwen3_5_text", GATED_DELTA, False),
        ("mamba", {}, False),
        ("mamba2", MAMBA_2, False),
    ],
)
@pytest.mark.filterwarnings("ignore:fan_in_fan_out")
def test_every_architecture_samples_as_its_own_forward_pass_does(kind, changes, flat):
    model = random_model(kind, **changes)
    assert runs_padding_free(model) == flat
    engine = (PackedEngine if flat else PlainEngine)(model, STOP, 1e9)
    targets = ["in_proj"] if "mamba" in kind else "all-linear"
    asked = request(random_adapter(model, 1, 0.1, targets), samples=2, max_tokens=24)
    plain = replace(asked, weights=None)
    expected = [without_cache(asked.weights, asked), without_cache(model, plain)]
    assert generate_together(engine, [asked, plain]) == expected


def test_a_model_with_no_standard_cache_is_refused():
    with pytest.raises(InputError, match=r"rwkv model.*model\.name"):
        PlainEngine(random_model("rwkv"), STOP, 1e9)


@pytest.mark.parametrize(
    ("kind", "changes"),
    [
        ("mistral", {"sliding_window": 4}),
        ("lfm2", {"layer_types": ["conv", "full_attention"]}),
        ("mamba", {}),
    ],
)
def test_the_plain_engine_batches_different_prompts_and_drops_finished_rows(kind, changes):
    model, rows, stop = random_model(kind, **changes), [], set(range(1, 8))
    roomy, tight = PlainEngine(model, stop, 1e9), PlainEngine(model, stop, 1)
    model.register_forward_hook(lambda _, __, output: rows.append(len(output.logits)))
    pending = PendingRequest(request(max_tokens=20))
    roomy.submit(pending)
    while not pending.done:
        roomy.advance()
        assert pending.written == {n: len(rows) for n in range(18) if n not in pending.completions}
    completions = [pending.completions[row] for row in range(18)]
    lengths = list(map(len, completions))
    assert len(set(lengths)) > 1
    assert rows == [sum(length > step for length in lengths) for step in range(max(lengths))]
    rows.clear()
    assert generate_together(tight, [pending.request]) == [completions]
    assert set(rows) == {1}


def test_the_plain_engine_goes_on_in_smaller_batches_when_memory_runs_out():
    model, asked = random_model("mistral", sliding_window=4), request(max_tokens=12)
    engine, most_rows = PlainEngine(model, STOP, 1e9), 5
    expected = generate_together(engine, [asked])

    def check_memory(_, __, output):
        if len(output.logits) > most_rows:
            raise torch.OutOfMemoryError

    model.register_forward_hook(check_memory)
    assert generate_together(engine, [asked]) == expected
    most_rows = 0
    with pytest.raises(torch.OutOfMemoryError):
        generate_together(engine, [asked])


def backend(name="auto", **changes):
    usual = {"on_gpu": True, "dtype": "bfloat16", "vllm_installed": True, "lora_rank": 16}
    return choose_backend(EngineSettings(backend=name, memory_share=0.4), **usual | changes)


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        ({"vllm_installed": False}, "pip install"),
        ({"dtype": "float32"}, "model.dtype=bfloat16"),
        ({"lora_rank": 513}, "train.lora.rank"),
        ({"lora_targets": ["q_proj", "lm_head"]}, "train.lora.targets"),
        ({"lora_targets": "model.embed_tokens"}, "train.lora.targets"),
    ],
)
def test_what_vllm_cannot_serve_goes_to_transformers_or_is_refused(changes, named):
    assert backend(**changes) == backend("transformers", **changes) == "transformers"
    with pytest.raises(InputError, match=named):
        backend("vllm", **changes)


def test_vllm_is_chosen_where_it_works():
    assert backend(lora_rank=512, lora_targets="all-linear", temperatures=[0, 0.6, 2]) == "vllm"
    assert backend("transformers") == backend(on_gpu=False) == "transformers"
    assert backend("vllm", dtype="float32", on_gpu=False) == "vllm"
    assert backend("vllm", dtype="float32", lora_rank=None) == "vllm"
    for temperature in (0.001, 2.5):
        with pytest.raises(InputError, match=r"eval\.temperature"):
            backend(temperatures=[1, temperature])


def test_vllms_drafts_are_refused_on_a_cpu():
    settings = EngineSettings(backend="vllm", memory_share=0.4, drafts=True)
    machine = {"dtype": "bfloat16", "vllm_installed": True}
    assert choose_backend(settings, on_gpu=True, **machine) == "vllm"
    with pytest.raises(InputError, match=r"run\.engine\.drafts"):
        choose_backend(settings, on_gpu=False, **machine)
