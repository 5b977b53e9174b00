"""What the readers take for damage, and what they do not. No model is loaded."""

import json
import random
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from safetensors.numpy import save_file

from factories import make_run, make_spec, write_run
from mirrored_runs import make_result, play
from sweeper.collect import folders
from sweeper.collect.columns import Columns
from sweeper.collect.mirrored import History, read_histories
from sweeper.errors import InputError
from sweeper.evaluation.data.problems import Loaded, Problem
from sweeper.evaluation.data.sources import TableSource
from sweeper.evaluation.models import files as model_files
from sweeper.plan.inputs import Inputs
from sweeper.store import files
from sweeper.store.attempt import Attempt
from sweeper.store.checkpoint_files import ADAPTER, TRAINING_STATE, verify
from sweeper.store.files import Damaged
from sweeper.store.root import RunRoot
from sweeper.tracking.entries import recorded_entries

FORMAT_1 = next(Path(__file__).parents[1].glob("fixtures/format-1/acoer-s2-*/checkpoints/2"))
ON_HUB = TableSource(path="someone/problems", split="train")
WAYS = {
    "deleted": lambda path: path.unlink(),
    "cut short": lambda path: path.write_bytes(path.read_bytes()[:5]),
    "zeroed": lambda path: path.write_bytes(bytes(path.stat().st_size)),
}


def members(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


@pytest.mark.parametrize("name", TRAINING_STATE + ADAPTER)
def test_a_checkpoint_of_format_1_is_checked_without_checksums(tmp_path, name):
    checkpoint, rng = shutil.copytree(FORMAT_1, tmp_path / "2"), random.Random(name)
    verify(checkpoint, TRAINING_STATE + ADAPTER)
    path = checkpoint / name
    whole = path.read_bytes()
    size = min(256, len(whole) // 2)
    for _ in range(40):
        start = rng.randrange(len(whole) - size)
        for content in (whole[:start], whole[:start] + bytes(size) + whole[start + size :]):
            path.write_bytes(content)
            if error := files.damage(verify, checkpoint, TRAINING_STATE + ADAPTER):
                assert error.path == path
            else:  # The zeros fell on padding, or on zeros.
                assert name.endswith(".pt")
                assert members(path) == members(FORMAT_1 / name)


def test_zeros_that_training_can_leave_are_no_damage(tmp_path):
    def damage(down, up):
        save_file({"q.lora_A.weight": down, "q.lora_B.weight": up}, tmp_path / "a.safetensors")
        return files.damage(verify, tmp_path, ["a.safetensors"])

    down, up = np.ones((16, 128), np.float32), np.ones((128, 16), np.float32)
    assert not damage(down, 0 * up)  # after a first step with a learning rate of zero
    up[3:9] = 0  # neurons that never fire
    assert not damage(down, up)
    up[9, :4] = 0
    assert "stretch of q.lora_B" in str(damage(down, up))
    assert "not finite" in str(damage(down * np.nan, 0 * up))


@given(st.data())
def test_no_cut_or_zeroed_stretch_gives_other_values(tmp_path_factory, data):
    rows = [{"text": "some words " * 3, "accuracy": 91.25, "n": n} for n in range(5)]
    name, whole, read = data.draw(
        st.sampled_from(
            [
                ("rows.jsonl.gz", files.compress_lines(rows), files.read_lines),
                ("rows.json", files.encode(rows), files.read_json),
            ]
        )
    )
    start, size = data.draw(st.integers(0, len(whole))), data.draw(st.integers(1, len(whole)))
    zeroed = (whole[:start] + bytes(size) + whole[start + size :])[: len(whole)]
    path = tmp_path_factory.getbasetemp() / name
    path.write_bytes(data.draw(st.sampled_from([whole[:start], zeroed])))
    assert files.damage(read, path) or read(path) == rows


def test_our_own_errors_are_not_called_damage(tmp_path, monkeypatch):
    folder = write_run(tmp_path, make_run())
    monkeypatch.setattr(folders, "assemble", lambda: None)
    with pytest.raises(TypeError):
        folders.read_folders([folder])


def test_a_missing_result_is_named_and_never_read_as_a_shorter_curve(tmp_path):
    folder = write_run(tmp_path, make_run())
    path = folder.evaluation("chains", 30) / "result.json"
    path.unlink()
    assert f"{path} is missing. Repeat" in folders.read_folders([folder]).skipped[0]


def test_rows_that_have_no_copy_are_named_when_they_are_lost(tmp_path):
    folder = write_run(tmp_path, make_run())
    path = folder.attempt(1) / "metrics.jsonl"
    path.write_bytes(b"".join(path.read_bytes().splitlines(keepends=True)[:50]))
    (run,) = folders.read_folders([folder]).runs
    assert "attempts/1/metrics.jsonl is damaged" in run.notes[0]
    assert "lack 10 steps from step 51 on" in run.notes[0]
    assert run.verdict == "stable"


def test_an_abandoned_row_never_stands_in_for_a_lost_one(tmp_path):
    play(tmp_path, mode="disabled", stop_at=7, ending="interrupted")
    play(tmp_path, mode="disabled", start=4, stop_at=6, ending="interrupted")
    (folder,) = RunRoot(tmp_path).folders()
    Attempt(folder, 2).save_checkpoint(6, lambda draft: None)
    before = json.dumps(folder.rows())
    (folder.attempt(2) / "metrics.jsonl").unlink()
    assert json.dumps(folder.rows()) == before
    assert "attempts/2/metrics.jsonl" in folder.training_rows().notes[0]


@pytest.mark.parametrize("redone_alike", [True, False])
def test_a_run_read_from_wandb_has_nothing_from_before_a_rewind(tmp_path, redone_alike):
    play(tmp_path, mode="disabled", ending="interrupted")
    (folder,), sent = RunRoot(tmp_path).folders(), {}

    def mirrored():
        for entry in recorded_entries(folder, folder.latest_attempt(), ["first"]):
            sent.setdefault(entry["record/entry"], entry)
        (run,) = read_histories([History("1", "1", "running", [*sent.values()])], Columns()).runs
        return [(result.step, result.accuracy) for result in run.curve], len(run.history)

    assert mirrored() == ([(0, 80), (4, 80), (8, 20)], 8)
    attempt = Attempt(folder, 1).successor()
    attempt.rewind(4)
    attempt.move_aside(folder.evaluation("sums", 8))
    assert mirrored() == ([(0, 80), (4, 80)], 4)
    result = make_result(folder.spec, "sums", 8) | ({} if redone_alike else {"accuracy": 25})
    attempt.write(folder.evaluation("sums", 8) / "result.json", files.encode(result))
    assert mirrored()[0][-1] == (8, result["accuracy"])


def test_the_first_writer_of_a_file_wins_also_if_it_cannot_be_seen(tmp_path, monkeypatch):
    files.write_once(tmp_path / "result", b"first")
    monkeypatch.setattr(Path, "exists", lambda _: False)
    files.write_once(tmp_path / "result", b"second")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"first"]


def test_a_damaged_sweep_list_keeps_the_runs_of_earlier_commands(tmp_path):
    root, runs = RunRoot(tmp_path), [write_run(tmp_path, make_run(seed=seed)) for seed in (1, 2)]
    root.enrol("synthetic", runs)
    (root.sweep("synthetic") / "runs.json").write_text("[")
    with pytest.raises(Damaged, match=r"runs\.json is damaged\. Repeat"):
        root.folders("synthetic")
    assert len(root.folders()) == 2
    root.enrol("synthetic", runs[:1])
    assert set(root.members("synthetic")) == {run.id for run in runs}


@pytest.mark.parametrize("hub_changed", [False, True])
@pytest.mark.parametrize("folder", ["pins", "problems"])
@pytest.mark.parametrize("way", WAYS)
def test_pinned_problems_are_restored_only_if_the_hub_still_has_them(
    tmp_path, monkeypatch, way, folder, hub_changed
):
    def problems(text):
        monkeypatch.setattr(TableSource, "load", lambda _: Loaded([Problem(text, "1")]))
        inputs = Inputs(RunRoot(tmp_path), fetch=True)
        found = inputs.problems({"own": ON_HUB}, training=True)
        inputs.store()
        return found

    pinned = problems("first")
    (path,) = (tmp_path / "shared" / folder).iterdir()
    whole = path.read_bytes()
    WAYS[way](path)
    if not hub_changed:
        assert (problems("first"), path.read_bytes()) == (pinned, whole)
    elif (way, folder) == ("deleted", "pins"):  # which is how a user asks for today's problems
        assert problems("second") == [Problem("second", "1")]
    else:
        with pytest.raises(InputError, match=f"{path.name}.*Restore the file, or remove"):
            problems("second")


@pytest.mark.parametrize("way", WAYS)
def test_a_lost_model_pin_never_changes_the_revision_without_a_word(tmp_path, monkeypatch, way):
    model = make_spec(changes={"model.name": "someone/model", "model.revision": None}).model

    def pin(newest):
        monkeypatch.setattr(model_files, "hub_folder", lambda _, at, fetch: Path(at or newest))
        inputs = Inputs(RunRoot(tmp_path), fetch=True)
        revision = inputs.model(model)[0].revision
        inputs.store()
        return revision, " ".join(inputs.notes)

    assert pin("old") == ("old", "")
    write_run(tmp_path, make_run(changes={"model.name": model.name, "model.revision": "old"}))
    (path,) = (tmp_path / "shared/pins").iterdir()
    WAYS[way](path)
    revision, notes = pin("new")
    if way == "deleted":
        assert f"{path}. Earlier runs have old" in notes
    else:
        assert (revision, files.read_json(path)) == ("old", "old")
