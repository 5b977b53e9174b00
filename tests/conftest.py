import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, max_examples=100, deadline=None, database=None)
settings.load_profile("quick")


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
