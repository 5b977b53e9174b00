"""A run's checkpoint as a folder that transformers, PEFT and vLLM can load."""

import json
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

from sweeper.collect.checkpoint_choice import choose_checkpoint
from sweeper.errors import InputError
from sweeper.evaluation.models import files as model_files
from sweeper.evaluation.models.files import ADAPTER_CONFIG, ADAPTER_WEIGHTS, ORIGIN, TOKENIZER_FILES
from sweeper.store import files
from sweeper.store.folder import RunFolder
from sweeper.store.root import find_run
from sweeper.store.spec import RunSpec


@dataclass(frozen=True)
class Export:
    run: str
    step: int
    reason: str
    """Why this step was taken, with its accuracy."""
    path: Path
    kind: str
    """`adapter`, `merged model` or `model`."""
    notes: list[str]
    """What a user of the files must know."""


def export(
    run: str | Path,
    root: str | Path | None = None,
    *,
    out: str | Path | None = None,
    step: int | None = None,
    merged: bool = False,
    dtype: str | None = None,
) -> Export:
    """Write a checkpoint of `run`, a folder or a part of an id, as an adapter or a whole model.

    A run that trained all the weights gives a whole model, with or without `merged`.
    """
    folder = find_run(run, root)
    is_whole = folder.spec.trains_all_weights
    if dtype not in ((None, "float32", "bfloat16") if merged or is_whole else (None,)):
        raise InputError(
            "--dtype is the type of a whole model, float32 or bfloat16. For a run with LoRA, add "
            "--merged or leave it out."
        )
    if is_whole:
        kind, dtype, merged = "model", dtype or folder.spec.model.dtype, False
    else:
        kind, dtype = ("merged model", dtype or "float32") if merged else ("adapter", None)
    step, reason = choose_checkpoint(folder, step)
    out = Path(out or f"{folder.id}-step{step}{'-merged' if merged else ''}").expanduser()
    notes = _write(folder, step, out, dtype)
    return Export(folder.id, step, reason, out, kind, notes)


def _write(folder: RunFolder, step: int, out: Path, dtype: str | None) -> list[str]:
    """`dtype` is that of a whole model, and None for an adapter."""
    if out.is_symlink() or (out.exists() and (not out.is_dir() or any(out.iterdir()))):
        raise InputError(f"{out} already exists. Choose another folder with --out.")
    spec, checkpoint = folder.spec, folder.checkpoint(step)
    base = model_files.frozen_folder(spec.model)
    prompting = spec.model.model_dump(exclude={"name", "revision"})
    prompting["dtype"] = dtype or spec.model.dtype
    origin = {"run": spec.id, "step": step, "profile": spec.profile, "model": prompting}
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".export-", dir=out.parent) as scratch:
        staged = Path(scratch, "model")
        staged.mkdir()
        if dtype:
            write = _cast if spec.trains_all_weights else _merge
            notes = write(spec, base, checkpoint, staged, dtype)
        else:
            notes = _copy_adapter(spec, base, checkpoint, staged)
        for path in {path for pattern in TOKENIZER_FILES for path in base.glob(pattern)}:
            if path.is_file():
                shutil.copyfile(path, staged / path.name)
        (staged / ORIGIN).write_text(json.dumps(origin, indent=2) + "\n")
        for path in staged.glob("*.safetensors"):  # They are written for their owner alone.
            shutil.copymode(staged / ORIGIN, path)
        staged.rename(out)  # which fails if the folder has been filled meanwhile
    return notes


def _copy_adapter(spec: RunSpec, base: Path, checkpoint: Path, out: Path) -> list[str]:
    """A checkpoint names its base by the folder from which the job happened to load it."""
    on_hub = model_files.own_folder(spec.model.name) is None
    config = files.read_json(checkpoint / ADAPTER_CONFIG) | {
        "base_model_name_or_path": spec.model.name if on_hub else str(base),
        "revision": spec.model.revision if on_hub else None,
        "inference_mode": True,
    }
    (out / ADAPTER_CONFIG).write_text(json.dumps(config, indent=2) + "\n")
    shutil.copyfile(checkpoint / ADAPTER_WEIGHTS, out / ADAPTER_WEIGHTS)
    if on_hub:
        return [f"Its base model is {spec.model.name} at revision {spec.model.revision}."]
    return [f"Its base model is {base}. For a machine without that folder, use --merged."]


def _cast(spec: RunSpec, base: Path, checkpoint: Path, out: Path, dtype: str) -> list[str]:
    import torch
    from transformers.utils.logging import disable_progress_bar

    from sweeper.evaluation.models.weights import load_base

    disable_progress_bar()
    load_base(checkpoint, dtype, torch.device("cpu")).save_pretrained(out)
    for path in base.glob("generation_config.json"):  # It names tokens that end a completion.
        shutil.copyfile(path, out / path.name)
    if dtype != spec.model.dtype:
        return [f"The run evaluated these weights in {spec.model.dtype}, so scores may differ."]
    if dtype == "float32":
        return []
    return [f"It is in {dtype}, as the run evaluated it. --dtype float32 gives the master weights."]


def _merge(spec: RunSpec, base: Path, checkpoint: Path, out: Path, dtype: str) -> list[str]:
    import torch
    from peft.tuners.lora import LoraLayer
    from transformers.utils.logging import disable_progress_bar

    from sweeper.evaluation.models.weights import load_adapter, load_base

    disable_progress_bar()
    # The weights as training saw them, widened so that the sum is exact.
    policy = load_adapter(
        load_base(base, spec.model.dtype, torch.device("cpu")).float(), checkpoint
    )
    target, update, error = getattr(torch, dtype), 0.0, 0.0
    for layer in (module for module in policy.modules() if isinstance(module, LoraLayer)):
        delta = layer.get_delta_weight("default")
        exact = layer.base_layer.weight + delta
        update += float(delta.square().sum())
        error += float((exact.to(target) - exact).square().sum())
    policy.merge_and_unload(safe_merge=True).to(target).save_pretrained(out)
    if error:
        return [f"Rounding to {dtype} is an error of {(error / update) ** 0.5:.0%} of the update."]
    return ["Keep it in float32: a cast to 16 bits rounds small updates away."]
