"""Expanding overrides into cells. Hydra composes once for each choice of config files."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import islice, product
from operator import getitem
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, Transformer
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from sweeper.errors import InputError, suggest
from sweeper.plan.hydra_app import HydraApp
from sweeper.plan.hydra_errors import explained
from sweeper.plan.source_defaults import check_distinct
from sweeper.plan.values import as_override, literal

MAX_CELLS = 10_000
_APART = ("hydra", "search")
"""Parts of the config that belong to no run."""
_PASSED_ON = "train.trl."
"""The config lists none of these settings, but they need no `+`."""
_LORA = "train.lora"


@dataclass(frozen=True)
class Cell:
    config: dict[str, Any]
    choices: dict[str, Any]
    """The config file chosen in each group."""
    overrides: list[str]


@dataclass(frozen=True)
class Axis:
    key: str
    settings: list[str]
    """One `key=value` for each of its values."""
    values: list[Any]
    by_hydra: bool
    """It picks a config file, or adds or deletes a key, so each value is composed apart."""

    @property
    def reward_option(self) -> bool:
        return self.key.startswith("reward.") and not self.by_hydra

    @property
    def lora_option(self) -> bool:
        return self.key.startswith(f"{_LORA}.") and not self.by_hydra


class Grid:
    def __init__(
        self,
        app: HydraApp,
        overrides: Sequence[str],
        multirun: bool,
        values: Mapping[str, Sequence[Any]] | None = None,
    ) -> None:
        """`values` has further settings as Python values, with a list of them for each key."""
        self.app, self._parser = app, OverridesParser.create(app.loader)
        self._groups = set(app.loader.list_groups("")) - {"hydra", "__pycache__"}
        self._composed: dict[tuple[str, ...], DictConfig] = {}
        with explained(app):
            self.axes = self._read(overrides)
            self.axes += [self._given(key, each) for key, each in (values or {}).items()]
            hydra = self._compose([axis.settings[0] for axis in self.axes if axis.by_hydra]).hydra
            listed = [f"{key}={value}" for key, value in (hydra.sweeper.params or {}).items()]
            typed = {axis.key for axis in self.axes}
            self.axes = [axis for axis in self._read(listed) if axis.key not in typed] + self.axes
        swept = [axis for axis in self.axes if len(axis.values) > 1]
        if swept and not (multirun or hydra.mode == RunMode.MULTIRUN):
            raise InputError(f"'{swept[0].key}' has several values. Add -m to sweep over them.")
        if any(axis.key == "experiment" for axis in swept):
            raise InputError("An experiment is a sweep of its own. Run one at a time.")
        self.size = math.prod(len(axis.values) for axis in self.axes)
        if self.size > MAX_CELLS:
            raise InputError(f"The sweep has {self.size:,} cells; the limit is {MAX_CELLS:,}.")
        self.read_keys: set[str] = set()
        """Those of `beta`, `target_ratio`, a reward's options and LoRA's that some cell reads."""

    def cells(self) -> list[Cell]:
        files = [axis for axis in self.axes if axis.by_hydra]
        with explained(self.app):
            choices = product(*(axis.settings for axis in files))
            cells = [cell for chosen in choices for cell in self._cells_of(list(chosen))]
        for axis in self.axes:
            if axis.reward_option and axis.key not in self.read_keys:
                advice = suggest(axis.key, self.read_keys)
                raise InputError(f"No chosen reward has the option '{axis.key}'. {advice}")
            if axis.lora_option and axis.key not in self.read_keys:
                raise InputError(
                    f"'{axis.key}' is a setting of LoRA, and with {_LORA}=null all the weights are "
                    f"trained. Leave out one of the two, or sweep both: -m '{_LORA}=null,{{}}'."
                )
        return cells

    def _cells_of(self, chosen: list[str]) -> Iterator[Cell]:
        return self._expand(chosen, [], self.axes)

    def _expand(self, chosen: list[str], inherited: list[Axis], axes: list[Axis]) -> Iterator[Cell]:
        """`inherited` has one value for each key, and is left out where the config lacks that."""
        chosen = [*(axis.settings[0] for axis in inherited if axis.by_hydra), *chosen]
        config = self._compose(chosen)
        check_distinct(config, self._parser.parse_overrides(chosen))
        choices = dict(config.hydra.runtime.choices)
        body = OmegaConf.masked_copy(config, [str(key) for key in config if key not in _APART])
        unresolved: Any = OmegaConf.to_container(body)
        known = set(_keys(unresolved))
        self.read_keys |= {key for key in known if key.startswith("reward.")}
        plain = [axis for axis in inherited if not axis.by_hydra and axis.key in known]
        plain += [axis for axis in axes if not axis.by_hydra]
        # A reward's option applies to the rewards that have it, as `beta` does.
        self.read_keys |= {a.key for a in plain if f"${{{a.key}}}" in repr(unresolved["reward"])}
        if f"{_LORA}.rank" not in known:  # A config file has turned LoRA off.
            plain = [axis for axis in plain if not axis.lora_option]
        for axis in plain:
            if axis.key not in known and not axis.reward_option:
                advice = suggest(axis.key, known | self._groups)
                raise InputError(f"There is no setting '{axis.key}'. {advice}")
        # Resolving is the slow part, and a seed that nothing refers to needs none of its own.
        last = [a for a in plain if a.key == "seed" and "${seed}" not in repr(unresolved)]
        first = [axis for axis in plain if axis not in last]
        # A mapping is merged into its group, which must not keep what the cell before put there.
        groups = [a.key for a in first if a.key in known and dict in map(type, a.values)]
        for indexes in product(*(range(len(axis.values)) for axis in first)):
            for key in groups:
                composed = reduce(getitem, key.split("."), unresolved)
                OmegaConf.update(body, key, composed, merge=False)
            settings, picks = list(chosen), list(zip(first, indexes, strict=True))
            has_lora = all(a.key != _LORA or a.values[index] is not None for a, index in picks)
            for axis, index in picks:
                if axis.key in known and (has_lora or not axis.lora_option):
                    OmegaConf.update(body, axis.key, axis.values[index])
                    settings.append(axis.settings[index])
                    if axis.lora_option:
                        self.read_keys.add(axis.key)
            resolved: Any = OmegaConf.to_container(body, resolve=True, throw_on_missing=True)
            if not last:
                yield Cell(resolved, choices, settings)
            for axis in last:
                for setting, seed in zip(axis.settings, axis.values, strict=True):
                    yield Cell({**resolved, "seed": seed}, choices, [*settings, setting])

    def _compose(self, overrides: list[str]) -> DictConfig:
        key = tuple(overrides)
        if key not in self._composed:
            self._composed[key] = self.app.compose(
                [f"++{word}" if word.startswith(_PASSED_ON) else word for word in overrides]
            )
        return self._composed[key]

    def _read(self, overrides: Sequence[str]) -> list[Axis]:
        axes: dict[str, Axis] = {}
        for override in self._parser.parse_overrides(list(overrides)):
            key = override.key_or_group
            if key in axes and not axes[key].by_hydra:
                raise InputError(f"'{key}' is set twice. To sweep it, write {key}=A,B with -m.")
            axes[key] = self._axis(override)
        return list(axes.values())

    def _given(self, key: str, values: Sequence[Any]) -> Axis:
        if not 0 < len(values) <= MAX_CELLS:
            raise InputError(f"'{key}' must have from 1 to {MAX_CELLS:,} values, a sweep's limit.")
        plain = [literal(value) for value in values]
        settings = [f"{key}={as_override(value)}" for value in plain]
        (first,) = self._read(settings[:1])
        if any(axis.key == first.key for axis in self.axes):
            raise InputError(f"'{first.key}' is set twice.")
        return Axis(first.key, settings, plain, first.by_hydra)

    def _axis(self, override: Override) -> Axis:
        key, typed = override.key_or_group, override.get_key_element()
        if override.is_hydra_override() and key not in ("hydra.mode", "hydra.searchpath"):
            raise InputError(
                f"'{key}' has no effect here. Use root=, cluster= and slurm.* instead."
            )
        if key.partition(".")[0] == "search":
            raise InputError(f"'{key}' has no effect on a sweep. Use `sweeper search`.")
        by_hydra = typed != key or key in self._groups or override.is_hydra_override()
        by_hydra = by_hydra or key.startswith(_PASSED_ON)
        if not override.is_sweep_override():
            return Axis(key, [override.input_line or typed], [override.value()], by_hydra)
        if not override.is_discrete_sweep():
            raise InputError(
                f"A sweep needs a list of values for '{key}'. For a range, use search."
            )
        elements: list[Any] = list(islice(override.sweep_iterator(), MAX_CELLS + 1))
        if not 0 < len(elements) <= MAX_CELLS:
            raise InputError(f"'{key}' must have from 1 to {MAX_CELLS:,} values, a sweep's limit.")
        settings = [f"{typed}={Transformer.str(element)}" for element in elements]
        # Null, lists and quoted text must mean what they mean alone, so they are parsed alone.
        values = [
            each
            if isinstance(each, str | int | float)
            else self._parser.parse_override(setting).value()
            for each, setting in zip(elements, settings, strict=True)
        ]
        return Axis(key, settings, values, by_hydra)


def key_of(override: str) -> str:
    return override.lstrip("+~").partition("=")[0]


def _keys(tree: dict[str, Any], prefix: str = "") -> Iterator[str]:
    for name, value in tree.items():
        yield f"{prefix}{name}"
        if isinstance(value, dict):
            yield from _keys(value, f"{prefix}{name}.")
