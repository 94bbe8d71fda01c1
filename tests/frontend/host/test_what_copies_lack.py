"""CPython gets copies of arrays and exceptions. Code that could tell is right, or is refused."""

import numpy as np
import pytest

import anfora

C = np.arange(6.0).reshape(2, 3)
ON_LAYOUT = [
    lambda a: np.isfortran(a * 2),
    lambda a: (a * 2).tobytes("A"),
    lambda a: [float(x) for x in np.nditer(a * 2)],
    lambda a: [float(x) for x, _ in np.nditer([a * 2, a + 1])],
    lambda a: memoryview(a * 2).f_contiguous,
]


@pytest.mark.parametrize("function", ON_LAYOUT)
def test_the_layout_of_a_c_ordered_array(function):
    assert anfora.jit(function)(C) == function(C)


@pytest.mark.parametrize("function", ON_LAYOUT)
def test_any_other_layout(function):
    fortran = np.asfortranarray(C)
    with pytest.raises(anfora.CompileError, match="depends on an array's layout"):
        anfora.jit(function)(fortran)
    assert anfora.jit(lambda a: (function(a), a + 1))(fortran)[0] == function(fortran)


def has_a_cause(x):
    try:
        try:
            raise KeyError(x)
        except KeyError as error:
            raise ValueError("second") from error
    except ValueError as error:
        return error.__cause__ is not None


def test_the_cause_of_a_caught_exception():
    assert anfora.jit(lambda x: x * has_a_cause(x))(2.0) == 2.0


class Forgiving:
    def __enter__(self):
        return self

    def __exit__(self, cls, error, traceback):
        self.has_failed = traceback is not None
        return bool(traceback)


@pytest.mark.parametrize(("x", "slope"), [(2.0, 4.0), (-2.0, 3.0)])
def test_exit_gets_a_traceback_only_beside_an_exception(x, slope):
    def run(x):
        with Forgiving() as manager:
            if x < 0:
                raise ValueError("negative")
        return 3 * x if manager.has_failed else x * x

    assert anfora.grad(run, strict=True)(x) == slope
