"""Whole programs that combine the core's mechanisms, each held against CPython."""

from dataclasses import dataclass

import numpy as np
import pytest

from tests.support.harness import assert_same, assert_same_with_gradient
from tests.support.marks import quick_one_in

PROGRAMS = []


def program(function):
    PROGRAMS.append(function)
    return function


# State and closures


@dataclass
class State:
    position: np.ndarray
    velocity: np.ndarray
    time: float = 0.0


class Spring:
    def __init__(self, stiffness):
        self.stiffness = stiffness
        self.work = 0.0

    def force(self, q):
        f = -self.stiffness * np.sin(q)
        self.work += f @ q
        return f

    @property
    def energy(self):
        return self.work * 0.5


@program
def dataclass_mutated_in_loop(x, n):
    s = State(x.copy(), np.zeros_like(x))
    for _ in range(n):
        s.velocity -= 0.1 * np.sin(s.position)
        s.position = s.position + 0.1 * s.velocity
        s.time += s.position[0]
    return s.time * np.sum(s.position)


@program
def method_that_updates_its_object(x, n):
    spring = Spring(x[::-1])
    q = x
    for i in range(n):
        if i % 2 == 0:
            q = q + 0.1 * spring.force(q)
    return spring.energy + q[1]


@program
def dict_with_aliased_entries(x, n):
    a = x * 2
    d = {"a": a, "b": a}
    for i in range(n):
        d["a"][i] *= d["b"][i + 1]
        if i == 1:
            d["b"] = d["b"] * x
    return d["a"] @ d["b"]


@program
def closure_carried_through_a_loop(x, n):

    def make(c):
        return lambda y: y * c

    f = make(x[0])
    t = 0.0
    for i in range(n):
        t += f(x[i])
        f = make(t)
    return t


@program
def writes_between_operands(x, n):

    def bump():
        x[0] += 1.0
        return x[0]

    a = x[0] + bump() * x[0]
    b = x + bump()
    x[1] += bump()
    x[0] += bump()
    return a + b @ x


@program
def list_of_arrays_indexed_at_run_time(x, n):
    hs = [x * 1, np.sin(x), x * x]
    t = 0.0
    for i in range(n):
        hs[i][0] = t
        t += hs[i - 1] @ x
    return t


# Control flow


@program
def return_from_nested_loops(x, n):
    y = x * 1
    for i in range(n):
        for j in range(len(x)):
            y[j] *= 1 + y[j - 1] * 0.2
            if j > 4 + i:
                break
            if i == 2 and j == 3:
                return y @ y
        else:
            continue
        y = np.sin(y)
    return y[0]


@program
def else_clauses_of_loops(x, n):
    t = x[0]
    for i in range(n):
        while t < 3:
            t *= 1 + x[i]
            if t > 2:
                break
        else:
            t = t / 4
            continue
        t = np.sqrt(t)
    else:
        t *= t
    return t


@program
def loop_condition_that_writes(x, n):

    def step():
        x[0] *= 1.3
        return x[0] < 3

    k = 0
    while step():
        k += 1
        if k % 2:
            continue
        x[1] *= x[0]
    return x[1] * k


@program
def variable_bound_by_an_earlier_trip(x, n):
    for i in range(n):
        if i > 0:
            x = x * last  # noqa: F821
        last = np.sin(x)
    return np.sum(last)


@program
def failing_invariants_in_a_loop_without_trips(x, n):
    t = 0.0
    for _ in range(n - 3):
        t += x[n * 1000000] + 5 // (n - 3) + np.max(x[: n - 3])
    return t + x[0]


def writes_before_an_index_error(x, n):
    for i in range(100):
        x *= 1.01
        x[i * n] = i
    return x[0]


@program
def nan_elements_that_a_loop_skips(x, n):
    y = np.sqrt(x - 0.7)
    t = 0.0
    for i in range(len(x)):
        if x[i] > 0.7:
            t += y[i]
    return t


# Views, overlap and run-time sizes


@program
def arrays_rotated_and_written(x, n):
    a, b, c = x, x, x
    for i in range(n + 2):
        a, b, c = np.sin(a + c), a, b
        b[i] *= 2
    return a @ b + c @ x


@program
def rows_written_through_iteration(x, n):
    m = np.outer(x, x)
    prev = m[-1]
    for row, w in zip(m, x, strict=True):
        row += w * np.sin(prev)
        prev = row
    return np.sum(np.sin(m))


@program
def updates_that_overlap_their_operands(x, n):
    m = np.outer(x, np.sin(x))
    for _ in range(n):
        m += 0.3 * m.T
        m[:] = m.T
        m -= m.mean(axis=0)
        m /= 2 + m[0] ** 2
        m *= m[:, :1]
    return np.sum(np.sin(m))


@program
def write_through_a_row_or_a_column(x, n):
    m = np.outer(x, np.sin(x))
    t = 0.0
    for i in range(n):
        v = m[i] if i % 2 else m[:, i]
        v *= x
        t += np.sum(m * m)
    return t


@program
def small_array_and_its_reversed_view(x, n):
    a = np.array([x[0], x[1], x[2]])
    b = a[::-1]
    for _ in range(n):
        a[:] = b * a[0]
        b[0] += a[1]
        a[1:] += a[:-1]
    return a @ b


@program
def shrinking_array(x, n):
    while len(x) > 1:
        x = 0.4 * x[1:] + 0.6 * np.sin(x[:-1])
    return x[0]


@program
def broadcasting_decided_at_run_time(x, n):
    m = np.outer(x, x)
    a = m[: n - 2, :n]
    b = m[:n, : n - 2]
    c = np.exp(a) * np.sin(b)
    m[:n, :n] += m[: n - 2, :n]
    return np.sum(c * m[:n, :n])


@program
def scatters_with_repeated_indices(x, n):
    idx = np.arange(len(x)) % n
    y = np.sin(x)
    y[idx] = x * x
    np.add.at(y, idx, y * x)
    y[idx] += x
    return y @ x


@program
def mask_changed_between_trips(x, n):
    mask = x > 0.6
    y = x * 1
    for i in range(n):
        y[mask] = np.sin(y[mask]) * x[mask]
        mask[i] = not mask[i]
        mask[:] = ~mask
    return y @ y


@program
def reductions_over_three_axes(x, n):
    t = x[:, None, None] * x[None, :9, None] + x[:3]
    for _ in range(n):
        t = t - t.max(axis=1, keepdims=True)
        t = np.exp(t) / np.exp(t).sum(axis=(0, 2))[:, None] + t.mean(axis=0)
    return np.sum(t * t)


# Linear algebra


@program
def lu_with_pivoting(x, n):
    k = len(x)
    a = np.sin(np.outer(x, np.arange(k)) * 7) + np.eye(k)
    for j in range(k - 1):
        p = j + np.argmax(np.abs(a[j:, j]))
        if p != j:
            row = a[j].copy()
            a[j] = a[p]
            a[p] = row
        a[j + 1 :, j] /= a[j, j]
        a[j + 1 :, j + 1 :] -= np.outer(a[j + 1 :, j], a[j, j + 1 :])
    return np.sum(np.log(np.abs(np.diag(a))))


@program
def solve_or_cholesky_in_a_loop(x, n):
    a = np.outer(x, x) + 2 * np.eye(len(x))
    v = x
    for i in range(n):
        v = np.linalg.cholesky(a) @ v if i % 2 else np.linalg.solve(a, v)
        a[i, i] += v @ v
    return np.sum(v)


@program
def gram_schmidt(x, n):
    columns = np.sin(np.outer(x, np.arange(1, 6)) * 3)
    basis = np.zeros_like(columns)
    for j in range(5):
        v = columns[:, j]
        v -= basis[:, :j] @ (basis[:, :j].T @ v)
        basis[:, j] = v / np.linalg.norm(v)
    return np.sum(basis * columns) + basis[0, 3]


@program
def kalman_filter_with_missing_data(x, n):
    transition = x[:4].reshape(2, 2) * 0.5
    covariance = np.eye(2)
    m = np.zeros(2)
    ll = 0.0
    for y in x:
        m = transition @ m
        covariance = transition @ covariance @ transition.T + np.eye(2)
        if y > 0.9:
            continue
        variance = covariance[0, 0] + x[5]
        gain = covariance[:, 0] / variance
        e = y - m[0]
        m += gain * e
        covariance -= np.outer(gain, covariance[0])
        ll += e * e / variance + np.log(variance)
    return ll


# Recursion


@program
def recursion_on_written_halves(x, n):
    if len(x) == 1:
        return x[0]
    h = len(x) // 2
    x[:h] *= x[-1]
    return (
        np.sin(recursion_on_written_halves(x[:h], n)) * recursion_on_written_halves(x[h:], n) + x[0]
    )


def _partition_and_sort(a, lo, hi):
    if lo >= hi:
        return
    i = lo
    for j in range(lo, hi):
        if a[j] < a[hi]:
            a[i], a[j] = a[j], a[i]
            i += 1
    a[i], a[hi] = a[hi], a[i]
    _partition_and_sort(a, lo, i - 1)
    _partition_and_sort(a, i + 1, hi)


@program
def quicksort(x, n):
    _partition_and_sort(x, 0, len(x) - 1)
    return x @ np.linspace(0, 1, len(x))


def _refine(f, a, b, d):
    m = (a + b) / 2
    if d == 0 or abs(f(a) + f(b) - 2 * f(m)) < 0.001:
        return (b - a) * f(m)
    return _refine(f, a, m, d - 1) + _refine(f, m, b, d - 1)


@program
def adaptive_quadrature_of_a_closure(x, n):
    return _refine(lambda t: np.sum(np.sin(x * t)), 0, x[0], n)


def _v_cycle(u, f):
    for _ in range(2):
        u[1:-1] = 0.5 * (u[:-2] + u[2:] + f[1:-1])
    if len(u) > 3:
        r = np.zeros_like(u)
        r[1:-1] = f[1:-1] + u[:-2] - 2 * u[1:-1] + u[2:]
        e = _v_cycle(np.zeros((len(u) + 1) // 2), 4 * r[::2])
        u[::2] += e
        u[1::2] += 0.5 * (e[1:] + e[:-1])
    return u


@program
def multigrid(x, n):
    u = np.zeros(17)
    for _ in range(n):
        u = _v_cycle(u, x[:17])
    return u @ x[3:]


@pytest.fixture
def x():
    return np.random.default_rng(20).uniform(0.2, 1.2, 20)


@pytest.mark.parametrize(
    "function", quick_one_in(2, PROGRAMS), ids=lambda function: function.__name__
)
def test_value_and_gradient(function, x):
    assert_same_with_gradient(function, x, 3)


def test_writes_before_an_exception_stay(x):
    assert_same(writes_before_an_index_error, x, 3)
