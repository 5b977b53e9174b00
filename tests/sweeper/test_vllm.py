"""Against a real vLLM engine: on a GPU by `make gpu-check`, and on a CPU by `make test-vllm`."""

import json
import os
import shutil
from importlib.util import find_spec
from unittest import mock

import pytest
import torch
from peft import LoraConfig

from commands import QUICK, only_run, sweeper
from sweeper.errors import InputError
from sweeper.evaluation.models.weights import load_base
from sweeper.evaluation.models.whole import unsharded_weights
from sweeper.evaluation.sampling.backends import start_engine
from sweeper.evaluation.sampling.engine import PendingRequest, Request
from sweeper.evaluation.sampling.settings import EngineSettings, Sampling
from sweeper.launch.compile_cache import CompileCache
from sweeper.launch.environment import worker_environment
from sweeper.store.root import RunRoot
from tiny_models import (
    disturb,
    generate_together,
    random_adapter,
    random_model,
    save_wide_tiny,
    tiny_chat,
)

pytestmark = pytest.mark.skipif(
    not find_spec("vllm"), reason="vLLM is not installed; see `make test-vllm`"
)
GPUS = torch.cuda.device_count()
# On a GPU, `auto` must find vLLM by itself.
BACKEND = "auto" if GPUS else "vllm"
ON_DEVICE = [f"run.device={'gpu' if GPUS else 'cpu'}", *QUICK]
LORA = LoraConfig(r=8, lora_alpha=16, target_modules="all-linear", task_type="CAUSAL_LM")
PROMPT = tiny_chat().encode("Q 4 a cap6 b +4 c -1 d -1 e -2")
TOKENS = torch.randint(55, (150,), generator=torch.Generator().manual_seed(0)).tolist()


@pytest.fixture(scope="module")
def model_folder(tmp_path_factory):
    return save_wide_tiny(tmp_path_factory.mktemp("wide"))


def train(model_folder, root, *settings):
    model = [f"model.name={model_folder}", "model.dtype=bfloat16", f"run.engine.backend={BACKEND}"]
    sweeper("-m", *settings, *model, *ON_DEVICE, "run.workers=1", f"root={root}")
    for folder in RunRoot(root).folders():
        environment = json.loads((folder.attempt(1) / "environment.json").read_text())
        assert environment["engine"] == "VllmEngine"
        assert (environment["device"] != "cpu") == bool(GPUS)
        assert min(result["accuracy"] for result in folder.results()) >= 70
        assert all(row["train/grad_norm"] > 0 for row in folder.rows())


# The commands come first. The engine of the later tests keeps its share of the GPU to the end.
def test_a_sweep_trains_through_vllm_and_evaluate_scores_its_adapter(model_folder, tmp_path):
    train(model_folder, tmp_path / "runs", "reward=beta,acoer", "train.steps=4", "eval.every=2")
    folders = RunRoot(tmp_path / "runs").folders()
    assert [[result["step"] for result in f.results()] for f in folders] == [[0, 2, 4]] * 2

    adapter = shutil.copytree(folders[0].checkpoint(4), tmp_path / "adapter")
    settings = ["profile=tiny", "model.dtype=bfloat16", f"root={tmp_path / 'fresh'}"]
    done = sweeper("evaluate", adapter, *settings, *ON_DEVICE, "run.engine.backend=vllm", "--json")
    scored = json.loads(done.stdout)["evaluations"]
    assert [row["subject"] for row in scored] == ["model", "adapter"]
    for row, in_training in zip(scored, folders[0].results()[::2], strict=True):
        assert row["accuracy"] == pytest.approx(in_training["accuracy"], abs=10)
        assert row["tokens"] == pytest.approx(in_training["tokens"], rel=0.1)


@pytest.mark.skipif(not GPUS, reason="vLLM's drafts need a GPU")
def test_a_run_keeps_its_accuracy_with_vllms_drafts(model_folder, tmp_path):
    train(model_folder, tmp_path, "run.engine.drafts=true", "train.steps=2")
    assert only_run(tmp_path).spec.execution.engine.drafts is True


@pytest.mark.skipif(GPUS == 1, reason="two ranks need two GPUs")
def test_two_ranks_each_have_an_engine(model_folder, tmp_path):
    train(model_folder, tmp_path, "run.ranks=2", "train.steps=2")
    assert [row["step"] for row in only_run(tmp_path).rows()] == [1, 2]


def test_all_weights_train_in_bfloat16(model_folder, tmp_path):
    ranks = f"run.ranks={1 if GPUS == 1 else 2}"
    train(
        model_folder,
        tmp_path,
        "train.lora=null",
        "train.learning_rate=3e-5",
        "train.steps=2",
        ranks,
    )
    assert [result["step"] for result in only_run(tmp_path).results()] == [0, 2]


@pytest.mark.parametrize("trained", ["train.lora.rank=16", "train.lora=null"])
def test_a_model_that_vllm_runs_with_transformers_code_still_trains(trained, tmp_path):
    model, root = tmp_path / "smollm3", tmp_path / "runs"
    shape = {"hidden_size": 128, "head_dim": 32, "num_hidden_layers": 4, "initializer_range": 0.05}
    random_model("smollm3", **shape).save_pretrained(model)
    tiny_chat().tokenizer.save_pretrained(model)
    settings = [f"model.name={model}", "model.dtype=bfloat16", "run.engine.backend=vllm"]
    # The model writes noise, so it is given think tags that are not in its vocabulary.
    settings += ["model.think_open=BEGIN", "model.think_close=END", "train.max_tokens=8"]
    settings += ["train.steps=2", "train.activation_checkpointing=true", "train.kl=0.1"]
    sweeper(*settings, trained, *ON_DEVICE, f"root={root}")
    assert [row["step"] for row in only_run(root).rows()] == [1, 2]
    assert [result["step"] for result in only_run(root).results()] == [0, 2]


@pytest.fixture(scope="module")
def base(model_folder):
    return load_base(model_folder, "bfloat16", torch.device("cuda" if GPUS else "cpu"))


@pytest.fixture(scope="module")
def engine(base):
    """Started as a worker starts it, so on a GPU with compilation and CUDA graphs."""
    cache, settings = (
        CompileCache(),
        EngineSettings(backend=BACKEND, memory_share=0.45, drafts="auto"),
    )
    with mock.patch.dict(os.environ, worker_environment(cache), clear=True):
        yield start_engine(base, {1}, settings, flat=True, lora=LORA, adapters=3, context=200)
    cache.release()


@torch.no_grad()
def from_transformers(model):
    ids = torch.tensor([TOKENS], device=model.device)
    scores = model(input_ids=ids).logits[0, :-1].float().log_softmax(-1)
    return scores.gather(1, ids[0, 1:, None])[:, 0].cpu()


def asked(adapter, first_seed=0, max_tokens=90):
    seeds = list(range(2**47 + first_seed, 2**47 + first_seed + 16))
    return Request([PROMPT] * 16, seeds, Sampling(max_tokens=max_tokens), adapter)


def agreement(first, second):
    return sum(a == b for a, b in zip(first, second, strict=True)) / len(first)


def test_log_probabilities_follow_each_update_of_an_adapter(base, engine):
    policy, before = random_adapter(base, 1), from_transformers(base)
    for seed in (1, 2):
        disturb(policy, seed, size=0.06)  # the same object, so only a fresh id makes vLLM reload it
        wanted = from_transformers(policy)
        error = engine.log_probabilities(TOKENS, policy) - wanted
        assert error.abs().mean() < 0.2 * (wanted - before).abs().mean()
        before = wanted


def test_samples_follow_their_seed_and_adapter_whatever_shares_the_batch(base, engine):
    requests = [
        asked(random_adapter(base, 1, 0.1)),
        asked(random_adapter(base, 2, 0.1)),
        asked(None),
    ]
    alone = [generate_together(engine, [request])[0] for request in requests]
    together = generate_together(engine, requests)
    # In bfloat16 the rounding depends on the batch, and now and then it changes a token.
    for n, completions in enumerate(together):
        assert agreement(completions, alone[n]) > 0.5 > agreement(completions, alone[n - 1])
    assert agreement(alone[2], generate_together(engine, [asked(None, 16)])[0]) < 0.5
    assert all(tokens[-1] == 1 or len(tokens) == 90 for tokens in alone[2])
    assert not any(1 in tokens[:-1] for tokens in alone[2])


def test_progress_is_reported_and_a_released_request_stops(base, engine, monkeypatch):
    monkeypatch.setattr(engine, "_stop", [])
    pending = PendingRequest(asked(random_adapter(base, 1)))
    engine.submit(pending)
    for _ in range(70):
        engine.advance()
    assert not pending.completions  # so vLLM has no stop tokens of its own
    assert len(pending.written) == 16
    assert all(30 < count <= 70 for count in pending.written.values())
    engine.release(pending)
    assert not engine._engine.has_unfinished_requests()
    assert not engine._engine.list_loras()
    (completions,) = generate_together(engine, [asked(None, max_tokens=3)])
    assert [len(tokens) for tokens in completions] == [3] * 16


def test_a_full_context_or_a_diverged_adapter_fails_only_its_request(base, engine):
    too_long = Request([(PROMPT * 200)[:198]], [0], Sampling(max_tokens=90))
    diverged = asked(random_adapter(base, 1, size=float("nan")))
    outcomes = generate_together(engine, [too_long, diverged, asked(None, max_tokens=3)])
    assert list(map(type, outcomes)) == [InputError, FloatingPointError, list]


def test_the_start_up_check_passes_a_small_adapter_and_refuses_an_ignored_one(
    base, engine, monkeypatch
):
    one_layer = LoraConfig(r=8, target_modules=["q_proj"], layers_to_transform=[1])
    engine._check_adapters_apply(base, one_layer)
    monkeypatch.setattr(engine, "_publish", lambda adapter: None)
    with pytest.raises(InputError, match="does not apply"):
        engine._check_adapters_apply(base, LORA)


def test_new_weights_reach_an_output_layer_that_is_tied_to_the_embeddings(engine, tmp_path):
    shape = {"hidden_size": 128, "head_dim": 32, "initializer_range": 0.1}
    random_model("qwen3", tie_word_embeddings=True, **shape).save_pretrained(tmp_path)
    tiny_chat().tokenizer.save_pretrained(tmp_path)
    model = load_base(tmp_path, "bfloat16", torch.device("cuda" if GPUS else "cpu"))
    settings = EngineSettings(backend="vllm", memory_share=0.2)
    tied = start_engine(model, {1}, settings, flat=True, lora=None, adapters=0, context=200)
    before = from_transformers(model)
    model.lm_head.weight *= 1 + 0.5 * torch.randn_like(model.lm_head.weight)
    tied.load_weights(unsharded_weights(model))
    wanted = from_transformers(model)
    error = tied.log_probabilities(TOKENS, None) - wanted
    assert error.abs().mean() < 0.1 * (wanted - before).abs().mean()
