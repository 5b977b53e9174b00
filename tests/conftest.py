import os
import shutil
import signal
from pathlib import Path

import pytest
from hypothesis import settings

from browsers import OFFLINE
from clusters import running_sandbox

settings.register_profile("quick", derandomize=True, max_examples=100, deadline=None, database=None)
settings.load_profile("quick")
# A shell's background job ignores Ctrl-C, and so would the processes that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)
# Each file goes whole to one of xdist's processes, so that its fixtures are built once. These
# start first, or one of them would end alone. Those on SLURM often wait, so they stand apart.
LONGEST_FILES = [
    *("slurm", "sweep", "damage", "search", "full_weights", "evaluate_export"),
    *("slurm_nodes", "full_fine_tuning", "plan", "wandb_sweeps", "api", "wandb_commands", "ids"),
    "slurm_sites",
]


def pytest_collection_modifyitems(items):
    places = {f"test_{name}.py": place for place, name in enumerate(LONGEST_FILES)}
    items.sort(key=lambda item: places.get(item.path.name, len(places)))


def _folder_from(variable, holds):
    if not os.environ.get(variable):
        pytest.skip(f"set {variable} to the folder with {holds}")
    return Path(os.environ[variable]).resolve()


@pytest.fixture(scope="session")
def data_dir():
    return _folder_from("SWEEPER_TEST_DATA", "the real problems, completions and curves")


@pytest.fixture(scope="session")
def paper_dir():
    return _folder_from("SWEEPER_TEST_PAPER", "the paper's ACOER trace and main results")


@pytest.fixture(scope="session", autouse=True)
def _no_site_file(tmp_path_factory):
    """A developer's own site file or W&B settings must not send a test to a cluster or a server."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SWEEPER_CONFIG_DIR", str(tmp_path_factory.mktemp("site")))
        for name in [name for name in os.environ if name.startswith("WANDB_")]:
            patch.delenv(name)
        yield


@pytest.fixture(scope="module")
def sandbox():
    with running_sandbox() as folder:
        yield folder


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import expect, sync_playwright

    chromium = shutil.which("chromium") or shutil.which("google-chrome")
    if not chromium:
        pytest.skip("needs chromium on PATH")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=OFFLINE)
