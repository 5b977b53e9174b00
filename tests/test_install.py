"""The wheel, installed outside the checkout. It borrows this environment's other packages."""

import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

from commands import QUICK

REPOSITORY = Path(__file__).parents[1]


def test_the_wheel_trains_the_tiny_profile_and_writes_its_report(tmp_path):
    source, venv, work = tmp_path / "source", tmp_path / "venv", tmp_path / "work"
    for folder in ("src", "conf"):
        shutil.copytree(
            REPOSITORY / folder, source / folder, ignore=shutil.ignore_patterns("*.egg-info")
        )
    for file in ("setup.cfg", "pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(REPOSITORY / file, source)
    pip = [sys.executable, "-m", "pip", "--quiet"]
    subprocess.run(
        [*pip, "wheel", "--no-deps", "--no-build-isolation", "-w", tmp_path, source], check=True
    )
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    (wheel,) = tmp_path.glob("*.whl")
    subprocess.run(
        [*pip, "--python", venv / "bin/python", "install", "--no-deps", wheel], check=True
    )
    # The .pth files in a borrowed folder are not read, so the editable install stays unseen.
    (next(venv.glob("lib/*/site-packages")) / "borrowed.pth").write_text(
        sysconfig.get_path("purelib")
    )
    (work / "training").mkdir(parents=True)
    (work / "training/__init__.py").write_text("raise ImportError('the user has one too')")

    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    for command in ([venv / "bin/sweeper"], [venv / "bin/python", "-m", "sweeper"]):
        subprocess.run([*command, "train.steps=2", *QUICK], cwd=work, env=environment, check=True)
    assert len(list(work.glob("runs/sweeps/*/report/index.html"))) == 1
    (code,) = work.glob("runs/shared/code/*")
    assert (code / "sweeper/conf/profile/tiny.yaml").exists()  # so it was the wheel that ran
    modules = {path.relative_to(source / "src") for path in source.glob("src/**/*.py")}
    assert modules <= {path.relative_to(code) for path in code.rglob("*.py")}
