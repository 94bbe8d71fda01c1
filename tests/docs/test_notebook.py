"""The tutorial, as cells of a notebook in a real Jupyter kernel."""

import pytest
from nbclient import NotebookClient
from nbformat.v4 import new_code_cell, new_notebook

from tests.docs.test_pages import DOCS, blocks

LATER_CELLS = [
    "def levels(params, hours):\n    return np.full(hours, params[0])",
    "print(objective(guess, measured)[1][1])",
    "anfora.explain(fast, guess, measured)",
    "anfora.grad(lambda k: k * measured)(1.0)",
]


def printed(cells):
    outputs = [output for cell in cells for output in cell.outputs]
    assert [output for output in outputs if output.output_type != "stream"] == []
    return "".join(output.text for output in outputs if output.name == "stdout")


@pytest.mark.slow
def test_tutorial_then_an_edit_a_report_and_an_error(tmp_path, monkeypatch):
    for variable in ("IPYTHONDIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "ANFORA_CACHE_DIR"):
        monkeypatch.setenv(variable, str(tmp_path / variable))
    for variable in ("ANFORA_CACHE", "ANFORA_STRICT"):  # The suite's settings are not a user's.
        monkeypatch.delenv(variable)
    page = DOCS / "tutorial.md"
    notebook = new_notebook(cells=[*map(new_code_cell, blocks(page, "python") + LATER_CELLS)])
    NotebookClient(notebook, timeout=300, allow_error_names=["CompileError"]).execute(cwd=tmp_path)

    *tutorial, _, after_edit, report, refused = notebook.cells
    assert printed(tutorial) == "".join(blocks(page, "text"))
    assert float(printed([after_edit])) == 0.0  # The new model has no leak.
    assert report.outputs[-1].data["text/html"].startswith("<iframe")
    assert "lambda k: k * measured" in refused.outputs[-1].evalue
