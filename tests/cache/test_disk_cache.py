"""The disk cache: what hits, what misses, and what a bad folder costs."""

import errno
import os
import runpy
import shutil
import signal
import subprocess
import sys
import traceback
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from workloads import hydrology_bucket

import anfora
from anfora import cli
from anfora.cache import environment
from anfora.cache.folder import Folder
from anfora.driver import compiler
from anfora.ir import ops
from anfora.native import jit
from anfora.opt import X, rule
from tests.support.compare import leaves

KEYS = [letter * 64 for letter in "abcd"]


@pytest.fixture(scope="module", autouse=True)
def _runtime_is_linked():
    """So that a folder holds only the entries of its test."""
    anfora.jit(double)(1.0)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("ANFORA_CACHE", "1")
    monkeypatch.setenv("ANFORA_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def misses(folder, monkeypatch):
    calls, compile_ = [], compiler._lowered
    monkeypatch.setattr(compiler, "_lowered", lambda *args: calls.append(args) or compile_(*args))
    return calls


def double(x):
    return x * 2.0


def defined(path, source, **given):
    path.write_text(source)
    return runpy.run_path(str(path), given)


def test_gradient_is_compiled_once(misses):
    args = hydrology_bucket.make_args("small")
    cold, cached = (anfora.value_and_grad(hydrology_bucket.objective)(*args) for _ in range(2))
    np.testing.assert_equal(list(leaves(cached)), list(leaves(cold)))
    assert len(misses) == 1


def test_edited_helper_in_another_file(misses, tmp_path):
    for n, (formula, expected) in enumerate([("x + 1", 8), ("x - 1", 4), ("x - 2", 2)] * 2):
        helper = defined(tmp_path / f"helper{n}.py", f"def g(x):\n    return {formula}\n")["g"]
        model = defined(tmp_path / "model.py", "def f(x):\n    return 2 * g(x)\n", g=helper)
        assert anfora.jit(model["f"])(3.0) == expected
    assert len(misses) == 3


def test_changed_globals(misses, tmp_path):
    source = "def f(x):\n    return x * RATE if MODE == 'times' else x + RATE\n"
    for rate, mode, expected in [(2.0, "times", 6), (5.0, "times", 15), (5.0, "plus", 8)]:
        model = defined(tmp_path / "model.py", source, RATE=rate, MODE=mode)
        assert anfora.jit(model["f"])(3.0) == expected
    assert len(misses) == 2


FAILING = """
class Negative(ValueError):
    pass

def check(x):
    if x[0] < 0:
        raise Negative(f"{x[0]} is negative", TAG)

def f(x, n):
    check(x)
    return x[n]
"""


def test_errors_are_those_of_the_source_as_it_is_now(misses, tmp_path):
    for name, shift in [("old.py", 0), ("new.py", 7)]:
        path, tag = tmp_path / name, type("Tag", (), {})
        model = defined(path, "\n" * shift + FAILING, TAG=tag)
        compiled = anfora.jit(model["f"])
        with pytest.raises(model["Negative"]) as own:
            compiled(np.array([-1.0]), 0)
        with pytest.raises(IndexError, match="index 4 is out of bounds") as builtin:
            compiled(np.ones(1), 4)
        assert own.value.args == ("-1.0 is negative", tag)
        for error, lines in [(own, [10, 7]), (builtin, [11])]:
            frames = traceback.extract_tb(error.tb)
            assert [x.lineno - shift for x in frames if x.filename == str(path)] == lines
    assert len(misses) == 1


TALKING = """
import dataclasses, warnings, anfora

@dataclasses.dataclass
class Answer:
    value: float
    unit: str

def outside(x):
    return x * FACTOR

def f(x, log):
    print("x is", x)
    warnings.warn("careful", RuntimeWarning)
    log.append(x)
    return Answer(anfora.pure_callback(outside, x, x), "m")
"""


def test_print_callbacks_and_classes_are_those_of_this_call(misses, tmp_path, capsys):
    for factor in (2.0, 3.0):
        model, log = defined(tmp_path / "model.py", TALKING, FACTOR=factor), [0.5]
        with pytest.warns(RuntimeWarning, match="careful"):
            assert anfora.jit(model["f"])(1.5, log) == model["Answer"](1.5 * factor, "m")
        assert (capsys.readouterr().out, log) == ("x is 1.5\n", [0.5, 1.5])
    assert len(misses) == 1


@pytest.mark.parametrize(
    "change",
    [
        lambda patch: patch.setenv("ANFORA_DEBUG_NANS", "1"),
        lambda patch: patch.setenv("ANFORA_DISABLE", "inline"),
        lambda patch: patch.setattr(jit, "host", lambda h=jit.host(): (h[0], "generic", h[2])),  # noqa: B008
        lambda patch: patch.setattr(jit, "host", lambda h=jit.host(): (*h[:2], "")),  # noqa: B008
        lambda patch: patch.setattr(jit, "llvm_version", lambda: "another"),
        lambda patch: patch.setattr(np, "__version__", "another"),
        lambda patch: patch.setattr(sys, "hexversion", sys.hexversion + 1),
        lambda patch: patch.setattr(environment, "lapack_integer", lambda: np.dtype("i2")),
    ],
    ids=["debug_nans", "disable", "cpu", "features", "llvm", "numpy", "python", "blas"],
)
def test_other_settings_or_surroundings_miss(misses, monkeypatch, change):
    anfora.jit(double)(1.0)
    change(monkeypatch)
    assert anfora.jit(double)(1.0) == anfora.jit(double)(1.0) == 2.0
    assert len(misses) == 2


SCRIPT = """
import math, sys, numpy as np, anfora

def f(x):
    return np.sum(np.sin(x)) + math.lgamma(x[0])

print(anfora.grad(f)(np.ones(200_000))[:2].round(6), "anfora.driver.pipeline" in sys.modules)
assert "scipy.special" not in sys.modules
import scipy.special
scipy.special.seterr(all="ignore")
assert "promote" in anfora.opt.passes()
"""


def test_new_process_hits_until_anfora_changes(folder, tmp_path):
    package = shutil.copytree(Path(anfora.__file__).parent, tmp_path / "anfora")
    (tmp_path / "script.py").write_text(SCRIPT)
    variables = {**os.environ, "PYTHONDONTWRITEBYTECODE": ""}

    def compiles(seed):
        command = [sys.executable, tmp_path / "script.py"]
        output = subprocess.check_output(command, env={**variables, "PYTHONHASHSEED": seed})
        slopes, _, has_imported_passes = output.decode().strip().rpartition(" ")
        assert slopes == "[-0.036913  0.540302]"
        return has_imported_passes == "True"

    assert compiles("1")
    entries = {path: path.stat().st_ino for path in folder.iterdir()}
    assert len(entries) == 4  # With its shortcut, the runtime and the thread pool.
    assert not compiles("2")
    assert {path: path.stat().st_ino for path in folder.iterdir()} == entries
    with (package / "native" / "runtime" / "core.ll").open("a") as file:
        file.write("; A new version.\n")
    assert compiles("1")


def test_process_whose_source_has_been_replaced_keeps_nothing(folder, monkeypatch):
    monkeypatch.setattr(environment, "_stamps", lambda: {"api.py": 0})
    assert anfora.jit(double)(1.0) == 2.0
    assert not folder.exists()


def test_rules_explain_and_the_switch_bypass_it(misses, folder, monkeypatch):
    @rule(ops.sin[X])
    def no_sine(x):
        return x

    anfora.jit(double)(1.0)
    entries = list(folder.iterdir())
    anfora.jit(double, rules=[no_sine])(1.0)
    anfora.explain(anfora.jit(double), 1.0)
    monkeypatch.setenv("ANFORA_CACHE", "0")
    anfora.jit(double)(1.0)
    assert (len(misses), list(folder.iterdir())) == (4, entries)


def test_damaged_entry_is_replaced(misses, folder):
    anfora.jit(lambda x: x * 3.0)(1.0)
    others = set(folder.iterdir())
    anfora.jit(double)(1.0)
    shortcut, entry = sorted(set(folder.iterdir()) - others, key=lambda x: x.stat().st_size)
    other = max(others, key=lambda x: x.stat().st_size)
    good = entry.read_bytes()
    altered = good[:-200] + bytes([good[-200] ^ 1]) + good[-199:]
    for n, bad in enumerate([b"", good[:-1], altered, other.read_bytes()], 1):
        entry.write_bytes(bad)
        assert anfora.jit(double)(1.0) == anfora.jit(double)(1.0) == 2.0
        assert len(misses) == 2 + n
    shortcut.write_bytes(shortcut.read_bytes()[:-1])
    assert (anfora.jit(double)(1.0), len(misses)) == (2.0, 6)


@pytest.mark.parametrize(
    ("call", "code"), [("open", errno.EROFS), ("mkdir", errno.EACCES), ("replace", errno.ENOSPC)]
)
def test_folder_that_cannot_be_written(folder, monkeypatch, call, code):
    def refuse(*_, **__):
        raise OSError(code, os.strerror(code))

    with monkeypatch.context() as patch:
        patch.setattr(os, call, refuse)
        assert anfora.jit(double)(1.0) == 2.0
    assert list(folder.glob("*")) == []


def write_with_room_for_half(folder, on_overflow):
    """The system's limit on a file's size fails the write as a full disk would, or kills."""
    script = f"""
import pathlib, resource, runpy, signal, sys
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
cache = runpy.run_path(sys.argv[1])["Folder"](pathlib.Path(sys.argv[2]), 10**6)
signal.signal(signal.SIGXFSZ, signal.{on_overflow})
resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))
cache.write({KEYS[0]!r}, bytes(1000))
"""
    module = sys.modules[Folder.__module__].__file__
    return subprocess.run([sys.executable, "-c", script, module, folder]).returncode


def test_full_disk_leaves_nothing(folder):
    assert write_with_room_for_half(folder, "SIG_IGN") == 0
    assert list(folder.iterdir()) == []


def test_what_a_killed_writer_leaves_is_never_read_and_goes_in_time(folder):
    assert write_with_room_for_half(folder, "SIG_DFL") == -signal.SIGXFSZ
    cache, (leftover,) = Folder(folder, 1200), folder.iterdir()
    assert cache.read(KEYS[0]) is None
    os.utime(leftover, (1, 1))
    cache.write(KEYS[0], bytes(1000))
    assert cache.read(KEYS[0]) == bytes(1000)
    assert not leftover.exists()


def test_racing_writers_never_mix(folder):
    versions = [bytes([n]) * 100_000 for n in range(4)]

    def race(version):
        cache = Folder(folder, 10**7)
        return {cache.write(KEYS[0], version) or cache.read(KEYS[0]) for _ in range(20)}

    with ThreadPoolExecutor(4) as pool:
        found = set().union(*pool.map(race, versions))
    if sys.platform == "win32":  # A file cannot be opened there while it is being replaced.
        found.discard(None)
    assert found and found <= set(versions)
    assert len(list(folder.iterdir())) == 1


def test_least_recently_used_goes_first(folder):
    cache = Folder(folder, 3500)
    for n, key in enumerate(KEYS[:3]):
        cache.write(key, bytes(1000))
        os.utime(folder / f"{key}.anfora", (n, n))
    cache.read(KEYS[0])
    cache.write(KEYS[3], bytes(1000))
    cache.write(KEYS[1], bytes(4000))
    assert [cache.read(key) is not None for key in KEYS] == [True, False, True, True]


def test_only_what_is_private_is_loaded(folder, monkeypatch, capsys):
    cache, entry = Folder(folder, 1000), folder / f"{KEYS[0]}.anfora"
    cache.write(KEYS[0], b"code")
    assert [path.stat().st_mode & 0o777 for path in (folder, entry)] == [0o700, 0o600]
    for path, mode in [(entry, 0o602), (entry, 0o620), (folder, 0o1707), (folder, 0o770)]:
        entry.chmod(0o600)
        path.chmod(mode)
        assert cache.read(KEYS[0]) is None
    cache.write(KEYS[1], b"code")
    assert list(folder.iterdir()) == [entry]
    cli.main(["cache"])
    assert "not used, since others can write to it" in capsys.readouterr().out
    folder.chmod(0o755)
    assert cache.read(KEYS[0]) == b"code"
    monkeypatch.setattr(os, "geteuid", lambda: entry.stat().st_uid + 1)
    assert cache.read(KEYS[0]) is None


def test_command_clears_only_its_own_files(folder, capsys):
    assert cli.main(["cache"]) == cli.main(["cache", "--clear"]) == 0
    Folder(folder, 1000).write(KEYS[0], b"code")
    (folder / "notes.anfora").write_text("mine")
    capsys.readouterr()
    assert cli.main(["cache"]) == cli.main(["cache", "--clear"]) == 0
    assert capsys.readouterr().out.splitlines() == [
        f"folder: {folder}",
        "state:  on",
        "files:  1",
        "size:   0.0 MiB of at most 256.0",
        f"removed 1 files from {folder}",
    ]
    assert [path.name for path in folder.iterdir()] == ["notes.anfora"]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems have other folders")
@pytest.mark.parametrize("variable", ["", "not/absolute"])
def test_default_folder_is_in_the_home_folder_if_there_is_one(variable, monkeypatch, tmp_path):
    monkeypatch.delenv("ANFORA_CACHE_DIR", raising=False)
    monkeypatch.setenv("XDG_CACHE_HOME", variable)
    monkeypatch.setenv("HOME", str(tmp_path))
    assert anfora.config.cache_dir == tmp_path / ".cache" / "anfora"
    monkeypatch.delenv("HOME")
    monkeypatch.setattr("pwd.getpwuid", {}.__getitem__)
    assert anfora.config.cache_dir is None
    assert cli.main(["cache"]) == 1


def test_settings(monkeypatch, tmp_path):
    config = type(anfora.config)()
    for variable in ("ANFORA_CACHE", "ANFORA_CACHE_DIR"):
        monkeypatch.delenv(variable, raising=False)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    assert (config.cache, config.cache_dir) == (True, tmp_path / "anfora")
    config.cache, config.cache_dir = False, "here"
    assert (config.cache, config.cache_dir) == (False, Path.cwd() / "here")
    monkeypatch.setenv("ANFORA_CACHE_MAX_BYTES", "lots")
    with pytest.raises(ValueError, match="ANFORA_CACHE_MAX_BYTES must be a number of bytes"):
        repr(config)
    with pytest.raises(ValueError, match="cache_max_bytes must be a number of bytes"):
        config.cache_max_bytes = -1
