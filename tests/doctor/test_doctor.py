"""`anfora doctor` passes on a sound installation, and reports each kind of failure."""

import os
import re
import sys

import numpy as np
import pytest

import anfora
from anfora import cli, doctor
from anfora.cache.folder import Folder
from anfora.doctor import checks
from anfora.llvm.externals import LINALG_PREFIX


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("ANFORA_CACHE", "1")
    monkeypatch.setenv("ANFORA_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(anfora.config, "_disable_jit", anfora.config._disable_jit)
    yield tmp_path / "cache"
    anfora.config.num_threads = None


@pytest.fixture
def examine(monkeypatch, capsys):
    """Runs the command with the checks that are named. Gives its status, and its lines by label."""

    def run(*names):
        monkeypatch.setattr(doctor, "CHECKS", names)
        status = cli.main(["doctor"])
        return status, dict(re.findall(r"(?m)^(\w+) +(.*(?:\n .*)*)", capsys.readouterr().out))

    return run


@pytest.mark.slow
def test_a_sound_installation_passes_and_its_cache_is_left_alone(examine, folder):
    Folder(folder, 100).write("a" * 64, b"code")
    before = list(folder.iterdir())
    status, lines = examine(*checks.CHECKS)
    assert status == 0
    assert [lines[name][:3] for name in checks.CHECKS] == ["ok:"] * 5
    assert list(folder.iterdir()) == before


def test_facts(examine, folder):
    status, lines = examine()
    assert status == 0
    assert sys.version in lines["Python"]
    assert f"numpy {np.__version__}" in lines["Packages"]
    assert str(folder) in lines["Cache"]


def test_a_bad_setting_fails_and_the_other_facts_are_shown(examine, monkeypatch):
    monkeypatch.setenv("ANFORA_BACKEND", "gpu")
    status, lines = examine()
    assert status == 1
    assert "FAILED: ValueError: ANFORA_BACKEND must be" in lines["Settings"]
    assert "usable cores" in lines["CPU"]


def test_the_checks_go_on_after_a_crash_and_an_error(examine, folder, tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text(
        "import os, signal, sys\nif 'blas' in sys.orig_argv: os.kill(os.getpid(), signal.SIGKILL)"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    folder.mkdir()
    folder.chmod(0o777)
    status, lines = examine("blas", "cache", "value")
    assert status == 1
    assert lines["blas"].startswith("FAILED: it crashed (Killed")
    assert lines["cache"].startswith("FAILED: PermissionError: others can write to it")
    assert lines["value"].startswith("ok:")


def test_a_check_that_does_not_end_fails(examine, monkeypatch):
    monkeypatch.setattr(doctor, "_MOST_SECONDS", 0)
    status, lines = examine("value")
    assert (status, lines["value"]) == (1, "FAILED: it did not end within 0 s")


@pytest.mark.parametrize("name", checks.CHECKS)
def test_a_wrong_result_fails(name, monkeypatch):
    for transform in ("jit", "grad"):
        monkeypatch.setattr(checks, transform, lambda f: lambda *args: f(*args) + 1e-3)
    with pytest.raises(AssertionError, match="Not equal to tolerance"):
        checks.run(name)


@pytest.mark.parametrize(("broken", "message"), [("write", "not stored"), ("read", "not loaded")])
def test_a_cache_that_does_not_work_fails(broken, message, monkeypatch):
    monkeypatch.setattr(Folder, broken, lambda *args: None)
    with pytest.raises(RuntimeError, match=message):
        checks.run("cache")


def test_a_cache_that_is_off_is_not_made(folder, monkeypatch):
    monkeypatch.setenv("ANFORA_CACHE", "0")
    assert checks.run("cache").startswith("skipped")
    assert not folder.exists()


@pytest.mark.parametrize(
    ("name", "stage", "sign"),
    [("blas", "llvm", f"{LINALG_PREFIX}dge"), ("threads", "lowered", "parallel=true")],
)
def test_a_check_compiles_what_it_is_named_for(name, stage, sign, monkeypatch):
    listings = []

    def explained(function):
        def call(*args):
            listings.append(anfora.explain(anfora.jit(function), *args).ir(stage))
            return function(*args)

        return call

    monkeypatch.setattr(checks, "jit", explained)
    checks.run(name)
    assert sign in listings[0]
