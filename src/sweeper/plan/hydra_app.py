"""Hydra, with its own command line and config search, but not its launcher.

Hydra's launcher composes every cell anew and cannot skip one, so the grid is expanded by
`sweeper.plan.grid`. That takes three internal imports, which the pin to Hydra 1.3 covers.
"""

import argparse
from collections.abc import Sequence
from pathlib import Path

import hydra.version
from hydra._internal.hydra import Hydra
from hydra._internal.utils import create_config_search_path, get_args_parser
from hydra.core.config_store import ConfigStore
from hydra.core.global_hydra import GlobalHydra
from hydra.plugins.completion_plugin import DefaultCompletionPlugin
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from sweeper.errors import InputError
from sweeper.plan.source_defaults import complete_sources
from sweeper.store.site import site_folder
from sweeper.training.rewards import SHIPPED, Reward

_PAPER_TOKENS = 8192


def _scaled(value: float, factor: float, least: int = 1) -> int:
    return max(least, round(float(value) * float(factor)))


def _per_node(ranks: object, nodes: object) -> int:
    """Bad values are left to the schema, which names their setting."""
    if isinstance(ranks, int) and isinstance(nodes, int) and nodes > 0:
        return max(1, ranks // nodes)
    return 1


def _shrunk(scale: float, steps: int, usual_steps: int) -> float:
    """Give the profile's `scale`, reduced in proportion for a run that is shorter than usual."""
    return scale * min(1, max(1, float(steps)) / usual_steps)


OmegaConf.register_new_resolver("scaled", _scaled, replace=True)
OmegaConf.register_new_resolver("per_node", _per_node, replace=True)
OmegaConf.register_new_resolver("shrunk", _shrunk, replace=True)


def _reward_defaults(reward: type[Reward]) -> dict[str, object]:
    """Make a config of a shipped reward's options, so that defaults stand only in its class."""
    options = {name: field.default for name, field in reward.model_fields.items()}
    for name in reward.counts_steps:
        least = next(bound.ge for bound in reward.model_fields[name].metadata)
        options[name] = f"${{scaled:{options[name]},${{step_scale}},{least}}}"
    for name in reward.counts_tokens:
        options[name] = f"${{scaled:${{train.max_tokens}},{options[name] / _PAPER_TOKENS}}}"
    return {"_target_": f"sweeper.training.rewards.{reward.__name__}", **options}


for _reward in SHIPPED:
    ConfigStore.instance().store(_reward.__name__, _reward_defaults(_reward))


class HydraApp:
    def __init__(self, argv: Sequence[str]) -> None:
        self.parser: argparse.ArgumentParser = get_args_parser()
        self.parser.prog, self.parser.usage = "sweeper", "sweeper [-m] KEY=VALUE ... (see --help)"
        self.args = self.parser.parse_intermixed_args(argv)
        self.config_name: str = self.args.config_name or "config"
        given = [
            Path(path).resolve() for path in (self.args.config_dir, self.args.config_path) if path
        ]
        for folder in given:
            if not folder.is_dir():
                raise InputError(f"The config folder {folder} does not exist.")
        options = "--config-dir", "--config-path"
        self.flags = [f"{option}={folder}" for option, folder in zip(options, given, strict=False)]
        if self.args.config_name:
            self.flags.append(f"--config-name={self.config_name}")
        self.folders = [*given, *filter(Path.is_dir, [site_folder()])]
        self.code_folders: list[Path] = []
        """Copies of rewards' modules, which are preferred to the user's own files."""
        search_path = create_config_search_path("pkg://sweeper.conf")
        for folder in reversed(self.folders):
            search_path.prepend("user", f"file://{folder}", anchor="main")
        hydra.version.setbase("1.3")
        GlobalHydra.instance().clear()
        self._hydra = Hydra.create_main_hydra2("sweeper", search_path)
        self.loader = self._hydra.config_loader

    @classmethod
    def with_folder(cls, config_dir: str | Path | None) -> "HydraApp":
        return cls([f"--config-dir={config_dir}"] if config_dir else [])

    def compose(self, overrides: Sequence[str]) -> DictConfig:
        config = self.loader.load_configuration(self.config_name, list(overrides), RunMode.RUN)
        complete_sources(config)
        return config

    def completions(self, overrides: Sequence[str], prefix: str) -> list[str]:
        """Give the keys, or a key's values, that start with `prefix` after these overrides."""
        line = " ".join(["-m", *overrides, prefix])
        return DefaultCompletionPlugin(self.loader)._query(self.config_name, line)

    def answer_query(self) -> bool:
        """Serve `--cfg`, `--info` and the like. False if the command asks for none of them."""
        args, name = self.args, self.config_name
        if args.cfg:
            self._hydra.show_cfg(name, args.overrides, args.cfg, args.package, args.resolve)
        elif args.info:
            self._hydra.show_info(args.info, name, args.overrides)
        elif args.hydra_help:
            self._hydra.hydra_help(name, self.parser, args)
        elif args.shell_completion:
            self._hydra.shell_completion(name, args.overrides)
        elif args.experimental_rerun:
            raise InputError("To rerun, repeat the sweep's command: it resumes what is unfinished.")
        else:
            return False
        return True
