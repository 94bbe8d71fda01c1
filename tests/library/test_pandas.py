"""pandas objects on the path of a derivative give pandas's numbers, or a refusal."""

import copy
import logging
import subprocess
import sys
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
import scipy.special
import scipy.stats

import anfora
from tests.support.compare import difference, gradient_difference
from tests.support.marks import quick_one_in

pytestmark = pytest.mark.usefixtures("open_world")

P = np.array([0.7, -0.4, 1.3])
DATA = pd.DataFrame(
    {
        "t": [0.5, 1.0, 1.5, 2.5, 4.0, 6.0],
        "x": [1.2, -0.3, 0.8, 2.1, -1.4, 0.6],
        "y": [2.0, np.nan, 1.1, 0.4, -0.7, 3.2],
        "n": [3, 1, 4, 1, 5, 9],
        "arm": ["b", "a", "b", "c", "a", "b"],
        "ok": [True, False, True, True, False, True],
    },
    index=[10, 30, 20, 60, 50, 40],
)
OTHER = pd.Series([1.0, 2.0, 3.0, 4.0], index=[20, 10, 70, 40], name="x")
BY_COLUMN = pd.Series({"x": 2.0, "t": 0.5})
PROGRAMS, REFUSED = [], []
program, refused = PROGRAMS.append, REFUSED.append


def weighted(x):
    """A number that depends on the order of the items, and on which are missing."""
    numbers = np.nan_to_num(np.asarray(x), nan=0.123).ravel()
    return np.sum(np.sin(numbers + np.arange(len(numbers))))


def name_of(function):
    return f"{function.__name__}{function.__code__.co_firstlineno}"


def assert_right(function, *rest):
    def make_args():
        return P.copy(), *copy.deepcopy(rest)

    value, gradient = anfora.value_and_grad(function)(*make_args())
    assert np.isfinite(value)
    assert difference(np.float64(value), np.float64(function(*make_args()))) is None
    assert gradient_difference(function, make_args, gradient) is None


def assert_equal_objects(got, want):
    check = pd.testing.assert_series_equal if want.ndim == 1 else pd.testing.assert_frame_equal
    check(got, want, rtol=1e-6 if "float32" in str(want.dtypes) else 1e-12)


# Arithmetic, and missing numbers
program(lambda p, d: ((p[0] * np.exp(p[1] * d["t"]) + p[2] - d["y"]) ** 2).sum())
program(lambda p, d: np.mean(np.abs(d.y - p[0] * d.x)) + np.sum(p[1] / d.n) + np.std(d.y * p[2]))
program(lambda p, d: (r := d.y * p[0] + p[1] * d.x).var() + r.std(ddof=0) + r.min() * r.max())
program(lambda p, d: (r := d.y + p[0]).prod() + r.median() + weighted(r.cumsum() * r.cumprod()))
program(
    lambda p, d: weighted(np.array([(r := d.y * p[0]).sum(skipna=False), r[:1].var(), r[:0].max()]))
)
program(
    lambda p, d: weighted(-(p[0] ** d.x) + d.t ** p[1] + d.t % p[2] + d.t // p[2] + d.ok * p[0])
)
program(lambda p, d: weighted(np.linspace(0, p[0], 6) * d.x - d.y / [p[1], 1, 2, 3, 4, 5]))
program(
    lambda p, d: weighted(np.maximum(d.x * p[0], d.y) + np.arctan2(p[1], d.t) + abs(d.x * p[2]))
)
program(
    lambda p, d: weighted(
        (d.y * p[0]).clip(p[1], 1.0) + d.y.clip(upper=p[2]) + d.x.clip(p[2], p[1])
    )
)
program(lambda p, d: weighted(np.clip(d.x * p[0], 0, None) + (d.x * p[2]).clip(lower=d.y)))
program(
    lambda p, d: weighted(d.y.fillna(p[0]) + d.x.where(d.ok, p[1]) + (r := d.t * p[2]).mask(r > 2))
)
program(lambda p, d: weighted(d.y.sub(d.x * p[0], fill_value=p[1]).pow(2).rdiv(p[2])))
program(lambda p, d: weighted(np.abs(p[0] + 1 / (1j * d.t * p[2])) + np.angle(1j * d.t + p[0])))
program(lambda p, d: np.sum(scipy.stats.norm.logpdf(d.x, p[0] * d.t, p[2])))
program(
    lambda p, d: np.log(scipy.special.expit(d.x * p[0])).sum() + scipy.special.logsumexp(d.t * p[1])
)
# Alignment
program(lambda p, d: weighted(d.x * p[0] + OTHER) + weighted(OTHER ** (p[1] * d.x)))
program(lambda p, d: weighted((d.x * p[0]).add(OTHER, fill_value=p[1])))
program(lambda p, d: weighted(d.x.sort_index() * p[0] - d.t) + (p[1] * d.t[1:] - d.x[:-1]).sum())
program(lambda p, d: weighted(pd.Series(p, index=[20, 20, 10]) * d.x))
program(lambda p, d: (d.x * p[0]) @ d.t.sort_index() + d.x.dot(np.tile(p, 2)) + np.tile(p, 2) @ d.t)
program(lambda p, d: np.dot(d.x * p[0], d.t.sort_index()) + np.tile(p, 2).dot(d.x))
# Frames
program(lambda p, d: np.square(d[["t", "x", "n"]] @ p - d["y"]).mean())
program(lambda p, d: weighted(d[["t", "x"]].dot(pd.Series(p[:2], index=["x", "t"]))))
program(
    lambda p, d: (
        weighted((d[["t", "y", "n"]] * p).sum(axis=1)) + (d[["x", "y"]] * p[0]).mean().sum()
    )
)
program(
    lambda p, d: weighted(d[["t", "x", "y"]] * p[0] - BY_COLUMN) + np.sum(d[["t", "y"]] ** 2 * p[1])
)
program(lambda p, d: weighted(d[["t", "x"]].mul(OTHER * p[0], axis=0) + d[["x", "y"]] * p[1]))
program(lambda p, d: weighted(((f := np.exp(d[["t", "x"]] * p[:2])) - f.mean()) / f.std()))
program(lambda p, d: weighted((f := d[["t", "x"]] + p[:2]).T @ f) + weighted(np.tile(p, 2) @ f))
program(lambda p, d: weighted(pd.DataFrame(np.outer(d.t, p), d.index, ["u", "v", "w"])["v"] - d.y))
program(lambda p, d: weighted(pd.DataFrame({"u": d.x * p[0], "v": p[1], "arm": d.arm}).v * d.t))
program(lambda p, d: weighted(pd.concat([d.x * p[0], OTHER]) ** 2))
program(lambda p, d: weighted(pd.concat([d.x * p[0], OTHER * p[1]], axis=1).max(axis=1)))
program(lambda p, d: d.assign(fit=d.t * p[0], r=lambda f: f.fit - f.y).dropna()["r"].pow(2).sum())
# Items
program(
    lambda p, d: (r := d.x * p[0]).iloc[-1] * r[20] + r.loc[50] * r.at[10] + weighted(r.iloc[1:4])
)
program(
    lambda p, d: (r := d.x * p[0] + p[1])[r > 0].sum() + r[d.arm == "b"].mean() + d.t[r < 0].sum()
)
program(lambda p, d: weighted((r := d.y * p[0]).diff() + r.shift(-1, fill_value=2.0) + r.ffill()))
program(
    lambda p, d: (
        weighted((r := d.y * p[0] + p[1]).dropna().sort_values()) + weighted(r.pct_change())
    )
)
program(lambda p, d: weighted((d.x * p[0]).reindex([20, 5, 10]).reset_index(drop=True).tail(2)))
program(lambda p, d: sum(v**2 for v in d.x * p[0]) + sum(k * v for k, v in (d.t * p[1]).items()))
program(lambda p, d: (r := d.x * p[0]).values @ r.to_numpy() / len(r) + r.shape[0] * r.size * p[1])
program(
    lambda p, d: np.linalg.norm(np.concatenate([d.x * p[0], d.t]) + np.trapezoid(d.x * p[1], d.t))
)
program(lambda p, d: np.nanmax(d.y * p[0]) * np.nanmin(d.y + p[1]) + np.nanprod(d.y * p[1]))
program(lambda p, d: np.nanmedian(d.y * p[0]))
program(
    lambda p, d: weighted(np.column_stack([d.x, d.t * p[0]])) + np.average(d.x * p[1], weights=d.n)
)
program(lambda p, d: np.where(d.x * p[0] > 0, d.t * p[1], d.x).sum() + np.interp(p[2], d.t, d.x))
program(
    lambda p, d: weighted(
        d.x.apply(lambda v: p[0] * v if v > 0 else p[1]) + d.n.map(lambda n: p[2] ** n)
    )
)
program(lambda p, d: weighted(d.apply(lambda row: row["x"] * p[0] + len(row.arm), axis=1)))
program(lambda p, d: weighted(d.arm.map({"a": p[0], "b": p[1] ** 2}) * d.x))
program(lambda p, d: weighted(d.arm.map(q := pd.Series(p, ["c", "b", "a"]))) + q["a"] * q.b)
program(lambda p, d: weighted(d.arm.apply(lambda arm: p[0] if arm == "a" else p[1])))
program(lambda p, d: (p[d.n % 3] * d.x).sum() + np.tile(p, 2)[d.x * p[0] > 0].sum())
program(lambda p, d: pd.DataFrame([{"n": n, "v": p[0] ** n} for n in (1, 2)]).v.sum())
program(lambda p, d: (r := d.y * p[0] + d.t).corr(d.x) + r.cov(OTHER) + r.quantile(0.3))
program(lambda p, d: weighted((r := d.y * p[0] + p[1]).cummax() * r.cummin()))
program(lambda p, d: sum(u * v for u, v in zip(d.x * p[0], d.t, strict=False)))
program(lambda p, d: weighted((r := d.set_index(["arm", "n"]).x * p[0]).unstack()) + r["b"].sum())
program(lambda p, d: weighted(copy.deepcopy(d.x * p[0]) * copy.copy(d.t * p[1])))
# Groups
program(lambda p, d: weighted((d.y * p[0] + p[1]).groupby(d.arm).mean() ** 2))
program(
    lambda p, d: weighted(
        (g := (d.y * p[0]).groupby(d.n)).sum() + g.max() * g.min() + g.var(ddof=0)
    )
)
program(lambda p, d: weighted((r := d.x * p[0]) - r.groupby([d.arm, d.ok]).transform("mean")))
program(lambda p, d: d.assign(r=d.x * p[0] - d.t).groupby("arm")["r"].std().sum())
program(lambda p, d: sum(g.r.sum() ** 2 * len(k) for k, g in d.assign(r=d.x * p[0]).groupby("arm")))
program(lambda p, d: sum(((g.y - p[0] * g.t) ** 2).mean() for _, g in d.groupby("arm")))
# Host data alone
program(lambda p, d: sum((row["x"] * p[0] - row.t) ** 2 for _, row in d.iterrows()))
program(lambda p, d: sum((row.x * p[0] - row.n) ** 2 for row in d.itertuples()))
program(lambda p, d: sum(d.loc[i, "x"] * p[0] ** 2 for i in d.index) + d["t"].values[:3] @ p)
program(lambda p, d: np.exp(p[1] * d.set_index("t").index).to_numpy() @ d.x.to_numpy())


@program
def accumulates_columns(p, d):
    total = 0
    for weight, name in zip(p, ["t", "x", "y"], strict=True):
        total += weight * d[name]
    return (total**2).sum()


@program
def adds_to_an_array(p, d):
    total = first = np.zeros(len(d))
    total += p[0] * d.x
    total += p[1] * d.y
    out = np.empty(len(d))
    out[:] = d.t * p[2]
    return total.sum() + first.sum() + out.sum()


@program
def changes_through_another_name(p, d):
    r = alias = d.x * p[0]
    before = r.copy()
    r -= d.t
    r[r < -3] = p[1]
    r.iloc[0] = 0
    alias.index = OTHER.index.append(pd.Index([1, 2]))
    return weighted(alias) + weighted(before) + weighted(r * OTHER)


@program
def adds_columns_to_a_computed_frame(p, d):
    out = pd.DataFrame({"fit": p[0] * d.t})
    out["arm"] = d.arm
    out["r"] = out["fit"] - d.x * p[1]
    return (out[out.arm != "a"].sort_values("r").r.iloc[:2] ** 2).sum()


@program
def assigns_to_its_own_copies(p, d):
    d = d.copy()
    d["t"] = d["t"] * 2
    d["fit"] = p[0] * d.t + len(d)
    d["r"] = d["fit"] - d["y"]
    r = d.x.copy()
    r -= p[1] * d.t
    out = pd.DataFrame({"arm": d.arm})
    out["r"] = r * d.r
    weights = pd.Series(1.0, index=d.index)
    weights.loc[20] = p[2]
    return (out.groupby("arm").r.mean() ** 2).sum() + (weights * r).sum()


@program
def sees_changes_to_the_data(p, d):
    before = d.assign(r=d.x * p[0])
    d["x"] = d["x"] * 2
    d.loc[10, "t"] = 7.0
    return (before.r * before.t).sum() + (d.x * d.t * p[1]).sum()


@program
def steps_in_time(p, d):
    state = d.x * p[0]
    for _ in range(20):
        state = state + 0.05 * (p[1] * state - state.shift(1).fillna(0.0))
    return state.abs().sum()


@program
def collects_in_a_list(p, d):
    parts = []
    for _, group in d.groupby("arm"):
        parts.append(group.x * p[0] - group.t)
    return (pd.concat(parts) * d.n).sum() + weighted(np.concatenate(parts))


@program
def reports(p, d):
    r = d.y - p[0] * d.x
    logging.getLogger(__name__).warning("%s %s", r, r.describe())
    if r.isna().all() or not isinstance(r, pd.Series) or not hasattr(r, "rolling") or 7 in r:
        raise ValueError(f"bad residuals: {r}")
    return r.sum() * r.count() + p[1] * r.idxmax()


@program
def leaves_constants_to_pandas(p, d):
    scaled = d.y * d.t.values[0]
    scaled.fillna(1.0, inplace=True)
    return (scaled * p[0]).sum() + ((d.x * d.t.values[1]).rolling(2).mean() * p[1]).sum()


@pytest.mark.parametrize("function", quick_one_in(4, PROGRAMS), ids=name_of)
def test_value_and_gradient(function):
    assert_right(function, DATA)


refused(lambda p, d: (d.x * p[0]).rolling(2).mean().sum())
refused(lambda p, d: (d.x * p[0]).skew())
refused(lambda p, d: np.maximum(d.x * p[0], OTHER).sum())
refused(lambda p, d: (d.n.astype("Int64") * p[0]).sum())
refused(lambda p, d: (d.x.astype(object) * p[0]).sum())
refused(lambda p, d: (d.x * p[0]).loc[lambda s: s > 0].sum())
refused(lambda p, d: d.assign(r=d.x * p[0]).set_index("r").index.to_numpy().sum())
refused(lambda p, d: (d.x * p[0]).sum(min_count=1))


@refused
def assigns_to_a_real_frame(p, d):
    d["fit"] = p[0] * d.t
    return ((d["fit"] - d.x) ** 2).sum()


@refused
def updates_a_series_that_has_two_names(p, d):
    r = d.y.copy()
    alias = r
    r -= p[0] * d.t
    return alias.sum()


@refused
def assigns_to_a_copy_that_groups_refer_to(p, d):
    d = d.copy()
    groups = d.groupby("arm")
    d["x"] = p[0] * d.t
    return groups["x"].sum().sum()


@refused
def makes_a_second_name_in_an_earlier_trip(p, d):
    d = d.copy()
    for step in ("keep", "assign"):
        if step == "assign":
            d["x"] = p[0] * d.t
        else:
            kept = d
    return kept.x.sum()


@refused
def changes_in_place(p, d):
    r = d.y * p[0]
    r.fillna(5.0, inplace=True)
    return r.sum()


@refused
def reads_a_stale_view(p, d):
    r = d.x * p[0]
    values = r.values
    r.iloc[0] = 3.0
    return values.sum()


@pytest.mark.parametrize("function", REFUSED, ids=name_of)
def test_refused(function):
    with pytest.raises(anfora.CompileError, match="test_pandas") as refusal:
        anfora.grad(function)(P, DATA.copy())
    assert "has a fault" not in str(refusal.value)


@pytest.mark.parametrize(
    ("function", "error"),
    [
        (lambda p, d: (d.x * p[0] > OTHER).sum() * p[0], ValueError),
        (lambda p, d: (d.x * p).sum(), ValueError),
        (lambda p, d: (d.x * p[0]) @ OTHER, ValueError),
        (lambda p, d: (d.x * p[0])[0], KeyError),
        (lambda p, d: (d.x * p[0]).iloc[6], IndexError),
        (lambda p, d: (d.x * p[0]).nothing, AttributeError),
        (lambda p, d: p[0] if d.x * p[0] else p[1], ValueError),
    ],
)
def test_raises_as_pandas_does(function, error):
    for run in (function, anfora.grad(function)):
        with pytest.raises(error):
            run(P, DATA)


def test_other_labels_and_sizes_in_later_calls():
    def loss(p, x, y):
        return weighted((x * p[0] - y).dropna())

    compiled = anfora.grad(loss)
    for x, y in [(DATA.x, DATA.t), (DATA.x, DATA.y[::-1]), (DATA.x[:4], OTHER), (DATA.n, DATA.t)]:
        gradient = compiled(P, x, y)
        assert gradient_difference(loss, lambda x=x, y=y: (P.copy(), x, y), gradient) is None


def test_frame_in_an_attribute_is_read_at_each_call():
    @dataclass
    class Model:
        table: pd.DataFrame

    def loss(p):
        return (model.table.x * p).sum()

    model, compiled = Model(DATA.copy()), anfora.grad(loss)
    assert compiled(1.0) == pytest.approx(DATA.x.sum())
    model.table.loc[10, "x"] += 5
    assert compiled(1.0) == pytest.approx(DATA.x.sum() + 5)


def test_results_that_leave_a_derivative_are_real():
    def loss(p, d):
        r = d.y - d.y * p[0]
        narrow = np.float64(2) * d.x.astype("f4") * p[1]
        return r.sum(), (r, narrow, r * d.x, d.assign(r=r), r.groupby(d.arm).sum())

    _, found = anfora.grad(loss, has_aux=True)(P, DATA)
    for got, want in zip(found, loss(P, DATA)[1], strict=True):
        assert_equal_objects(got, want)


def computed(p, d):
    return d[["n", "y"]].assign(r=d.x * p[0])


def narrow(p, d):
    return d.y.astype("f4") * p[0]


@pytest.mark.parametrize(
    "function",
    [
        lambda p, d: (computed(p, d) * 2, -computed(p, d), computed(p, d).fillna(0.0)),
        lambda p, d: (computed(p, d) / 2, computed(p, d).diff(), computed(p, d).cumsum()),
        lambda p, d: (computed(p, d).mean(), computed(p, d).iloc[0], computed(p, d).T),
        lambda p, d: (computed(p, d).shift(), computed(p, d).stack(), computed(p, d).isna()),
        lambda p, d: (pd.DataFrame([[n, "a", p[n]] for n in range(2)]), (d.x * p[0]).reset_index()),
        lambda p, d: (narrow(p, d) + OTHER.astype("f4"), narrow(p, d).shift(), narrow(p, d) / d.n),
        lambda p, d: (narrow(p, d).cumsum(), narrow(p, d).to_frame().std(), np.exp(narrow(p, d))),
        lambda p, d: (d.x * p[0] + d.index, d.index * p[0] - d.x, (d.x * p[0]).astype("Float64")),
        lambda p, d: ((d.x * p[0])[:0] + OTHER, (d.n * p[0]).groupby(d.y).sum(), d.ok / p[0]),
        lambda p, d: (d[["x", "t"]] * p[0] + d[["y", "x"]][::-1], BY_COLUMN / (d[["x"]] * p[0])),
    ],
    ids=name_of,
)
def test_labels_and_dtypes(function):
    _, found = anfora.grad(lambda p, d: (p[0], function(p, d)), has_aux=True)(P, DATA)
    for got, want in zip(found, function(P, DATA), strict=True):
        assert_equal_objects(got, want)


@pytest.mark.parametrize(
    "transform",
    [
        anfora.jacobian,
        lambda f: lambda p: anfora.jvp(f, (p,), (p,)),
        lambda f: lambda p: anfora.vjp(f, p),
        lambda f: anfora.grad(lambda p: anfora.vmap(f)(p[None]).sum()),
    ],
)
@pytest.mark.parametrize("data", [DATA.x, np.ma.masked_invalid(DATA.y.to_numpy())], ids=type)
def test_result_of_a_transform_must_be_plain(transform, data):
    with pytest.raises(anfora.CompileError, match="to_numpy"):
        transform(lambda p: data * p[0])(P)


def test_stop_gradient():
    def loss(p):
        return (anfora.stop_gradient(DATA.x * p) * p).sum()

    assert anfora.grad(loss)(2.0) == pytest.approx(2 * DATA.x.sum())


def test_second_derivative():
    def loss(k):
        return ((np.exp(k * DATA.x) - DATA.y) ** 2).sum()

    fit = np.exp(0.3 * DATA.x)
    curvature = (2 * DATA.x**2 * fit * (2 * fit - DATA.y)).sum()
    assert anfora.grad(anfora.grad(loss))(0.3) == pytest.approx(curvature)


def test_pandas_is_not_imported():
    code = "import sys, anfora; anfora.grad(lambda x: x * x)(1.0); print('pandas' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
