"""Masked arrays on the path of a derivative give NumPy's numbers and masks, or a refusal."""

import numpy as np
import pytest

import anfora
from tests.support.compare import difference, gradient_difference
from tests.support.marks import quick_one_in, quick_only

pytestmark = [pytest.mark.usefixtures("open_world"), pytest.mark.filterwarnings("ignore")]

X = np.array([[0.7, -0.4, 1.3], [2.1, 0.2, -1.6]])
GAPS = np.ma.masked_invalid([[1.0, np.nan, 0.0], [0.5, np.nan, -2.0]])
OPERANDS = {
    "gaps": GAPS,
    "no mask": np.ma.array([[1.0, 2.0, 3.0], [0.5, 4.0, -2.0]]),
    "nothing masked": np.ma.array([[1.0, 2.0, 3.0], [0.5, 4.0, -2.0]], mask=False),
    "ints": np.ma.array([[1, 2, 3], [5, 0, -2]], mask=X > 2),
    "own fill value": np.ma.array(np.round(X) + 1, mask=X > 2, fill_value=-9),
}

ARRAYS = [
    lambda x, m: (x + m, m - x, x * m, x / m, m / x, m // x, x % m, x[0] * m, float(x[0, 0]) - m),
    lambda x, m: (x[0, 0] * m, x[0, 0] / m, m * x[0, 0], m**x, x**m, (m * x) ** 2, (x - m) ** 0.5),
    lambda x, m: (-(r := x * m), abs(r), np.exp(r), np.log(r), np.sqrt(r), np.arcsin(r), r % 2),
    lambda x, m: (
        np.add(x, m),
        np.divide(x, m),
        np.maximum(m, x),
        np.power(m, x),
        np.square(x - m),
    ),
    lambda x, m: (
        np.ma.log(x),
        np.ma.sqrt(r := x - m),
        np.ma.exp(r),
        np.ma.exp(x),
        np.ma.arctanh(r),
    ),
    lambda x, m: (np.ma.divide(x, m.data), np.ma.power(x, 0.5), np.ma.abs(x * m), np.ma.add(x, 1)),
    lambda x, m: (x > m, (r := x * m) <= 0.5, r == r, r != x, (r > 0) & (x < 1), np.isnan(r)),
    lambda x, m: (
        (r := x * m).sum(0),
        r.mean(0),
        r.prod(1),
        r.min(0),
        np.max(r, axis=1),
        r.cumsum(),
    ),
    lambda x, m: ((r := x * m).var(1), r.std(0), np.ma.mean(r, 1, keepdims=True), r.cumsum(1)),
    lambda x, m: ((r := x * m)[0], r[:, ::2], r[x > 0], r[r > 0], r.T, r.ravel(), r.reshape(3, -1)),
    lambda x, m: (np.ma.array(x), np.ma.array(x, mask=x > 1), np.ma.masked_array(x, m.mask)),
    lambda x, m: (np.ma.array(x * m, mask=x < 0), np.ma.array(x, mask=True), np.ma.asarray(x * m)),
    lambda x, m: (
        np.ma.masked_where(m > 0, x),
        np.ma.masked_where(x > 9, x),
        np.ma.masked_less(x * m, 0),
    ),
    lambda x, m: (
        np.ma.masked_invalid(np.log(x)),
        np.ma.masked_invalid(x),
        np.ma.masked_invalid(x * m),
    ),
    lambda x, m: (np.ma.where(m > 0, x, x * m), np.ma.dot(m, x.T), np.ma.concatenate([x, x * m])),
    lambda x, m: (np.dot(x, (x * m)[0, ::2][[0, 1, 1]]), np.dot(x[:, :2], (x * m)[0, ::2])),
    lambda x, m: (x[0, 0] < m, x[0, 0] == m, x[0, 0] ** m, x[0, 0] + m, 2 // (x * m)),
    lambda x, m: (np.linalg.solve(x[:, :2], x - m), np.linalg.solve(x[:, :2], (x * m)[:, 0])),
]
NUMBERS = [
    lambda x, m: ((x - m) ** 2).sum() + np.mean(np.abs(x / (m + 3))) + np.sum(np.log(x * m)),
    lambda x, m: (
        (r := x * m + x).var() + np.std(r, ddof=1) + r.min() * r.max() + r.prod() * r.count()
    ),
    lambda x, m: np.ma.sqrt(x).sum() + np.ma.log(x).mean() + np.ma.divide(x, m.filled(0)).sum(),
    lambda x, m: np.sum((x * m).filled(2.0) ** 2) + np.sum(np.ma.filled(x + m, x[0, 0]) ** 3),
    lambda x, m: np.sum((x * m).compressed() ** 2) + np.sum(m.filled(x[0, 1]) ** 2) + (x * m)[0, 0],
    lambda x, m: np.sum(np.asarray(x * m) ** 2) + np.where(x * m > 0, x, 0).sum(),
    lambda x, m: (x * m).mean(axis=0).sum() + ((r := x + m) - r.mean(1)[:, None]).std(axis=1).sum(),
    lambda x, m: sum(row.sum() for row in x * m if not np.any(np.ma.getmask(row))) + x[0, 0],
    lambda x, m: x[~np.ma.getmaskarray(x * m)].sum() * (1 + np.ma.is_masked(x * m)),
    lambda x, m: np.ma.masked_invalid(np.log(x)).sum() + np.ma.array(x, mask=m.mask).mean(),
]


def line_of(function):
    return str(function.__code__.co_firstlineno)


@pytest.mark.parametrize("function", quick_only(ARRAYS[5::5], ARRAYS), ids=line_of)
def test_masks_and_hidden_numbers(function):
    compiled = anfora.grad(lambda x, m: (x.sum(), function(x, m)), has_aux=True)
    for kind, m in OPERANDS.items():
        pairs = zip(compiled(X, m)[1], function(X, m), strict=True)
        for n, (got, want) in enumerate(pairs):
            assert type(got) is type(want), (kind, n)
            for part in ("data", "mask", "fill_value"):
                found = difference(np.asarray(getattr(got, part)), np.asarray(getattr(want, part)))
                assert found is None, (kind, n, part)


@pytest.mark.parametrize("function", quick_one_in(3, NUMBERS), ids=line_of)
def test_value_and_gradient(function):
    compiled = anfora.value_and_grad(function)
    for m in OPERANDS.values():
        value, gradient = compiled(X, m)
        assert value == pytest.approx(function(X, m), rel=1e-12)
        assert gradient_difference(function, lambda m=m: (X.copy(), m), gradient) is None


def test_plain_array_takes_the_hidden_numbers_too():
    def loss(x):
        out = np.ones((2, 3))
        out[0] = (x * GAPS)[1]
        out += x - GAPS
        return np.sum(out**2)

    assert gradient_difference(loss, lambda: (X.copy(),), anfora.grad(loss)(X)) is None


def test_masked_array_sees_a_write_to_its_data():
    def loss(x):
        y = x * 2
        masked = np.ma.array(y, mask=x < 0)
        y[0] = x[1] ** 2
        return masked.sum()

    assert gradient_difference(loss, lambda: (X.copy(),), anfora.grad(loss)(X)) is None


def masks_through_a_view(x):
    r = x * GAPS
    r[0][0] = np.ma.masked
    return r.sum()


def masks_a_row_in_place(x):
    r = x * GAPS
    row = r[0]
    row /= np.array([0.0, 1.0, 1.0])
    return r.sum()


def test_mask_that_cpython_changes_through_a_view():
    loss = masks_through_a_view
    assert gradient_difference(loss, lambda: (X.copy(),), anfora.grad(loss)(X)) is None


def masks_an_item(x):
    r = x * GAPS
    r[0, 0] = np.ma.masked
    return r.sum()


@pytest.mark.parametrize(
    "function",
    [
        lambda x: np.ma.median(x * GAPS),
        lambda x: np.linalg.norm(x * GAPS),
        lambda x: np.concatenate([x * GAPS, x]).sum(),
        lambda x: ((x * GAPS)[:, :2] @ x[:, :2]).sum(),
        masks_an_item,
        masks_a_row_in_place,  # CPython writes the numbers, though it leaves them as they are.
    ],
    ids=line_of,
)
def test_refused(function):
    with pytest.raises(anfora.CompileError, match="test_masked_arrays") as refusal:
        anfora.grad(function)(X)
    assert "has a fault" not in str(refusal.value)


@pytest.mark.parametrize("function", [lambda x: (x * GAPS)[0, 1], lambda x: (x * GAPS)[:, 1].sum()])
def test_masked_number_is_an_error(function):
    with pytest.raises(ValueError, match=r"np\.ma\.masked"):
        anfora.grad(function)(X)
