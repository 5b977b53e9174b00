"""The settings under which a model is evaluated, planned like those of a sweep."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from sweeper.errors import InputError
from sweeper.evaluate.source import ModelSource
from sweeper.evaluation.models import files as model_files
from sweeper.evaluation.models.files import TINY_FOLDER
from sweeper.plan.grid import Grid, key_of
from sweeper.plan.hydra_app import HydraApp
from sweeper.plan.planner import make_plan
from sweeper.plan.schema import Config, validated
from sweeper.store.root import RunRoot
from sweeper.store.spec import RunSpec


@dataclass(frozen=True)
class Asked:
    """The settings that the user gave, on the command line or as values."""

    overrides: Sequence[str]
    values: Mapping[str, Any]
    flags: Sequence[str]

    @property
    def keys(self) -> list[str]:
        return [*map(key_of, self.overrides), *map(key_of, self.values)]

    def get(self, key: str) -> Any:
        typed = [
            word.partition("=")[2].strip("'\"") for word in self.overrides if key_of(word) == key
        ]
        return typed[-1] if typed else self.values.get(key)


class EvaluationSettings:
    """The user's settings come first, then what the source says of its model, then its run's."""

    def __init__(self, source: ModelSource, asked: Asked) -> None:
        self._source, self._asked = source, asked
        inherited = source.run.spec.overrides if source.run else []
        self._app = HydraApp([*(word for word in inherited if word.startswith("-")), *asked.flags])
        if asked.get("model.name") and not source.adapter:
            raise InputError(
                "The first argument is the model. model.name is for an adapter's base."
            )
        if asked.get("budgets"):
            raise InputError("evaluate has no budgets. Add budgets=true to a sweep's command.")
        known = {**self._known(), "budgets": False}
        self._values = {k: [v] for k, v in known.items() if not _set_by(k, asked.keys)}
        self._values |= {key: [value] for key, value in asked.values.items()}
        # Where a run was trained says nothing about where it is to be evaluated now.
        newer = [*map(key_of, self._values), *asked.keys, "cluster", "launcher"]
        self._overrides = [
            word
            for word in inherited
            if not word.startswith("-") and not _set_by(key_of(word), newer)
        ] + list(asked.overrides)
        if not any(key_of(word) == "holdout" for word in self._overrides) and not asked.get(
            "holdout"
        ):
            self._overrides = [
                word for word in self._overrides if not _set_by(key_of(word), ["data"])
            ]
            self._values["data"] = ["chains"]  # It is built in, so no training set is fetched.

    def config(self) -> Config:
        """Compose the settings without reading a model or problems."""
        with validated():
            cells = Grid(self._app, self._overrides, True, self._values).cells()
            config = Config.model_validate(cells[0].config)
        if len(cells) > 1:
            raise InputError("evaluate takes one value for each setting. Run it once for each.")
        if config.baseline.is_chosen:
            raise InputError(
                "baseline= adds a row to a sweep. To evaluate with another prompt, or with "
                "thinking turned off, set model.prompt or model.template_options."
            )
        if config.dry_run:
            raise InputError("evaluate has no dry run. Leave out dry_run.")
        alone = config.run.model_copy(update={"ranks": 1, "nodes": 1})
        return config.model_copy(update={"run": alone})

    def plan(self) -> tuple[RunRoot, RunSpec, list[str]]:
        """Give the root that holds the problems, a spec of which nothing is trained, and notes."""
        self.config()
        source, asked = self._source, self._asked
        plan = make_plan(self._app, self._overrides, True, values=self._values, training=False)
        (spec,) = plan.runs
        if source.run and not (asked.get("model.name") or asked.get("model.revision")):
            model_files.frozen_folder(source.run.spec.model)  # which refuses one that has changed
        if source.run and plan.config.holdout and not _chooses_problems(asked.keys):
            # Drawn again from data that reads differently today, they would be training problems.
            held_out = {"benchmarks": source.run.spec.evaluation.benchmarks}
            spec = spec.model_copy(
                update={"evaluation": spec.evaluation.model_copy(update=held_out)}
            )
        plan.inputs.store()
        return plan.root, spec, list(dict.fromkeys(plan.inputs.notes))

    def _known(self) -> dict[str, Any]:
        source, asked = self._source, self._asked
        known = {f"model.{name}": value for name, value in source.model.items()}
        options = known.pop("model.template_options", {})
        known |= {f"++model.template_options.{name}": value for name, value in options.items()}
        if asked.get("model.name"):
            known.pop("model.revision", None)
        if source.run:
            known["root"] = source.run.root
        else:
            known["profile"] = source.profile or self._likely_profile()
            known |= {} if source.profile else self._preset()
        if os.environ.get("SLURM_JOB_ID"):  # This is a node already, whatever the site file says.
            known["cluster"] = "local"
        return known

    def _likely_profile(self) -> str:
        """Name the profile that is made for this model, or else the paper's."""
        name = self._model_name()
        if folder := model_files.own_folder(name):
            tokenizer = folder / "tokenizer.json"
            if (
                tokenizer.exists()
                and tokenizer.read_bytes() == (TINY_FOLDER / tokenizer.name).read_bytes()
            ):
                return "tiny"
        return "small" if self._app.compose(["profile=small"]).model.name == name else "paper"

    def _preset(self) -> dict[str, str]:
        """A model that has a preset is prompted and decoded as the preset says."""
        preset = self._model_name().rpartition("/")[2].lower()
        if preset in self._app.loader.get_group_options("model"):
            return {"model": preset}
        return {}

    def _model_name(self) -> str:
        if name := self._asked.get("model.name") or self._source.model["name"]:
            return str(name)
        raise InputError(f"{self._source.label} does not name its base model. Add model.name=...")


def _chooses_problems(keys: Sequence[str]) -> bool:
    return any(key.partition(".")[0] in ("data", "holdout") for key in keys)


def _set_by(key: str, newer: Sequence[str]) -> bool:
    """Whether one of the `newer` keys is this key or its group. A model preset replaces nothing."""
    key = key_of(key)
    return any(
        key == other or (key.startswith(f"{other}.") and other != "model") for other in newer
    )
