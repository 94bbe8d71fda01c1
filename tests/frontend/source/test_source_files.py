"""Source files as people save them, and edit them."""

import importlib.util
import os
import py_compile
import runpy
import time
import traceback

import pytest

import anfora

SOURCE = '''\
def größe(λ, n):
    """Naïve."""
    total = 0.0
    for i in range(n):
        if i % 2:
            total += λ * \\
                i
            total *= 2
    return total, "é", 1 / λ
'''
LATIN = SOURCE.replace("λ", "µ")  # Python reads this micro sign as a Greek mu.


def load(path, content):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return runpy.run_path(str(path))


@pytest.mark.parametrize(
    "content",
    [
        pytest.param(SOURCE.replace("\n", "\r\n"), id="crlf"),
        pytest.param(SOURCE.replace("\n", "\r"), id="cr"),
        pytest.param(SOURCE.encode("utf-8-sig"), id="bom"),
        pytest.param(f"# -*- coding: latin-1 -*-\n{LATIN}".encode("latin-1"), id="cookie"),
        pytest.param(SOURCE.replace("    ", "\t").rstrip(), id="tabs"),
        pytest.param(f"# a\u2028b\n\f\n{SOURCE}", id="other line breaks"),
    ],
)
def test_saved_file(content, tmp_path):
    function = load(tmp_path / "módulo.py", content)["größe"]
    compiled = anfora.jit(function)
    assert compiled(1.5, 4) == function(1.5, 4)
    with pytest.raises(ZeroDivisionError) as raised:
        compiled(0.0, 4)
    assert traceback.extract_tb(raised.value.__traceback__)[-1].line.startswith("return total")


def test_lambdas_on_one_line(tmp_path):
    line = 'é = "é"; fs = [lambda x: 1, lambda x: 2, lambda x: x, (lambda k: lambda x: x * k)(4)]'
    functions = load(tmp_path / "line.py", line)["fs"]
    assert anfora.jit(lambda x: [f(x) for f in functions])(3) == [1, 2, 3, 12]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("*= 2", "*= 3"),
        ("    total *= 2", "total *= 2"),
        ("def", "\ndef"),
        ("(λ, n)", "(λ, *, n)"),
        ("return", "return ("),
    ],
)
def test_edited_file_is_refused(old, new, tmp_path):
    path = tmp_path / "edited.py"
    function = load(path, SOURCE)["größe"]
    path.write_bytes(SOURCE.replace(old, new).encode())
    with pytest.raises(anfora.CompileError, match="import it again"):
        anfora.jit(function)(1.5, 4)


def imported_with_other_bytecode(path, cached_text, seconds_later):
    """Python takes a `.pyc` whose source had the same size and time."""
    assert len(cached_text) == len(SOURCE)
    for text in (cached_text, SOURCE):
        path.write_bytes(text.encode())
        os.utime(path, (1e9, 1e9))
        if text is cached_text:
            mode = py_compile.PycInvalidationMode.TIMESTAMP
            cached = py_compile.compile(str(path), invalidation_mode=mode)
    os.utime(cached, (time.time() + seconds_later,) * 2)
    spec = importlib.util.spec_from_file_location(path.stem, path)
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module.größe


def test_bytecode_cached_by_another_release_of_python(tmp_path):
    equivalent = SOURCE.replace("total *= 2", "total *=2.")
    function = imported_with_other_bytecode(tmp_path / "kept.py", equivalent, seconds_later=60)
    assert anfora.jit(function)(1.5, 4) == function(1.5, 4)


def test_edit_that_python_overlooks_is_refused(tmp_path):
    earlier = SOURCE.replace("*= 2", "*= 3")
    function = imported_with_other_bytecode(tmp_path / "stale.py", earlier, seconds_later=-60)
    with pytest.raises(anfora.CompileError, match="delete its __pycache__"):
        anfora.jit(function)(1.5, 4)


def test_edit_after_import_is_refused_whatever_is_cached(tmp_path):
    path, equivalent = tmp_path / "newer.py", SOURCE.replace("total *= 2", "total *=2.")
    function = imported_with_other_bytecode(path, equivalent, seconds_later=60)
    path.write_bytes(SOURCE.replace("*= 2", "*= 30").encode())
    with pytest.raises(anfora.CompileError, match="import it again"):
        anfora.jit(function)(1.5, 4)


@pytest.mark.parametrize("damage", [b"", b"0", b"N", b"\xff"])
def test_damaged_bytecode_vouches_for_nothing(damage, tmp_path):
    path, earlier = tmp_path / "damaged.py", SOURCE.replace("*= 2", "*= 3")
    function = imported_with_other_bytecode(path, earlier, seconds_later=60)
    (cached,) = tmp_path.rglob("*.pyc")
    cached.write_bytes(cached.read_bytes()[:16] + damage)
    os.utime(cached, (time.time() + 60,) * 2)
    with pytest.raises(anfora.CompileError, match="delete its __pycache__"):
        anfora.jit(function)(1.5, 4)


def test_reloaded_file(tmp_path):
    for factor in (2, 30):
        function = load(tmp_path / "again.py", f"f = lambda x: x * {factor}  # {factor}")["f"]
        assert anfora.jit(function)(1.0) == factor
