"""Random expressions of a given type and shape.

They avoid what docs/limits.md lets differ: float32 meets only exact arithmetic.
"""

import itertools

from tests.fuzz.writer import M, N, Size

LITERALS = ("0.5", "2.0", "1.0", "0.0", "-0.75", "1.25", "4.0", "0", "1")


def integer(w):
    """Small, and now and then no valid index."""
    base = w.pick(*reversed(w.counters), *w.counters[-1:] * 2, "0", "k", "-1", "1")
    return w.pick(*[base] * 6, f"{base} - 1", f"{base} - k", f"-1 - {base}", f"{base} + 1")


def position(w, size):
    index = integer(w)
    return w.pick(index, index, index, f"({index}) % ({size})", f"int(idx[{index}]) % ({size})")


def element(w, *, written=False):
    array = w.pick(*(a for a in reversed(w.arrays) if a.is_writable or not written))
    return f"{array.name}[{', '.join(position(w, size) for size in array.shape)}]"


def condition(w):
    return w.fill(
        "{x} > 0.3",
        "{i} > 1",
        "{x} < {x} + 0.1",
        "({i}) % 2 == 0",
        "k > 1 and {x} < 0.6",
        "not ({i} == 2 or {x} > 0.9)",
        x=lambda: number(w, 0),
        i=lambda: integer(w),
    )


def number(w, depth=2):
    if depth == 0 or w.one_in(6):
        return w.fill(
            *("{name}", "{element}", "{name}", "{element}", "{literal}"),
            name=lambda: w.pick(*reversed(w.floats), "s"),
            element=lambda: element(w),
            literal=lambda: w.pick(*LITERALS),
        )
    return w.fill(
        *("({x} + {x})", "({x} * {x})", "({x} - {x})", "(0.5 * {x} + {x})", "(-{x})"),
        *("math.sin({x})", "math.tanh({x})", "math.exp(-abs({x}))", "math.log(1.5 + abs({x}))"),
        *("({x} / (1.0 + ({x}) ** 2))", "({x} / 4.0)", "max({x}, {x})", "min({x}, {x})"),
        *("({x} if {test} else {x})", "({x} * ({i}))", "np.cos({x})"),
        *(f"{name}({{x}})" for name in w.functions * 3),
        x=lambda: number(w, depth - 1),
        i=lambda: integer(w),
        test=lambda: condition(w),
    )


def reduction(w, depth=2):
    shape = any_shape(w)
    return w.fill(
        *("np.sum({a})", "np.mean({a})", "np.max({a})", "np.sum({a} * {a})", "np.min({a})"),
        a=lambda: array(w, shape, depth),
    )


def any_shape(w):
    shape = w.pick(*(a.shape for a in reversed(w.arrays)), (N,), (N, M), (M,), (N, N), (M, N))
    if not w.one_in(3):
        return shape
    return tuple(Size(size.name, max(size.margin, w.between(0, 2))) for size in shape)


def view(w, shape, *, written=False):
    """A view of a variable, and that variable. None if no variable has such a view."""
    options = [
        (array, axes)
        for array in reversed(w.arrays)
        if array.is_writable or not written
        for axes in itertools.permutations(range(len(array.shape)), len(shape))
        if all(
            array.shape[axis].name == size.name and array.shape[axis].margin <= size.margin
            for axis, size in zip(axes, shape, strict=True)
        )
    ]
    if not options:
        return None
    array, axes = w.pick(*options)
    wanted = dict(zip(axes, shape, strict=True))
    parts = [
        _slice(w, wanted[axis].margin - size.margin) if axis in wanted else position(w, size)
        for axis, size in enumerate(array.shape)
    ]
    text = array.name if set(parts) == {":"} else f"{array.name}[{', '.join(parts)}]"
    return text + (".T" if axes == (1, 0) else ""), array


def _slice(w, margin):
    start = w.between(0, margin)
    if w.one_in(8):
        return f"{-1 - start}:{margin - start - 1 if start < margin else ''}:-1"
    return f"{start or ''}:{start - margin or ''}"


def operand(w, shape, depth):
    """Anything that broadcasts to the shape."""
    kind = w.between(0, 5)
    if kind == 3:
        return number(w, 0)
    if kind == 4 and len(shape) == 2:
        return array(w, shape[1:], depth)
    if kind == 5 and len(shape) == 2:
        return f"{array(w, shape[:1], depth)}[:, None]"
    return array(w, shape, depth)


_ELEMENTWISE = (
    *("({a} + {b})", "({b} * {a})", "({a} - {b})", "(0.5 * {a} + {a})", "(-{a})", "({b} - {a})"),
    *("np.sin({a})", "np.tanh({a})", "np.exp(-np.abs({a}))", "({a} / (1.0 + ({b}) ** 2))"),
    *("np.maximum({a}, {b})", "np.where({a} > 0.2, {b}, {b})", "np.clip({a}, -0.4, 0.7)"),
    *("{a}.copy()", "safe_log({a})", "safe_root({a})", "({a} * ({a} > 0.1))"),
)
_ALONG_AXES = ("np.cumsum({a}, axis=0)", "np.roll({a}, k, axis=-1)", "np.flip({a})")
_MIXED = ("({a} * (idx[0] + 1))", "({a} + (3 * {a} + 0.37).astype(np.int32) // 2)")
_SINGLE = "({a} + (h * 2 - 0.5)[{i}])"
_OF_VECTORS = (
    *("np.sum({wide}, axis=1)", "np.sum({tall}, axis=0)", "np.max({wide}, axis=-1)"),
    *("np.mean({tall}, axis=0)", "({wide} @ {across})", "({across} @ {tall})", "{gathered}"),
)
_OF_MATRICES = (
    *("({column}[:, None] * {row})", "({wide} @ {deep})", "{gathered}"),
    *("({a} - np.max({a}, axis=1, keepdims=True))", "({a} * np.mean({a}, axis=0))"),
)


def array(w, shape, depth=2):
    if depth <= 0 or w.one_in(6):
        if found := view(w, shape):
            return found[0]
        if len(shape) == 2:
            return f"({array(w, shape[:1], 0)}[:, None] - {array(w, shape[1:], 0)})"
    other = w.pick(M, N)

    def of(*sizes):
        return lambda: array(w, sizes, depth - 1)

    structural = _OF_VECTORS if len(shape) == 1 else _OF_MATRICES
    return w.fill(
        *(*_ELEMENTWISE, *structural, *_ALONG_AXES, *_MIXED, _SINGLE),
        a=of(*shape),
        b=lambda: operand(w, shape, depth - 1),
        i=lambda: integer(w),
        wide=of(shape[0], other),
        tall=of(other, shape[0]),
        deep=of(other, shape[-1]),
        across=of(other),
        column=of(shape[0]),
        row=of(shape[-1]),
        gathered=lambda: f"{of(N, *shape[1:])()}[{indices(w, shape[0])}]",
    )


def indices(w, size):
    """So many positions on an axis of length `n`, with repeats and negative ones."""
    if size.name == "n":
        return f"idx[{_slice(w, size.margin)}]" if size.margin else "idx"
    return f"np.arange({size}) * k % n"
