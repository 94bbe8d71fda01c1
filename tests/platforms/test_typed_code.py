"""Code runs wherever it is typed, on each version of Python."""

import os
import subprocess
import sys

import pytest

from tests.docs.test_pages import blocks
from tests.support.paths import ROOT


def printed(script, way, folder, cache):
    (path := folder / "script.py").write_text(script, encoding="utf-8")
    options = {"file": [path], "prompt": ["-i", "-q"], "-c": ["-c", script], "pipe": []}[way]
    variables = os.environ | {"ANFORA_CACHE": "1", "ANFORA_CACHE_DIR": os.fspath(cache)}
    command = [sys.executable, *options]
    typed = script.replace("\n\n ", "\n ")  # At the prompt, an empty line would end a function.
    done = subprocess.run(command, input=typed, env=variables, capture_output=True, text=True)
    assert "Error" not in done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.mark.slow
@pytest.mark.parametrize("way", ["file", "prompt", "-c", "pipe"])
def test_the_readmes_example(way, tmp_path, cache):
    example, expected = (blocks(ROOT / "README.md", kind)[0] for kind in ("python", "text"))
    assert printed(example, way, tmp_path, cache) == expected


BEYOND_THE_DECOMPILER = """\
import anfora
def f(x, n):
    match n:
        case 1:
            return x * x

print(anfora.grad(f)(3.0, 1))
"""


@pytest.mark.slow
@pytest.mark.parametrize("way", ["-c", "prompt"] if sys.version_info >= (3, 13) else ["-c"])
def test_source_that_python_keeps_is_used(way, tmp_path, cache):
    assert printed(BEYOND_THE_DECOMPILER, way, tmp_path, cache) == "6.0\n"
