"""Without NumPy's own OpenBLAS, routines come from SciPy, whose integers have either width.

A process keeps the routines that it has linked, so each width is tried in a new one.
"""

import ctypes
import subprocess
import sys

import numpy as np
import pytest
import scipy

from anfora.ir import OPS
from anfora.llvm import externals
from anfora.native import jit
from tests.ops import test_declarations
from tests.support.paths import ROOT

WITH_INTEGER_ARRAYS = (
    *("lu", "complex_lu", "schur", "pencil_schur", "reordered_basis", "balancing_scales"),
    *("robust_eigh", "robust_eigh_range", "tridiagonal_eigh", "tridiagonal_eigh_range"),
)
OTHERS = ("matmul", "cholesky", "solve_triangular", "sylvester", "left_eigenvectors", "pencil_eig")


def configured(facts):
    return lambda mode: {"Build Dependencies": {"blas": facts}}


@pytest.mark.parametrize(
    ("facts", "dtype"),
    [
        ({}, np.int32),
        ({"has ilp64": True}, np.int32),
        ({"has ilp64": True, "cython blas ilp64": False}, np.int32),
        ({"has ilp64": True, "cython blas ilp64": True}, np.int64),
    ],
)
def test_width_is_that_of_scipys_configuration(facts, dtype, monkeypatch):
    monkeypatch.setattr(externals, "_numpy_blas", lambda: None)
    monkeypatch.setattr(scipy, "show_config", configured(facts))
    assert externals.lapack_integer() == dtype


def check_routines(is_ilp64):
    """An ILP64 build of SciPy is imitated by handing out the routines of NumPy's OpenBLAS."""
    numpys, externals._numpy_blas = externals._numpy_blas(), lambda: None
    if is_ilp64:
        scipy.show_config = configured({"cython blas ilp64": True})
        externals._capsule = lambda _, name: (
            ctypes.cast(numpys[f"scipy_{name}_64_"], ctypes.c_void_p).value
        )
    jit.OPTIMISATION_LEVEL = 0
    for name in (*WITH_INTEGER_ARRAYS, *OTHERS):
        test_declarations.test_type_rule_and_native_code_agree_with_the_reference(OPS[name])


needs_openblas = pytest.mark.skipif(not externals._numpy_blas(), reason="no ILP64 routines here")


@pytest.mark.slow
@pytest.mark.parametrize("is_ilp64", [False, pytest.param(True, marks=needs_openblas)])
def test_routines_of_scipy(is_ilp64):
    script = f"from {__name__} import check_routines; check_routines({is_ilp64})"
    subprocess.run([sys.executable, "-c", script], cwd=ROOT, check=True)
