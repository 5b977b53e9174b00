"""The user's own defaults on this machine."""

import os
from pathlib import Path

from sweeper.errors import InputError


def site_folder() -> Path:
    """Holds `site.yaml`, and any other configs that should always be found."""
    home = os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config"
    return Path(os.environ.get("SWEEPER_CONFIG_DIR") or Path(home, "sweeper")).absolute()


def default_root() -> Path:
    """Where a sweep puts its runs unless told otherwise."""
    site = site_folder() / "site.yaml"
    if not site.exists():
        return Path("runs")
    from omegaconf import OmegaConf
    from omegaconf.errors import OmegaConfBaseException
    from yaml import YAMLError

    try:
        return Path(OmegaConf.select(OmegaConf.load(site), "root", default="runs"))
    except (YAMLError, OmegaConfBaseException, TypeError, UnicodeError) as error:
        raise InputError(f"The run root cannot be read from {site}. Correct it: {error}") from None
