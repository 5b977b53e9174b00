"""Finding what a name stands for: a model, an adapter, a checkpoint or a run."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from sweeper.collect.checkpoint_choice import choose_checkpoint
from sweeper.errors import InputError
from sweeper.evaluation.models import files as model_files
from sweeper.evaluation.models.files import ADAPTER_CONFIG
from sweeper.plan.released import read_released
from sweeper.store.checkpoint_files import is_bare_model
from sweeper.store.folder import RunFolder
from sweeper.store.root import RunRoot


@dataclass(frozen=True)
class ModelSource:
    """A model to evaluate, with the adapter and the run that it comes from if it has them."""

    label: str
    model: dict[str, Any]
    """The base model's settings, as far as they are known. Its name always is."""
    adapter: Path | None = None
    """An adapter, or a checkpoint with all the weights. It is compared with the base model."""
    profile: str | None = None
    run: RunFolder | None = None
    step: int | None = None
    notes: list[str] = field(default_factory=list)


def find_source(name: str, step: int | None, root: RunRoot, revision: str | None) -> ModelSource:
    """Try `name` as a folder, then as a run's id, and then as a Hub id."""
    path = Path(name).expanduser().resolve()
    if name != model_files.TINY:
        if (path / "run.json").exists():
            return _of_run(RunFolder(path), step)
        if not path.exists() and any(name in folder.name for folder in root.folders()):
            return _of_run(root.find(name), step)
    if step is not None:
        raise InputError(f"--step picks a run's checkpoint, and {name} is no run in {root.path}.")
    if name == model_files.TINY:
        return ModelSource(name, {"name": name})
    if path.parent.name == "checkpoints" and (path.parents[1] / "run.json").exists():
        if not path.name.isdecimal():
            raise InputError(f"{path} is no checkpoint. Name the run's folder instead.")
        return _of_run(RunFolder(path.parents[1]), int(path.name))
    if (path / ADAPTER_CONFIG).exists() or model_files.own_folder(name):
        return _of_files(name, path, {"name": str(path)})
    try:
        snapshot = model_files.hub_folder(name, revision, fetch=True)
    except InputError as error:
        cause = str(error).splitlines()[0]
        raise InputError(f"'{name}' is no folder, and no run in {root.path}. {cause}") from None
    return _of_files(name, snapshot, {"name": name})


def _of_run(folder: RunFolder, step: int | None) -> ModelSource:
    step, why = choose_checkpoint(folder, step, quick=True)
    label, spec = f"{folder.id}, step {step}", folder.spec
    model, notes = dict(spec.model), [f"{label}: {why}."]
    return ModelSource(label, model, folder.checkpoint(step), spec.profile, folder, step, notes)


def _of_files(label: str, folder: Path, model: dict[str, Any]) -> ModelSource:
    found = read_released(folder)
    if found.is_adapter:
        return ModelSource(label, found.model, folder, found.profile)
    if is_bare_model(folder):
        return ModelSource(label, {"name": None}, folder)
    return ModelSource(label, found.model | model, None, found.profile)
