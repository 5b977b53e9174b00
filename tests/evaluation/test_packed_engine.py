"""The packed engine's memory, drafts and cost, in each of the ways that it computes."""

import random
from collections import Counter
from dataclasses import replace
from itertools import pairwise

import pytest
import torch
from torch.nn.attention.bias import causal_lower_right
from torch.nn.functional import scaled_dot_product_attention
from torch.overrides import TorchFunctionMode

from sampling_cases import STOP, request, without_cache
from sweeper.evaluation.sampling.engine import PendingRequest, Request
from sweeper.evaluation.sampling.packed import cache
from sweeper.evaluation.sampling.packed.attention import FlashAttention, GatheredAttention
from sweeper.evaluation.sampling.packed.attention_check import attends_correctly
from sweeper.evaluation.sampling.packed.drafts import Drafter, TableDrafter
from sweeper.evaluation.sampling.packed.engine import PackedEngine
from sweeper.evaluation.sampling.packed.norms import fuse_norms
from sweeper.evaluation.sampling.packed.tuning import CPU, GPU, SMALL
from sweeper.evaluation.sampling.settings import Sampling
from tiny_models import generate_together, random_adapter, random_model, tiny_base

each_tuning = pytest.mark.parametrize("tuning", [SMALL, CPU, GPU], ids=["small", "cpu", "gpu"])
TOKEN_BYTES = 2 * 2 * 2 * 8 * 4
"""The cache of one token of `random_model`."""


def paged_flash(query, keys, values, starts, _, most_queries, most_keys, __, causal, ___, **more):
    """What torch documents of its GPU kernel, with the checks that the kernel's source makes."""
    table, lengths, mixed = more["block_table"], more["seqused_k"], []
    assert starts.dtype == table.dtype == lengths.dtype == torch.int32
    assert keys.shape[1] % 256 == 0
    assert (most_queries, most_keys, causal) == (starts.diff().max(), lengths.max(), True)
    for (start, end), pages, length in zip(pairwise(starts), table, lengths.tolist(), strict=True):
        own = query[start:end], *(part[pages].flatten(0, 1)[:length] for part in (keys, values))
        mask = causal_lower_right(len(own[0]), length)
        by_head = (states.transpose(0, 1)[None] for states in own)
        output = scaled_dot_product_attention(*by_head, mask, scale=more["scale"], enable_gqa=True)
        mixed.append(output[0].transpose(0, 1))
    return torch.cat(mixed), *(torch.empty(0) for _ in range(4))


@pytest.fixture(scope="module", autouse=True)
def flash_on_the_cpu():
    library = torch.library.Library("aten", "IMPL")
    library.impl("_flash_attention_forward", paged_flash, "CPU")
    yield
    del library


@pytest.fixture(scope="module")
def model():
    return random_model("qwen3")


def passes_of(engine):
    """A list that gets the number of tokens in each pass."""
    sizes = []
    embedding = engine._model.get_input_embeddings()
    embedding.register_forward_hook(lambda _, ids, __: sizes.append(ids[0].numel()))
    return sizes


def test_the_tiny_models_logits_are_the_same_to_the_bit_in_any_pass():
    base = tiny_base()
    asked = request(random_adapter(base, 1), samples=4)
    others = [request(random_adapter(base, 2), seed=99), request(seed=7, max_tokens=3)]

    def sample(company, *settings):
        engine, logits = PackedEngine(base, STOP, *settings), set()
        engine._model.lm_head.register_forward_hook(
            lambda _, __, output: logits.update(row.numpy().tobytes() for row in output[0])
        )
        generate_together(engine, company)  # The drafts come from earlier work.
        return generate_together(engine, [*company, asked])[-1], logits

    completions, logits = sample([], 1e9, False)
    for settings in [(1e9, True), (4e5, True), (1e9, True, replace(SMALL, pass_tokens=13))]:
        again, seen = sample(others, *settings)
        assert again == completions
        assert logits <= seen


@each_tuning
@pytest.mark.parametrize("seed", range(2))
def test_any_mix_of_requests_and_limits_gives_the_defined_completions(model, tuning, seed):
    chance, page = random.Random(seed), tuning.attention.page_size
    adapters = [random_adapter(model, 1, 0.1), None, random_adapter(model, 2, 0.1, ["v_proj"])]
    samplings = [{}, {"temperature": 0}, {"temperature": 0.6, "top_k": 5, "top_p": 0.9}]
    requests = []
    for adapter, options in zip(adapters, chance.sample(samplings, 3), strict=True):
        lengths = chance.randint(1, 5), page - chance.randint(0, 9)
        prompts = [chance.choices(range(2, 55), k=length) for length in lengths] * 2
        sampling = Sampling(max_tokens=chance.randint(10, 20), **options)
        requests.append(Request(prompts, chance.sample(range(999), 4), sampling, adapter))
    limits = replace(tuning, pass_tokens=chance.choice([7, 60, 500]), overhead_tokens=1000)
    engine = PackedEngine(model, STOP, chance.randint(0, 6) * page * TOKEN_BYTES, True, limits)
    expected = [without_cache(asked.weights or model, asked) for asked in requests]
    assert generate_together(engine, requests) == expected
    assert engine._cache.used == 0


def test_memory_follows_the_tokens_that_are_held(model, monkeypatch):
    monkeypatch.setattr(cache, "_KEPT_BYTES", 0)
    asked = Request([[5] * 64] * 32, list(range(32)), Sampling(max_tokens=1_000_000))
    engine, pending = PackedEngine(model, STOP, 1e6, False), PendingRequest(asked)
    engine.submit(pending)
    engine.advance()
    assert len(pending.written) + len(pending.completions) == 32
    while not pending.done:
        engine.advance()
        # The prompt is held once, and a row's last page is partly filled.
        assert engine._cache.used <= 4 + sum(count // 16 + 1 for count in pending.written.values())
        assert engine._cache.layers[0].shape[1] <= 1 + 4 * engine._cache.used
    expected = generate_together(PackedEngine(model, STOP, 1e9, True, CPU), [asked])
    assert [[pending.completions[row] for row in range(32)]] == expected


def test_a_full_cache_makes_rows_wait_and_is_never_exceeded(model):
    asked = request(samples=3, max_tokens=60)
    roomy, tight = (PackedEngine(model, set(), n * 16 * TOKEN_BYTES, False) for n in (999, 15))
    sizes = passes_of(roomy), passes_of(tight)
    assert generate_together(tight, [asked]) == generate_together(roomy, [asked])
    assert tight._cache.capacity == 15 < roomy._cache.capacity
    assert sum(sizes[0]) < sum(sizes[1]) < 2 * sum(sizes[0])


def test_a_training_step_does_not_wait_for_an_evaluation_that_fills_the_cache(model):
    evaluation = request(samples=8, max_tokens=60)
    step = replace(request(samples=2, seed=99, max_tokens=60), urgent=True)
    engine = PackedEngine(model, set(), 40 * 16 * TOKEN_BYTES, False)
    expected = generate_together(engine, [evaluation, replace(step, urgent=False)])
    slow, urgent = PendingRequest(evaluation), PendingRequest(step)
    engine.submit(slow)
    for _ in range(30):
        engine.advance()
    engine.submit(urgent)
    while not urgent.done:
        engine.advance()
    assert len(slow.completions) < len(evaluation.seeds)
    while not slow.done:
        engine.advance()
    assert [
        [tokens for _, tokens in sorted(p.completions.items())] for p in (slow, urgent)
    ] == expected


@pytest.mark.parametrize("place", ["cache", "pass"])
def test_running_out_of_memory_lowers_the_budget_and_changes_no_token(model, place, monkeypatch):
    asked, engine = request(max_tokens=40), PackedEngine(model, STOP, 1e9)
    expected, most_pages = generate_together(PackedEngine(model, STOP, 1e9), [asked]), 20
    new_empty = torch.Tensor.new_empty

    def check_memory(*_):
        # The first layer has grown by now, so the cache is left half changed.
        if engine._cache.layers[0].shape[1] > most_pages:
            raise torch.OutOfMemoryError

    if place == "cache":
        monkeypatch.setattr(torch.Tensor, "new_empty", lambda *a: check_memory() or new_empty(*a))
    else:
        engine._model.model.layers[1].register_forward_hook(check_memory)
    assert generate_together(engine, [asked]) == expected
    assert engine._cache.limit < 2 * most_pages
    most_pages = 0
    engine._cache.clear(())
    with pytest.raises(torch.OutOfMemoryError):
        generate_together(engine, [asked])


def test_a_pass_that_is_too_large_for_the_memory_is_halved_and_the_cache_is_not(model):
    asked = Request([[token] * 250 for token in range(2, 6)], [0] * 4, Sampling(max_tokens=3))
    engine = PackedEngine(model, STOP, 1e9, False)
    expected, limit = generate_together(engine, [asked]), engine._cache.limit
    sizes = passes_of(engine)

    def check_memory(*_):
        if sizes[-1] > 300:
            raise torch.OutOfMemoryError

    engine._model.model.layers[1].register_forward_hook(check_memory)
    assert generate_together(engine, [asked]) == expected
    assert (sizes[:3], engine._cache.limit) == ([1000, 500, 256], limit)


@each_tuning
@pytest.mark.parametrize("weight", ["lora_A", "lora_B"])
def test_a_diverged_adapter_fails_alone(model, tuning, weight):
    broken = random_adapter(model, 1)
    getattr(
        broken.base_model.model.model.layers[0].self_attn.v_proj, weight
    ).default.weight.data /= 0
    healthy = request(random_adapter(model, 2), samples=2, max_tokens=20)
    requests = [replace(healthy, weights=broken), healthy]
    failure, completions = generate_together(PackedEngine(model, STOP, 1e9, True, tuning), requests)
    assert isinstance(failure, FloatingPointError)
    assert completions == without_cache(healthy.weights, healthy)


def test_a_kernel_that_fails_or_attends_to_other_tokens_is_found_out(model):
    class Refusing(FlashAttention):
        def _attend(self, *_):
            raise RuntimeError("no kernel image is available")

    class MisreadingPages(FlashAttention):
        def __init__(self, batch, cache):
            super().__init__(batch, cache)
            self._arguments["block_table"] = self._arguments["block_table"].flip(0)

    assert attends_correctly(FlashAttention, model)
    assert attends_correctly(GatheredAttention, model)
    assert not attends_correctly(Refusing, model)
    assert not attends_correctly(MisreadingPages, model)


class Calls(TorchFunctionMode):
    def __init__(self):
        self.counts = Counter()

    def __torch_function__(self, function, types, args=(), kwargs=None):
        self.counts[function.__name__] += 1
        return function(*args, **kwargs or {})


def test_a_gpu_pass_makes_the_same_calls_for_one_run_as_for_eight(model):
    def calls(runs):
        engine = PackedEngine(model, set(), 1e9, True, GPU)
        for run in range(runs):
            engine.submit(PendingRequest(request(random_adapter(model, run), 2, seed=10 * run)))
        for _ in range(8):  # By now the rows have parted, so no page is copied.
            engine.advance()
        with Calls() as mode:
            engine.advance()
        return mode.counts

    alone = calls(1)
    assert alone == calls(8)
    assert alone["_varlen_attn"] == 2
    assert sum(alone[name] for name in ("cpu", "tolist", "item", "__bool__", "nonzero")) == 1


@each_tuning
def test_drafts_save_passes_and_change_no_token(tuning):
    base, results = tiny_base(), []
    for drafts in (False, True):
        engine = PackedEngine(base, STOP, 1e9, drafts, tuning)
        if tuning is SMALL:
            generate_together(engine, [request(samples=100, seed=99)])
            asked = request(samples=1)
        else:  # A model that cannot stop repeats itself.
            asked = Request([[30, 31, 32] * 8], [0], Sampling(max_tokens=120, temperature=0))
            engine = PackedEngine(
                random_model("llama", initializer_range=0.02), (), 1e9, drafts, tuning
            )
        sizes = passes_of(engine)
        results.append((generate_together(engine, [asked]), len(sizes)))
    (plain, plain_passes), (drafted, drafted_passes) = results
    assert drafted == plain
    assert drafted_passes < 0.8 * plain_passes


@pytest.mark.parametrize(
    ("text", "most", "least_chance", "draft"),
    [
        ("abcd", 3, 0, ""),
        ("abXY cbZW ab", 2, 0, "XY"),
        ("abXY abZW ab", 3, 0, "ZW "),
        ("ababab", 5, 0, "ababa"),
        ("abX.Y ab", 3, 0, "X"),
        ("abXYZ ab", 3, 0.3, "X"),
        ("abXYZ ab", 0, 0, ""),
    ],
)
def test_a_draft_continues_the_latest_of_the_longest_matches(text, most, least_chance, draft):
    assert Drafter(stop=".").draft(text, 0, most, least_chance) == draft


def test_only_a_norm_that_equals_torchs_is_fused():
    model = random_model("llama")
    shifted = model.model.norm
    shifted.__class__ = type("ShiftedRMSNorm", (type(shifted),), {"forward": lambda _, x: x + 1})
    fuse_norms(model)
    assert "forward" in vars(model.model.layers[0].input_layernorm)
    assert "forward" not in vars(shifted)


def test_a_seeds_earlier_completion_is_drafted_while_it_agrees_and_has_no_stop():
    drafter = TableDrafter(stop=".")
    drafter.learn("Q1abcd", 2, [7])
    drafter.learn("Q2.abc", 3, [8])
    assert drafter.draft("Q1a", 7, 2, 0.5) == "bc"
    assert drafter.draft("Q1x", 7, 2, 0.5) == drafter.draft("Q2", 8, 2, 0.5) == ""
