"""Calls for which the caller has asked NumPy to act on floating-point errors."""

import numpy as np
import pytest

import anfora

X = np.array([0.0, 1.0])


def inverse_sum(x):
    return np.sum(1 / x)


def test_a_function_raises_as_numpy_does_and_only_then():
    compiled = anfora.jit(inverse_sum, strict=False)
    assert compiled(X) == np.inf
    with np.errstate(divide="raise"):
        assert compiled(X + 1) == 1.5
        with pytest.raises(FloatingPointError):
            compiled(X)
        with np.errstate(divide="ignore"):
            assert compiled(x=X) == np.inf
        with pytest.raises(FloatingPointError):
            compiled(x=X)
    assert compiled(X) == np.inf


def test_the_callers_handler_is_called():
    seen = []
    with np.errstate(all="call", call=lambda kind, _: seen.append(kind)):
        anfora.jit(inverse_sum, strict=False)(X)
    assert seen == ["divide by zero"]


@pytest.mark.parametrize(
    "use",
    [
        anfora.grad(inverse_sum, strict=False),
        anfora.jit(inverse_sum, strict=True),
        anfora.jit(lambda x: anfora.grad(inverse_sum)(x), strict=False),
        lambda x: anfora.jvp(inverse_sum, (x,), (x,)),
        lambda x: anfora.vjp(inverse_sum, x),
    ],
)
def test_what_cpython_cannot_run_is_refused(use):
    use(X + 1)
    with np.errstate(over="raise"):
        with pytest.raises(anfora.CompileError, match=r'(?s)over="raise".*errstate\(over="warn"\)'):
            use(X + 1)
        with np.errstate(over="warn"):
            use(X + 1)
