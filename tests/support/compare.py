"""The oracles: CPython for values, central finite differences for gradients."""

import copy
import dataclasses

import numpy as np


def children(tree):
    """The (key, child) pairs of a container, or None for a leaf."""
    if isinstance(tree, dict):
        return list(tree.items())
    if isinstance(tree, (tuple, list)):
        return list(enumerate(tree))
    if dataclasses.is_dataclass(tree):
        return [(field.name, getattr(tree, field.name)) for field in dataclasses.fields(tree)]
    if hasattr(tree, "__dict__") and not callable(tree) and not isinstance(tree, np.ndarray):
        return list(vars(tree).items())
    return None


def leaves(tree):
    pairs = children(tree)
    return [tree] if pairs is None else [leaf for _, child in pairs for leaf in leaves(child)]


def map_leaves(function, tree):
    pairs = children(tree)
    if pairs is None:
        return function(tree)
    mapped = {key: map_leaves(function, child) for key, child in pairs}
    if isinstance(tree, dict):
        return mapped
    if isinstance(tree, (tuple, list)):
        return getattr(tree, "_make", type(tree))(mapped.values())
    rebuilt = copy.copy(tree)
    for key, child in mapped.items():
        object.__setattr__(rebuilt, key, child)
    return rebuilt


def is_real(leaf):
    return np.asarray(leaf).dtype.kind == "f"


def difference(got, want, path="result"):
    """Describe the first way in which `got` differs from `want`, or return None."""
    pairs = children(want)
    if pairs is not None:
        got_pairs = children(got) if type(got) is type(want) else None
        if got_pairs is None or [k for k, _ in got_pairs] != [k for k, _ in pairs]:
            return f"{path} is {got!r:.60}, not {want!r:.60}"
        found = (
            difference(g, w, f"{path}[{key!r}]")
            for (key, w), (_, g) in zip(pairs, got_pairs, strict=True)
        )
        return next(filter(None, found), None)
    if callable(want):
        return None
    g, w = np.asarray(got), np.asarray(want)
    if g.shape != w.shape or g.dtype != w.dtype:
        return f"{path} is {g.dtype}{list(g.shape)}, not {w.dtype}{list(w.shape)}"
    if w.dtype.kind in "fc":
        rtol = 1e-9 if np.finfo(w.dtype).bits == 64 else 1e-4
        finite = np.abs(w[np.isfinite(w)])
        floor = 1e-3 * rtol * finite.max() if finite.size else 0.0
        same = np.allclose(g, w, rtol=rtol, atol=floor, equal_nan=True)
    else:
        same = np.array_equal(g, w)
    return None if same else f"{path} is {got!r:.60}, not {want!r:.60}"


def structure_difference(gradient, argument):
    """A gradient has its argument's containers, shapes and dtypes, and None at other leaves."""
    got = map_leaves(lambda g: None if g is None else np.zeros_like(g), gradient)
    want = map_leaves(lambda x: np.zeros_like(x) if is_real(x) else None, argument)
    return difference(got, want, "gradient's form")


def flat(tree):
    parts = [np.ravel(leaf) for leaf in leaves(tree) if leaf is not None]
    return np.concatenate(parts, dtype=np.float64)


def dot(left, right):
    return flat(left) @ flat(right)


def random_direction(argument):
    rng = np.random.default_rng(0)

    def draw(x):
        if not is_real(x):
            return None
        step = rng.standard_normal(np.shape(x)) * (np.abs(x) + 1e-2)
        return np.asarray(step, x.dtype) if isinstance(x, np.ndarray) else type(x)(step)

    return map_leaves(draw, argument)


def shifted(args, direction, step):
    parts = iter(leaves(direction))

    def move(x):
        part = next(parts)
        return x if part is None else x + step * part

    return map_leaves(move, args[0]), *args[1:]


def gradient_difference(function, make_args, gradient):
    """Hold `gradient` against finite differences, one random direction per leaf."""
    point = leaves(make_args()[0])
    parts = leaves(gradient)
    rng = np.random.default_rng(0)
    for index, (x, g) in enumerate(zip(point, parts, strict=True)):
        if not is_real(x):
            continue
        direction = rng.standard_normal(np.shape(x)) * (np.abs(x) + 1e-2)
        got = float(np.sum(g * direction))
        rtol = 1e-4 if np.asarray(x).dtype == np.float64 else 1e-2
        slopes = []
        for step in (1e-6, 1e-5, 1e-7, 1e-4):
            above, below = (
                value_at(function, make_args, index, sign * step * direction) for sign in (1, -1)
            )
            slopes.append((above - below) / (2 * step))
            rounding = 1e-14 * max(abs(above), 1e-3) / step
            if abs(got - slopes[-1]) <= rtol * abs(slopes[-1]) + rounding:
                break
        else:
            return f"gradient leaf {index} gives slope {got:.9g}, not {slopes[0]:.9g}"
    return None


def value_at(function, make_args, index, shift):
    """The function in float64, with leaf `index` of its first argument moved by `shift`."""
    first, *rest = make_args()
    positions = iter(range(len(leaves(first))))

    def move(leaf):
        offset = shift if next(positions) == index else 0.0
        if not is_real(leaf):
            return leaf
        if isinstance(leaf, np.ndarray):
            return leaf.astype(np.float64) + offset
        return float(leaf) + float(offset)

    return float(function(map_leaves(move, first), *rest))
