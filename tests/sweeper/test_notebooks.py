from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

from factories import COLLAPSED, make_run, write_run

NOTEBOOKS = Path(__file__).parents[2] / "notebooks"


def executed(name, folder):
    """The text that the notebook shows, with single spaces, and its number of figures."""
    notebook = nbformat.read(NOTEBOOKS / name, as_version=4)
    client = NotebookClient(notebook, timeout=300, resources={"metadata": {"path": folder}})
    client.execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    text = " ".join(output.get("text") or output.data["text/plain"] for output in outputs)
    return " ".join(text.split()), sum("image/png" in output.get("data", {}) for output in outputs)


@pytest.mark.parametrize("path", sorted(NOTEBOOKS.glob("*.ipynb")), ids=lambda path: path.stem)
def test_notebooks_are_stored_without_outputs(path):
    assert not any(cell.get("outputs") for cell in nbformat.read(path, as_version=4).cells)


def test_the_length_term_notebook_shows_the_papers_advantages(tmp_path):
    text, figures = executed("why_a_small_length_term_matters.ipynb", tmp_path)
    assert "α = 0.3 1.16 0.39 -0.39 -1.16 α = 0.01 1.09 0.36 -0.36 -1.09" in text
    assert "ACOER, budget 850 0.0 0.0 0.0 0.0" in text
    assert figures == 2


def test_the_analysis_notebook_reads_the_given_run_root(tmp_path, monkeypatch):
    for run in (make_run("acoer"), make_run("grpo_lp", COLLAPSED)):
        write_run(tmp_path, run)
    monkeypatch.setenv("SWEEPER_RUNS", str(tmp_path))
    text, figures = executed("analyse_a_sweep.ipynb", tmp_path)
    assert "GRPO+LP collapsed 30 [chains]" in text
    assert "ACOER ends 17.0 points above GRPO+LP" in text
    assert figures == 2
