"""Code that is typed in IPython or a notebook."""

import subprocess
import sys


def test_ipython_cells_that_are_run_again(tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    cells = [
        "import anfora\ndef helper(x):\n    return x * x\nhelper",
        "slope = anfora.grad(lambda x: helper(x))\nprint(slope(3.0))",
        "def helper(x):\n    try:\n        return x ** 3\n    finally:\n        x = 0",
        "print(slope(3.0))",
    ]
    script = (
        "from IPython import InteractiveShell\n"
        f"for cell in {cells!r}:\n"
        "    InteractiveShell.instance().run_cell(cell, store_history=True).raise_error()"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout.endswith("6.0\n27.0\n"), done.stdout + done.stderr
