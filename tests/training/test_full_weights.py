"""Training all weights, against stock TRL and through kills.

`make test-vllm` and `make gpu-check` run this file again, with the two variables below.
"""

import gc
import os
import signal
import weakref
from dataclasses import replace
from typing import get_args
from unittest import mock

import pytest
import torch
from accelerate import PartialState
from safetensors.torch import load_file
from transformers import AutoModelForCausalLM

from commands import QUICK, only_run, outcome, start, steps_done, sweeper, wait_for
from learners import settings_of
from stock_trainers import PROBLEMS, Gradients, relative_error, stock_trainer
from sweeper.errors import InputError
from sweeper.evaluation.models.files import TINY_FOLDER
from sweeper.evaluation.models.weights import load_base
from sweeper.evaluation.sampling.backends import start_engine
from sweeper.evaluation.sampling.engine import Request
from sweeper.evaluation.sampling.settings import EngineSettings, Sampling
from sweeper.evaluation.sampling.whole_weights import WholeWeightsEngine
from sweeper.launch.compile_cache import CompileCache
from sweeper.launch.environment import worker_environment
from sweeper.training.learner import Learner
from sweeper.training.order import training_order
from sweeper.training.ranks import Ranks
from sweeper.training.rewards.beta import Beta
from sweeper.training.scorer import Scorer
from sweeper.training.trl_options import TrlOptions
from tiny_models import generate_together, save_wide_tiny, tiny_chat

pytestmark = pytest.mark.filterwarnings("ignore:You are using `rollout_func`")
BACKEND = os.environ.get("SWEEPER_TEST_BACKEND", "transformers")
ON_GPU = os.environ.get("SWEEPER_TEST_DEVICE") == "gpu"
CPU, DEVICE = torch.device("cpu"), torch.device("cuda" if ON_GPU else "cpu")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return save_wide_tiny(tmp_path_factory.mktemp("wide")) if BACKEND == "vllm" else TINY_FOLDER


@pytest.fixture(scope="module")
def recipe(folder):
    return [
        *["train.lora=null", "train.learning_rate=1e-4", "train.kl=0.05", "train.schedule=cosine"],
        *["train.steps=16", "eval.every=8", "train.prompts=1", "train.micro_batch=4"],
        *["step_scale=0.01", f"run.device={'gpu' if ON_GPU else 'cpu'}", *QUICK],
        f"run.engine.backend={BACKEND}",
        *([f"model.name={folder}"] if BACKEND == "vllm" else []),
    ]


@pytest.fixture(scope="module")
def undisturbed(recipe, tmp_path_factory):
    root = tmp_path_factory.mktemp("undisturbed")
    sweeper(*recipe, f"root={root}")
    return only_run(root)


def stop_at(step, how, root, *settings):
    launcher = start(*settings, f"root={root}")
    wait_for(lambda: launcher.poll() or steps_done(root) >= step, seconds=600, pause=0.01)
    launcher.send_signal(how)
    launcher.communicate()


def assert_same_to_rounding(run, other, folder):
    ours, theirs = outcome(run), outcome(other)
    assert (ours["reward"], ours["results"]) == (theirs["reward"], theirs["results"])
    # TRL's KL is a mean of means, which depends on how the completions fall into micro-batches.
    for name, rel in {"train/tokens": 0, "train/grad_norm": 1e-3, "train/kl": 0.2}.items():
        wanted = [row[name] for row in theirs["rows"]]
        assert [row[name] for row in ours["rows"]] == pytest.approx(wanted, rel=rel, abs=1e-7)
    start_, *ends = (
        torch.cat([weight.ravel() for weight in load_file(path / "model.safetensors").values()])
        for path in (folder, run.checkpoint(16), other.checkpoint(16))
    )
    assert relative_error(ends[0] - start_, ends[1] - start_) < 1e-3


# The commands come first. The engine of the later tests keeps its share of the GPU to the end.
def test_a_killed_run_ends_as_one_left_alone(recipe, undisturbed, folder, tmp_path):
    stop_at(7, signal.SIGKILL, tmp_path, *recipe, "run.checkpoint_minutes=0")
    sweeper(*recipe, f"root={tmp_path}")
    killed = only_run(tmp_path)
    assert 7 <= min(row["step"] for row in killed.rows() if row["attempt"] == 2) < 16
    assert_same_to_rounding(killed, undisturbed, folder)
    assert ON_GPU or outcome(killed) == outcome(undisturbed)
    engines = {each["engine"] for each in killed.environments()}
    assert engines == {"VllmEngine" if BACKEND == "vllm" else "PackedEngine"}


@pytest.mark.skipif(ON_GPU and torch.cuda.device_count() < 2, reason="two ranks need two GPUs")
def test_a_run_moves_between_one_rank_and_two_that_shard_it(recipe, undisturbed, folder, tmp_path):
    stop_at(2, signal.SIGINT, tmp_path, *recipe)
    stop_at(9, signal.SIGINT, tmp_path, *recipe, "run.ranks=2")
    sweeper(*recipe, f"root={tmp_path}")
    moved = only_run(tmp_path)
    assert {row["attempt"] for row in moved.rows()} == {1, 2, 3}
    assert [each["ranks"] for each in moved.environments()] == [1, 2, 1]
    assert_same_to_rounding(moved, undisturbed, folder)


def test_whoever_may_read_a_checkpoint_may_read_its_weights(undisturbed):
    assert len({path.stat().st_mode for path in undisturbed.checkpoint(16).iterdir()}) == 1


@pytest.fixture(scope="module")
def engine(folder):
    cache, settings = CompileCache(), EngineSettings(backend=BACKEND, memory_share=0.45)
    own = load_base(folder, "float32", DEVICE)
    # A worker sees one GPU. With more, the trainer would spread each batch over them.
    one_gpu = mock.patch("torch.cuda.device_count", return_value=int(ON_GPU))
    with one_gpu, mock.patch.dict(os.environ, worker_environment(cache), clear=True):
        inner = start_engine(
            own, {1}, settings, flat=True, lora=None, adapters=0, context=200, reloads=True
        )
        reloading = WholeWeightsEngine(inner, load_base(folder, "float32", CPU))
        reloading.check_weights_arrive(own)
        yield reloading
    cache.release()


def flattened(model):
    return torch.cat([weight.detach().ravel() for weight in model.parameters()]).cpu()


def new_learner(folder, dtype, *overrides, flat=True):
    usual = ["train.steps=4", "train.learning_rate=1e-4", "train.micro_batch=8"]
    settings = settings_of(*usual, *overrides).model_copy(update={"lora": None})
    order = training_order(PROBLEMS, settings.steps * settings.prompts, 0)
    base, scorer = load_base(folder, dtype, CPU), Scorer(Beta(beta=0.1))
    ranks = Ranks(PartialState(cpu=not ON_GPU))
    return Learner(base, tiny_chat(), order, settings, 0, scorer, ranks, flat)


def train(learner, engine, checkpoint=None, save=None):
    """Give the gradients, the change to the weights, the rows, and the batches that TRL got."""
    learner.trainer.add_callback(gradients := Gradients())
    before, rows, batches = flattened(learner.policy), [], []
    learner.start(checkpoint)
    while request := learner.request:
        (completions,) = generate_together(engine, [request])
        batches.append({"prompt_ids": request.prompts, "completion_ids": completions})
        rows.append(learner.update(completions))
        if save and learner.step == 1:
            learner.gather_checkpoint()(save)
    return torch.stack(gradients.steps), flattened(learner.policy) - before, rows, batches


def train_stock(folder, learner, batches, scratch, **config):
    """Stock TRL holds all weights in float32, and loads its own reference from the files."""
    config |= {"learning_rate": 1e-4, "max_completion_length": 48, "use_cpu": not ON_GPU}
    config |= {"per_device_train_batch_size": 8, "gradient_accumulation_steps": 2}
    stock = stock_trainer(
        scratch,
        Scorer(Beta(beta=0.1)),
        config=config,
        model=AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32),
        train_dataset=learner.trainer.train_dataset,
        rollout_func=lambda _, trainer: batches[trainer.state.global_step] | {"logprobs": None},
    )
    stock.add_callback(gradients := Gradients())
    before = flattened(stock.model)
    stock.train()
    return torch.stack(gradients.steps), flattened(stock.model) - before, stock.state.log_history


@pytest.mark.parametrize("kind", ["as-tiny", "as-a-real-model", "padded"])
def test_four_steps_match_stock_trl(kind, folder, engine, tmp_path, monkeypatch):
    monkeypatch.setattr("sweeper.training.learner.is_small", lambda model: kind == "as-tiny")
    changes = ["train.kl=0.5", "train.weight_decay=0.5", "train.activation_checkpointing=true"]
    learner = new_learner(folder, "float32", *changes, flat=kind != "padded")
    gradients, update, rows, batches = train(learner, engine)
    theirs, their_update, log = train_stock(
        folder, learner, batches, tmp_path, beta=0.5, weight_decay=0.5
    )
    assert gradients.shape == (4, learner.policy.num_parameters())
    assert relative_error(gradients, theirs) < (1e-3 if ON_GPU else 1e-5)
    # Adam magnifies the rounding of gradients that are nearly zero.
    assert relative_error(update, their_update) < 1e-2
    divergences = [row["train/kl"] for row in rows]
    rounding = 3e-7 if ON_GPU else 1e-8  # of exp(x) - x - 1 in float32
    assert divergences == pytest.approx([row["kl"] for row in log[:4]], rel=1e-2, abs=rounding)
    assert divergences[0] < rounding < 1e-5 < divergences[-1]


@pytest.mark.parametrize("optimiser", get_args(TrlOptions.model_fields["optim"].annotation))
def test_each_optimiser_resumes(optimiser, folder, engine, tmp_path):
    changes = [f"train.trl.optim={optimiser}", "train.steps=3", "train.prompts=1"]
    _, update, _, _ = train(new_learner(folder, "float32", *changes), engine, save=tmp_path)
    _, resumed, rows, _ = train(new_learner(folder, "float32", *changes), engine, tmp_path)
    assert [row["step"] for row in rows] == [2, 3]
    assert relative_error(resumed, update) <= (1e-2 if ON_GPU else 0)


def test_a_resume_never_holds_the_moments_twice(folder, engine, tmp_path):
    changes = ["train.steps=2", "train.prompts=1"]
    train(new_learner(folder, "float32", *changes), engine, save=tmp_path)
    load, held = torch.optim.Optimizer.load_state_dict, []

    def counting(optimiser, state_dict):
        held.append(len(optimiser.state))
        load(optimiser, state_dict)

    with mock.patch.object(torch.optim.Optimizer, "load_state_dict", counting):
        train(new_learner(folder, "float32", *changes), engine, tmp_path)
    assert held[-1] == 0


def test_bfloat16_matches_stock_trl_but_for_rounding(folder, engine, tmp_path):
    load_base(folder, "bfloat16", CPU).save_pretrained(rounded := tmp_path / "rounded")
    learner = new_learner(rounded, "bfloat16", "train.kl=0.001")
    gradients, _, rows, batches = train(learner, engine)
    theirs, _, _ = train_stock(rounded, learner, batches, tmp_path, beta=0.001, bf16=True)
    assert relative_error(gradients, theirs) < 0.05
    assert rows[0]["train/kl"] < 1e-4


def test_updates_too_small_for_bfloat16_add_up(folder, engine):
    learner = new_learner(folder, "bfloat16", "train.learning_rate=1e-6")
    before = flattened(learner.policy)
    gradients, update, _, _ = train(learner, engine)
    moving = (gradients.abs() > 1e-6).all(0).cpu()
    assert (update[moving] != 0).float().mean() > 0.99
    assert ((before + update).bfloat16() == before.bfloat16()).float().mean() > 0.9


def test_each_step_samples_from_the_weights_of_that_step(folder, engine):
    learner = new_learner(folder, "float32", "train.learning_rate=2e-3", flat=False)
    learner.start()
    greedy = Request([learner.request.prompts[0]], [0], Sampling(max_tokens=48, temperature=0))
    written = []
    while request := learner.request:
        ((tokens,),) = generate_together(engine, [replace(greedy, weights=request.weights)])
        with torch.no_grad():
            ids = torch.tensor([greedy.prompts[0] + tokens], device=DEVICE)
            likeliest = learner.policy(input_ids=ids).logits[0].argmax(-1).tolist()
        assert tokens == likeliest[-len(tokens) - 1 : -1]
        written.append(tuple(tokens))
        learner.update(generate_together(engine, [request])[0])
    assert len(set(written)) > 2
    assert generate_together(engine, [greedy]) == [[list(written[0])]]  # the base model again


def test_a_finished_run_frees_its_weights(folder, engine):
    learner = new_learner(folder, "float32", "train.steps=1", "train.kl=0.1")
    train(learner, engine)
    models = learner.policy, learner.trainer.ref_model
    weights = [weakref.ref(next(model.parameters())) for model in models]
    del learner, models
    gc.collect()
    assert [weight() for weight in weights] == [None, None]


def test_the_start_up_check_names_a_weight_that_does_not_arrive(folder, engine, monkeypatch):
    load, lost = engine._engine.load_weights, "model.layers.1.self_attn.k_norm.weight"
    monkeypatch.setattr(
        engine._engine, "load_weights", lambda weights: load(w for w in weights if w[0] != lost)
    )
    with pytest.raises(InputError, match=f"{lost} kept its values"):
        engine.check_weights_arrive(load_base(folder, "float32", DEVICE))
