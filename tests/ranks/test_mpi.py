"""Programs on real ranks. This launcher and transport open no network socket."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import anfora
from anfora.native import jit
from tests.docs.test_pages import DOCS, blocks
from tests.support.paths import ROOT

SCRIPTS = Path(__file__).with_name("scripts")
LAUNCHER = Path(sys.executable).with_name("mpiexec.gforker")


def launch(ranks, script, *args, **variables):
    package = Path(anfora.__file__).parents[1]
    paths = os.pathsep.join(map(str, (package, ROOT, ROOT / "benchmarks")))
    environment = {**os.environ, "UCX_TLS": "self,sm", "PYTHONPATH": paths, **variables}
    del environment["OPENBLAS_NUM_THREADS"]
    command = ["timeout", "120", LAUNCHER, "-n", str(ranks), sys.executable, script, *args]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode != 124, "the ranks hung"
    return done


def printed(*args, **variables):
    done = launch(*args, **variables)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.slow
def test_messages_and_their_derivatives_on_two_ranks():
    level = str(jit.OPTIMISATION_LEVEL)  # The ranks optimise if this test is a thorough one.
    assert len(printed(2, SCRIPTS / "messages.py", LLVM_LEVEL=level).split()) == 9


def test_a_rank_in_the_middle():
    names = ["blocking_chain", "open_ends", "in_place"]
    assert printed(3, SCRIPTS / "messages.py", *names).split() == names


@pytest.mark.parametrize("ranks", [2, pytest.param(4, marks=pytest.mark.slow)])
def test_each_distinct_loss_counts_once(ranks):
    assert printed(ranks, SCRIPTS / "losses.py") == "passed\n"


@pytest.mark.slow
@pytest.mark.parametrize("ranks", [2, 3, 4])
def test_a_loss_that_messages_pass_round_counts_once_or_raises(ranks):
    assert printed(ranks, SCRIPTS / "passed_round.py") == "passed\n"


@pytest.mark.slow
def test_parallel_transforms_and_refusals():
    assert printed(2, SCRIPTS / "parallel.py") == "passed\n"


@pytest.mark.parametrize(("ranks", "runs"), [(2, 2), pytest.param(3, 1, marks=pytest.mark.slow)])
def test_workloads_on_the_page_match_one_process_and_share_a_cache(ranks, runs, tmp_path):
    (script := tmp_path / "page.py").write_text("\n".join(blocks(DOCS / "mpi.md", "python")))
    cache, entries = tmp_path / "cache", []
    for _ in range(runs):
        found = printed(ranks, script, ANFORA_CACHE="1", ANFORA_CACHE_DIR=str(cache))
        assert found == "".join(blocks(DOCS / "mpi.md", "text"))
        entries.append({path.name: path.stat().st_ino for path in cache.iterdir()})
    assert len(entries[0]) >= 3 * ranks
    assert entries[0] == entries[-1]


FAILING = """
import sys, numpy as np, anfora
from mpi4py import MPI
comm = MPI.COMM_WORLD

def f(x):
    if comm.rank == 1:
        {fault}
    return comm.allreduce(x[0])

try:
    anfora.grad(f)(np.ones(2))
except {caught} as error:
    print(type(error).__name__, file=sys.stderr)
"""


@pytest.mark.parametrize(
    ("fault", "caught", "shown"),
    [
        ("x[5] = 0", "()", "IndexError"),
        ("open('x')", "()", "CompileError"),
        pytest.param("x[5] = 0", "IndexError", "IndexError", marks=pytest.mark.slow),
        ("return comm.bcast(3, root=1) * x[0]\n    comm.bcast(None, 1)", "()", "one type on every"),
    ],
)
def test_error_on_one_rank_ends_them_all(fault, caught, shown, tmp_path):
    (script := tmp_path / "script.py").write_text(FAILING.format(fault=fault, caught=caught))
    done = launch(2, script)
    assert done.returncode != 0
    assert shown in done.stderr


def test_missing_mpi4py_is_named(monkeypatch):
    monkeypatch.setattr("importlib.util.find_spec", lambda name: None)
    with pytest.raises(ModuleNotFoundError, match=r"pip install .anfora\[mpi\]"):
        anfora.parallel.data_parallel(abs)
