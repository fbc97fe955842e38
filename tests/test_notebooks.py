"""Every notebook but the benchmarks runs from top to bottom, alone in a fresh Jupyter kernel."""

from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

NBS = Path(__file__).parents[1] / "nbs"
NOTEBOOKS = [
    path.relative_to(NBS).as_posix()
    for path in sorted(NBS.rglob("*.ipynb"))
    if path.parent.name not in ("benchmarks", ".ipynb_checkpoints")
]


@pytest.mark.parametrize("name", NOTEBOOKS)
def test_notebook_runs(name, monkeypatch):
    monkeypatch.delenv("ADBENCH_DIR", raising=False)
    notebook = nbformat.read(NBS / name, as_version=4)
    client = NotebookClient(notebook, timeout=300)
    client.comm_open_handlers.clear()  # echoing a widget's outputs to the kernel can stall a cell
    client.execute(cwd=(NBS / name).parent)

    # A widget shows the error of its callback, and lets the cell succeed.
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert [output["evalue"] for output in outputs if output["output_type"] == "error"] == []
    assert [output["text"] for output in outputs if "Warning: " in output.get("text", "")] == []
