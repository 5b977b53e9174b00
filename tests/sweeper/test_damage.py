"""Damaging each kind of file in a run root, and launching again. Workers run in this process."""

import os
import random
import re
import shutil
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import pytest

from commands import outcome
from sweeper import api
from sweeper.api import sweeps
from sweeper.collect.checkpoint_choice import choose_checkpoint
from sweeper.collect.folders import read_folders
from sweeper.errors import InputError
from sweeper.evaluation.sampling.scheduler import Scheduler
from sweeper.plan.hydra_app import HydraApp
from sweeper.store import files
from sweeper.store.attempt import Attempt
from sweeper.store.root import RunRoot
from sweeper.store.training_rows import surviving_rows
from sweeper.training.arguments import lora_config
from sweeper.worker.context import WorkerContext
from sweeper.worker.heartbeat import Heartbeat, Stop
from sweeper.worker.life import RunLife

REWARD = "def reward(batch):\n    return batch.correct - batch.reasoning / 200\n"
SETTINGS = {
    "name": "hurt",
    "reward": "brief",
    "train.steps": 3,
    "train.prompts": 1,
    "train.group_size": 4,
    "train.max_tokens": 40,
    "train.warmup": 0,
    "train.learning_rate": 0.003,
    "train.lora.targets": ["v_proj"],
    "data.chains.counts": [8, 8, 0, 0, 0],
    "eval.every": 1,
    "eval.max_tokens": 40,
    "eval.batch_size": 4,
    "benchmark": ["chains"],
    "benchmark.chains.counts": [4, 4, 0, 0, 0],
    "probe.problems": 2,
    "probe.early.problems": 1,
    "wandb.mode": "disabled",
}
WAYS = ("deleted", "cut short", "zeroed")
CHECKPOINT = ["adapter_model.safetensors", "adapter_config.json", "checksums.json"]
CHECKPOINT += ["scheduler.pt", "trainer_state.json", "reward_state.json", "metrics.jsonl.gz"]
RESULT = ["result.json", "completions.jsonl.gz"]
IN_EVERY_ROOT = [
    "brief-*/run.json",
    "brief-*/log.txt",
    *(
        f"brief-*/attempts/1/{name}"
        for name in ("status.json", "metrics.jsonl", "environment.json")
    ),
    *(f"brief-*/evaluations/chains-*/{step}/{name}" for step in (0, 1) for name in RESULT),
    *(f"shared/base/chains-*/{name}" for name in RESULT),
    "brief-*/checkpoints/1/adapter_model.safetensors",
    "shared/problems/*.gz",
    "shared/code/*/brief.py",
    "shared/code/sweeper-*/sweeper/worker/life.py",
    "sweeps/hurt/runs.json",
]
FILES = {
    "interrupted": [
        *IN_EVERY_ROOT,
        *(f"brief-*/checkpoints/2/{name}" for name in ["optimizer.pt", *CHECKPOINT]),
        "brief-*/checkpoints/2",
        "brief-*/checkpoints/1/optimizer.pt",
        "brief-*/evaluations/chains-*/2/parts/*.gz",
        "brief-*/evaluations/chains-*/2/parts/finished/*.gz",
    ],
    "finished": [
        *IN_EVERY_ROOT,
        *(f"brief-*/checkpoints/3/{name}" for name in CHECKPOINT),
        *(f"brief-*/evaluations/probe-*/{step}/{name}" for step in (0, 3) for name in RESULT),
        *(f"shared/base/probe-*/{name}" for name in RESULT),
    ],
    "viewed": ["brief-*/views/*.json"],
}
ENDS = {
    "interrupted": {"whole": 84},
    "finished": {"whole": 78, "message": 9},
    "viewed": {"whole": 3},
}
# Nothing reads these again, or their loss cannot be told from work that was never done.
NEVER_NEEDED = r"log\.txt|checksums\.json|metrics\.jsonl\.gz|/1/optimizer|/3/(sched|train|reward)"
MISSED_ONLY_IF_DAMAGED = r"/parts/|environment\.json|shared/(code|problems)|shared/base.*result"


def hurt(path, way, rng):
    if path.is_dir():  # A folder that was deleted, copied in part, or filled with zeros.
        inside = sorted(path.iterdir())
        for each in inside[2:] if way == "cut short" else inside:
            hurt(each, "zeroed" if way == "zeroed" else "deleted", rng)
        if way == "deleted":
            path.rmdir()
        return
    content = path.read_bytes()
    path.unlink()  # It may be a link to the saved state, which must stay whole.
    if way == "cut short":
        line_ends = [found.end() for found in re.finditer(b"\n", content[:-1])]
        is_text = path.suffix in (".jsonl", ".py")
        path.write_bytes(content[: rng.choice(line_ends if is_text else range(len(content) - 1))])
    elif way == "zeroed":
        size = min(len(content) // 2, 4096)
        start = rng.randrange(len(content) - size + 1)
        path.write_bytes(content[:start] + bytes(size) + content[start + size :])


def copy_or_link(source, target):
    """The frozen code has hundreds of files, which are replaced but never changed in place."""
    (os.link if "/shared/code/sweeper-" in source else shutil.copy2)(source, target)


@dataclass
class Lab:
    """One run root, which is set back to a saved state for each case."""

    home: Path
    context: WorkerContext | None = None

    @property
    def root(self):
        return RunRoot(self.home / "runs")

    def launch(self, grid=None, **changes):
        settings = SETTINGS | {"root": str(self.root.path)} | changes
        launched = api.launch(api.plan(settings, grid, config_dir=self.home))
        for folder in launched.started:
            self.work(Attempt.find(folder, folder.latest_attempt()))
        return launched

    def work(self, attempt):
        spec = attempt.folder.spec
        self.context = self.context or WorkerContext(
            self.root, [spec], lora_config(spec.train.lora), 1
        )
        self.context.problems.cache_clear()
        self.context.scheduler.run(iter([RunLife(self.context, attempt).carry_out]), 1)

    def save(self, state):
        shutil.copytree(self.root.path, self.home / state)

    def restore(self, state):
        shutil.rmtree(self.root.path)
        shutil.copytree(self.home / state, self.root.path, copy_function=copy_or_link)
        return self.root.runs()[0]


def stop_in_mid_evaluation(patch, step, done):
    """Stop the evaluation at `step` once a part after the first has `done` finished completions."""
    generate = Heartbeat.generate

    def stopping(self, request, on_progress=lambda pending: None):
        def watch(pending):
            on_progress(pending)
            in_place = self.status["activity"] == f"evaluating chains at step {step}"
            if in_place and self.meter.read(pending).done >= 4 + done:
                raise Stop("interrupted", "stopped by the test")

        return generate(self, request, watch)

    patch.setattr(Heartbeat, "generate", stopping)


def compose_once(patch):
    """The cases have the same settings, and Hydra would take a third of their time."""
    compose, configs = HydraApp.compose, {}

    def remembering(app, overrides):
        if tuple(overrides) not in configs:
            configs[tuple(overrides)] = compose(app, overrides)
        return configs[tuple(overrides)]

    patch.setattr(HydraApp, "compose", remembering)


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    lab = Lab(tmp_path_factory.mktemp("damage"))
    (lab.home / "reward").mkdir()
    (lab.home / "reward/brief.yaml").write_text("_target_: brief.reward\n")
    (lab.home / "brief.py").write_text(REWARD)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TRL_EXPERIMENTAL_SILENCE", "1")
        patch.setattr(sweeps, "run_here", lambda *_: None)
        compose_once(patch)
        with pytest.MonkeyPatch.context() as stop:
            stop_in_mid_evaluation(stop, step=2, done=1)
            # A run that may be stopped early waits for each evaluation, and so stays at step 2.
            lab.launch(**{"run.checkpoint_minutes": 0, "run.stop_collapsed_after": 9})
        lab.root.report_folder("hurt").mkdir()  # as the command leaves it
        lab.save("interrupted")
        shutil.rmtree(lab.root.path)
        lab.launch()
        lab.root.report_folder("hurt").mkdir()
        lab.save("finished")
        lab.wanted = outcome(lab.root.runs()[0])
        lab.launch(**{"eval.seed": 1})
        lab.save("viewed")
        lab.wanted_in_view = outcome(lab.root.folders("hurt")[0])
        yield lab
    lab.context.grader.close()


def end_of_case(lab, state, pattern, way):
    """Damage one file and launch. Gives "whole" or "message", once either is checked."""
    lab.restore(state)
    rng = random.Random(f"{state} {pattern} {way}")
    path = rng.choice(sorted(lab.root.path.glob(pattern)))
    hurt(path, way, rng)
    left = path.read_bytes() if path.is_file() else None
    launched = lab.launch(**({"eval.seed": 1} if state == "viewed" else {}))

    (folder,) = lab.root.folders("hurt")
    collected = read_folders([folder])
    assert (collected.skipped, [run.state for run in collected.runs]) == ([], ["finished"])
    wanted = lab.wanted_in_view if state == "viewed" else lab.wanted
    assert folder.results() == wanted["results"]
    rows = surviving_rows(folder.rows())
    assert [{n: row[n] for n in wanted["rows"][0]} for row in rows] == wanted["rows"]
    if left and "/optimizer" not in pattern and not pattern.endswith(("status.json", "log.txt")):
        assert left in [each.read_bytes() for each in lab.root.path.rglob(path.name)]

    if state == "finished" and "adapter" in pattern:
        with pytest.raises(InputError, match=f"{re.escape(str(path))}.*Restore it"):
            choose_checkpoint(folder, int(path.parent.name))
        return "message"
    if "checkpoints/3/reward" not in pattern:
        assert outcome(folder) == wanted
    log = folder.log.read_text() if folder.log.exists() else ""
    said = " ".join([*launched.notes, *collected.runs[0].notes, log])
    unseen = way == "deleted" and re.search(MISSED_ONLY_IF_DAMAGED, pattern)
    if way == "deleted" and state == "interrupted" and pattern.endswith("result.json"):
        unseen = True  # as after a kill between the completions and the result
    if not (unseen or re.search(NEVER_NEEDED, pattern)):
        assert "/".join(path.parts[-2:]) in said
    return "whole"


@pytest.mark.parametrize("state", FILES)
def test_each_kind_of_file_is_damaged_in_turn(lab, state):
    ends = Counter()
    for pattern in FILES[state]:
        for way in WAYS:
            try:
                ends[end_of_case(lab, state, pattern, way)] += 1
            except Exception as error:
                error.add_note(f"The case: {pattern}, {way}.")
                raise
    assert ends == ENDS[state]


def test_nothing_of_an_abandoned_training_stays_beside_the_new_weights(lab):
    folder = lab.restore("interrupted")
    # As on a GPU, what was computed after step 1 differs from what the second try will give.
    stale = lab.wanted["results"][2] | {"accuracy": 1.5}
    shutil.copytree(folder.evaluation("chains", 1), folder.evaluation("chains", 2, "other-view"))
    shutil.copytree(
        folder.evaluation("chains", 1), folder.evaluation("chains", 2), dirs_exist_ok=True
    )
    files.write(folder.evaluation("chains", 2) / "result.json", files.encode(stale))
    hurt(folder.checkpoint(2) / "optimizer.pt", "zeroed", random.Random(0))
    assert "goes back to step 1" in " ".join(lab.launch().notes)
    assert outcome(folder) == lab.wanted
    assert [(row["attempt"], row["step"]) for row in folder.rows()] == [(1, 1), (2, 2), (2, 3)]
    assert not folder.evaluation("chains", 2, "other-view").exists()
    moved = {"/".join(path.parts[-2:]) for path in folder.path.glob("replaced/*/*/*")}
    assert {"checkpoints/2", "evaluations/chains-other-view"} <= moved


def test_a_run_with_no_usable_checkpoint_is_left_as_it_is_and_holds_up_no_other(lab):
    folder = lab.restore("interrupted")
    for step in (1, 2):
        hurt(folder.checkpoint(step) / "optimizer.pt", "cut short", random.Random(step))
    before = sorted(folder.path.rglob("*"))
    with pytest.raises(InputError, match=r"2/optimizer\.pt is damaged.*Restore it, or move"):
        lab.launch()
    launched = lab.launch({"seed": [42, 43]})
    assert "2/optimizer.pt" in launched.refusals[0]
    assert [run.status.state for run in launched.wait()] == ["interrupted", "finished"]
    assert sorted(folder.path.rglob("*")) == before


def test_a_lost_result_comes_from_its_completions_even_without_checkpoints(lab):
    folder = lab.restore("finished")
    shutil.rmtree(folder.path / "checkpoints")
    for name in ("chains", "probe"):
        (folder.evaluation(name, 3) / "result.json").write_bytes(b"")
    assert "3/result.json is empty" in read_folders([folder]).skipped[0]
    lab.launch()
    assert folder.results() == lab.wanted["results"]

    (folder.evaluation("chains", 2) / "completions.jsonl.gz").unlink()
    launched = lab.launch()
    assert (launched.started, "The result stands" in launched.notes[0]) == ([], True)
    (folder.evaluation("chains", 2) / "result.json").unlink()
    with pytest.raises(InputError, match=r"checkpoints/2 is missing.*Restore it"):
        lab.launch()


def test_only_unfinished_completions_are_sampled_after_a_stop(lab, monkeypatch):
    folder = lab.restore("interrupted")
    chunks = folder.evaluation("chains", 2).glob("parts/finished/*")
    kept = sum(len(files.read_lines(path)) for path in chunks)
    asked, generate = [], Scheduler.generate

    def counting(self, request, watch):
        if request.prompts != 4 * request.prompts[:1]:  # The next step's group is sampled too.
            asked.append(len(request.prompts))
        return generate(self, request, watch)

    monkeypatch.setattr(Scheduler, "generate", counting)
    lab.launch()
    assert 0 < kept < 4
    assert asked[0] == 4 - kept
    assert outcome(folder) == lab.wanted
    assert not list(folder.path.rglob("parts"))


def test_a_rivals_base_result_stands_when_it_appears_too_late_to_be_seen(lab, monkeypatch):
    base = next(lab.home.glob("finished/shared/base/chains-*"))
    theirs = [row | {"correct": False} for row in files.read_lines(base / "completions.jsonl.gz")]
    shutil.rmtree(lab.root.path)
    shared, generate = lab.root.shared / "base" / base.name, Scheduler.generate

    def overtaken(self, request, watch):
        files.write_once(shared / "completions.jsonl.gz", files.compress_lines(theirs))
        return generate(self, request, watch)

    monkeypatch.setattr(Scheduler, "generate", overtaken)
    (folder,) = lab.launch().started
    assert folder.completions("chains", 0) == theirs
    assert folder.curve()[0].accuracy == 0 < lab.wanted["results"][0]["accuracy"]
    assert files.read_json(shared / "result.json") == folder.results()[0]
