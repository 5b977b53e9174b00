import errno
import os
import subprocess
import sys
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sweeper.errors import InputError
from sweeper.store import files
from sweeper.store.attempt import Attempt, Superseded, request_stop
from sweeper.store.folder import RunFolder
from sweeper.store.owners import Owner, Presence
from sweeper.store.training_rows import surviving_rows


@pytest.fixture
def attempt(tmp_path):
    return Attempt.open(RunFolder(tmp_path / "run"), 0, Owner.this_process(tmp_path), "launch")


def fill(folder):
    (folder / "weights").write_text("w")


def test_of_two_rivals_one_opens_the_next_attempt_and_one_worker_takes_it(attempt):
    second = attempt.successor()
    with pytest.raises(Superseded):
        attempt.successor()
    assert (attempt.take(), second.take(), second.take()) == (False, True, False)
    assert second.worker() == os.getpid()


def test_a_superseded_attempt_can_write_nothing_even_in_mid_save(attempt):
    def overtaken(folder):
        fill(folder)
        attempt.successor()

    with pytest.raises(Superseded):
        attempt.save_checkpoint(1, overtaken)
    for write in (
        lambda: attempt.save_checkpoint(2, fill),
        lambda: attempt.record({"step": 1}),
        lambda: attempt.report(state="finished"),
        lambda: attempt.write(attempt.folder.path / "result.json", b"{}"),
    ):
        with pytest.raises(Superseded):
            write()
    assert (attempt.folder.checkpoints(), attempt.folder.rows()) == ([], [])


def test_a_full_disk_leaves_the_last_complete_checkpoint_and_the_whole_rows(attempt):
    def fills_the_disk(folder):
        fill(folder)
        raise OSError(errno.ENOSPC, "No space left on device")

    attempt.record({"step": 1})
    attempt.save_checkpoint(1, fill)
    with pytest.raises(OSError, match="No space"):
        attempt.save_checkpoint(2, fills_the_disk)
    with (attempt.path / "metrics.jsonl").open("ab") as metrics:
        metrics.write(b'{"step":2,"tra')
    attempt.successor().record({"step": 2})
    assert attempt.folder.checkpoints() == [1]
    assert [(row["attempt"], row["step"]) for row in attempt.folder.rows()] == [(1, 1), (2, 2)]


@given(st.lists(st.tuples(st.floats(0, 1), st.integers(1, 6)), max_size=6), st.randoms())
def test_redone_steps_replace_abandoned_ones_in_whatever_order_they_arrive(attempts, rng):
    rows, record = [], []
    for number, (kept_share, steps) in enumerate(attempts):
        del record[int(kept_share * len(record)) :]
        new = [{"attempt": number, "step": len(record) + 1 + n} for n in range(steps)]
        record, rows = record + new, rows + new
    assert surviving_rows(rng.sample(rows, len(rows))) == record


def test_a_run_is_live_only_while_its_owner_is(attempt, tmp_path):
    def state(**owner):
        attempt.report(state="running", owner=replace(Owner.this_process(tmp_path), **owner))
        return attempt.folder.status(Presence()).state

    with subprocess.Popen([sys.executable, "-c", ""]) as ended:
        pass
    assert state() == "running"
    assert state(pid=ended.pid) == "interrupted"
    assert state(born=-100) == "interrupted"  # its id went to another process
    assert state(root=str(tmp_path.parent)) == "interrupted"  # a copy of the root
    assert state(host="elsewhere", pid=ended.pid) == "running"  # it spoke just now
    request_stop(attempt.folder, "cancelled", "asked")
    assert state(pid=ended.pid) == "cancelled"


def test_a_requeued_allocation_takes_over_its_own_runs_at_once(attempt, tmp_path, monkeypatch):
    monkeypatch.setenv("SLURM_JOB_ID", "7")
    attempt.report(state="running", owner=replace(Owner.this_process(tmp_path), host="lost"))
    assert attempt.folder.status(Presence()).state == "running"
    monkeypatch.setenv("SLURM_RESTART_COUNT", "1")
    assert attempt.folder.status(Presence()).state == "interrupted"
    monkeypatch.setenv("SLURM_JOB_ID", "8")
    assert attempt.folder.status(Presence()).state == "running"


def test_a_torn_status_file_counts_as_interrupted(attempt):
    (attempt.path / "status.json").write_bytes(b"")
    assert attempt.folder.status(Presence()).state == "interrupted"


def test_a_newer_format_is_refused(attempt):
    files.write(attempt.folder.path / "run.json", b'{"format": 99}')
    with pytest.raises(InputError, match="Upgrade"):
        _ = attempt.folder.spec


@pytest.mark.parametrize("first_checkpoint", [True, False])
def test_another_node_finds_a_checkpoint_that_it_has_cached_as_missing(
    attempt, first_checkpoint, monkeypatch
):
    """As on NFS, a name that was missing stays missing until its folder is listed."""
    if not first_checkpoint:
        attempt.save_checkpoint(1, fill)
    checkpoint, listdir = attempt.folder.checkpoint(2), os.listdir
    missing = {path for path in (checkpoint, checkpoint.parent) if not path.exists()}
    attempt.save_checkpoint(2, fill)

    def list_through_cache(folder):
        if any(folder.is_relative_to(path) for path in missing):
            raise FileNotFoundError(folder)
        missing.difference_update([path for path in missing if path.parent == folder])
        return listdir(folder)

    monkeypatch.setattr(os, "listdir", list_through_cache)
    assert files.names(checkpoint) == []
    assert "weights" in files.names(files.look_again(checkpoint))
