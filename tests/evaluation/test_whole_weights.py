"""Whole models in sweeper's own engines and on disk."""

import copy

import pytest
import torch
from safetensors.torch import load_file, save_file

from sampling_cases import STOP, request, without_cache
from sweeper.errors import InputError
from sweeper.evaluation.models.whole import load_checked_model, load_whole_model, save_whole_model
from sweeper.evaluation.sampling.packed.engine import PackedEngine
from sweeper.evaluation.sampling.packed.tuning import CPU
from sweeper.evaluation.sampling.plain_engine import PlainEngine
from sweeper.evaluation.sampling.whole_weights import WholeWeightsEngine
from tiny_models import generate_together, random_model, tiny_base

ENGINES = {
    "small": lambda model: PackedEngine(model, STOP, 1e9),
    "real": lambda model: PackedEngine(model, STOP, 1e9, tuning=CPU),
    "plain": lambda model: PlainEngine(model, STOP, 1e9),
}


def started(base, kind="real"):
    inner = ENGINES[kind](copy.deepcopy(base))
    return WholeWeightsEngine(inner, base), inner, copy.deepcopy(base)


@pytest.mark.parametrize("kind", ENGINES)
@pytest.mark.parametrize("tied", [True, False])
def test_each_request_is_sampled_from_its_own_weights(kind, tied):
    base = random_model("qwen2", tie_word_embeddings=tied)
    engine, _, own = started(base, kind)
    engine.check_weights_arrive(own)
    assert own.num_parameters() == 0
    policy, seen = copy.deepcopy(base).requires_grad_(), []
    for model in (None, policy, policy, None):
        for weight in policy.parameters():
            weight.data += 0.1 * torch.randn_like(weight)
        asked = request(model, samples=1, max_tokens=8)
        seen += generate_together(engine, [asked])
        assert seen[-1] == without_cache(model or base, asked)
    assert seen[0] != seen[1] != seen[2]


def test_a_checkpoint_of_another_model_is_refused(tmp_path):
    tied, untied = (random_model("qwen2", tie_word_embeddings=each) for each in (True, False))
    save_whole_model(tied, tied.state_dict(), tmp_path)
    assert torch.equal(load_checked_model(tied, tmp_path).lm_head.weight, tied.lm_head.weight)
    with pytest.raises(InputError, match=r"differ in lm_head\.weight"):
        load_checked_model(untied, tmp_path)


def test_a_load_that_fails_midway_leaves_nothing_that_passes_for_the_base_model():
    base = tiny_base()
    engine, _, broken = started(base)
    of_base = request(samples=1, max_tokens=8)
    wanted = generate_together(engine, [of_base])
    broken.model.embed_tokens.weight.normal_()
    broken.model.norm.weight.data = torch.ones(3)
    with pytest.raises(RuntimeError, match="size"):
        generate_together(engine, [request(broken)])
    assert generate_together(engine, [of_base]) == wanted


def test_weights_that_are_not_finite_fail_their_request_alone():
    base = tiny_base()
    engine, _, _ = started(base)
    diverged, healthy = copy.deepcopy(base), request(samples=1, max_tokens=8)
    diverged.model.norm.weight[0] = float("nan")
    for _ in range(2):
        assert isinstance(generate_together(engine, [request(diverged)])[0], FloatingPointError)
    assert generate_together(engine, [healthy]) == [without_cache(base, healthy)]


@pytest.mark.parametrize("kind", ["small", "real"])
def test_the_start_up_check_notices_weights_that_arrive_and_are_not_used(kind, monkeypatch):
    engine, inner, own = started(tiny_base(), kind)
    monkeypatch.setattr(inner._projections, "read_weights", lambda: None)
    with pytest.raises(InputError, match="greedy tokens"):
        engine.check_weights_arrive(own)


@pytest.mark.parametrize(
    ("kind", "changes"),
    [
        ("qwen3", {"tie_word_embeddings": True}),
        ("qwen3_moe", {"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 16}),
    ],
)
def test_a_checkpoint_has_the_names_of_the_models_own_files(kind, changes, tmp_path):
    random_model(kind, **changes).bfloat16().save_pretrained(tmp_path / "base")
    base = load_whole_model(tmp_path / "base", torch.bfloat16)
    trained = copy.deepcopy(base).float()
    for weight in trained.parameters():
        weight += 1e-6
    save_whole_model(base, trained.state_dict(), tmp_path)
    stored = load_file(tmp_path / "model.safetensors")
    assert stored.keys() == load_file(tmp_path / "base/model.safetensors").keys()
    loaded = load_whole_model(tmp_path, torch.float32)
    torch.testing.assert_close(loaded.state_dict(), trained.state_dict(), rtol=0, atol=0)

    del stored["model.norm.weight"]
    save_file(stored, tmp_path / "model.safetensors")
    with pytest.raises(InputError, match=r"lacks the weight model\.norm\.weight"):
        load_whole_model(tmp_path, torch.float32)
