"""Statements on whole arrays, for fusion, copy elision, tiles and the merging of writes."""

from tests.fuzz.expressions import (
    any_shape,
    array,
    condition,
    indices,
    integer,
    number,
    operand,
    position,
    reduction,
    view,
)
from tests.fuzz.writer import Array, M, N, Size


def define(w):
    shape, name = any_shape(w), w.name("a")
    w.line(f"{name} = {array(w, shape)} * 0.5")
    w.arrays.append(Array(name, shape))


def name_a_view(w):
    shape, name = any_shape(w), w.name("v")
    text, base = view(w, shape) or view(w, shape := (N,))
    w.line(f"{name} = {text}")
    w.arrays.append(Array(name, shape, base.is_writable))


def _writable(w):
    return w.pick(*(a for a in reversed(w.arrays) if a.is_writable))


def _part_of(w, target):
    shape = tuple(Size(size.name, size.margin + w.between(0, 2)) for size in target.shape)
    return (w.pick(*shape),) if w.one_in(4) else shape


def _write(w, place, value):
    place += "" if place.endswith("]") else "[...]"
    w.line(f"{place} {w.pick('=', '+=', '=', '-=', '*=')} {value}")


def store(w):
    shape = _part_of(w, _writable(w))
    _write(w, view(w, shape, written=True)[0], operand(w, shape, w.between(0, 2)))


def store_overlapping(w):
    """Both sides are views of one array."""
    target, others = _writable(w), w.arrays
    shape = _part_of(w, target)
    w.arrays = [target]
    place, first, second = (view(w, shape)[0] for _ in range(3))
    w.arrays = others
    _write(w, place, w.pick(first, f"0.5 * {first}", f"{first} - np.sin({second})"))


def rebind(w):
    target = _writable(w)
    twins = [a for a in w.arrays if a.shape == target.shape and a.is_writable]
    if (twin := w.pick(*twins)) != target:
        w.line(f"{target.name}, {twin.name} = {twin.name}, {target.name}")
    else:
        w.line(f"{target.name} = 0.5 * {array(w, target.shape)}")


def reduce(w):
    w.line(f"{w.pick(*w.floats)} += 0.1 * {reduction(w)}")


def scatter(w):
    size = w.pick(N, M, Size("n", 1))
    place, where = view(w, (N,), written=True)[0], indices(w, size)
    if w.one_in(4):
        w.line(f"{place}[{array(w, (N,), 1)} > 0.3] = {number(w, 0)}")
        return
    value = operand(w, (size,), 1)
    forms = f"np.add.at({place}, {where}, {value})", f"{place}[{where}] = {value}"
    w.line(w.pick(*forms, forms[0], f"{place}[{where}] += {value}"))


def patch(w):
    """A fresh array, and then writes to its slices, rows and diagonal."""
    shape, name = w.pick((N,), (N, M), (N, N)), w.name("p")
    sizes = ", ".join(map(str, shape))
    fresh = f"np.zeros(({sizes},))", f"np.full(({sizes},), s)", f"2.0 * {array(w, shape, 1)}"
    w.line(f"{name} = {w.pick(*fresh)}")
    target, others = Array(name, shape), w.arrays
    for _ in range(w.between(1, 4)):
        kind = w.between(0, 5)
        if kind == 4:
            _write(w, f"{name}[{position(w, N)}]", number(w, 1))
        elif kind == 5 and shape == (N, N):
            w.line(f"np.fill_diagonal({name}, {operand(w, (N,), 0)})")
        else:
            part, w.arrays = _part_of(w, target), [target]
            place, w.arrays = view(w, part)[0], others
            _write(w, place, operand(w, part, w.between(0, 1)))
    w.arrays.append(target)


def choose_array(w):
    """Which memory a name stands for is known only at run time."""
    target, name = _writable(w), w.name("c")
    first, second = (view(w, target.shape, written=True)[0] for _ in range(2))
    other = w.pick(second, f"0.5 * {array(w, target.shape, 1)}")
    w.line(f"{name} = {first} if {condition(w)} else {other}")
    w.arrays.append(Array(name, target.shape))


def store_irregularly(w):
    """With steps, bounds that come at run time, and `out`."""
    target = _writable(w)
    w.line(
        w.fill(
            *("{a}[::2] += {like}[::2]", "{a}[k:] = {like}[: len({a}) - k]", "{a}[:k] = {x}"),
            *("{a}[1::2] = {like}[:-1:2]", "{a}[{i} : {i}] *= {x}", "{a}[::-1] -= {like}"),
            *("np.add({like}, {like}, out={a})", "np.sin({like}, out={a})", "{a}[-k:] += {x}"),
            "{a}[...] = np.concatenate(({like}[k:], {like}[:k]))",
            "{a}[...] = np.stack(({like}, {like})).sum(axis=0)",
            "{a}[...] = {like}.ravel()[::-1].reshape({a}.shape)",
            "{a}[...] = np.sum({like}[..., None] * {across}, axis=-1) / m",
            "{a}[1:] += np.diff({like}, axis=0)",
            a=lambda: target.name,
            like=lambda: array(w, target.shape, w.pick(0, 0, 1)),
            across=lambda: array(w, (M,), 0),
            x=lambda: number(w, 0),
            i=lambda: integer(w),
        )
    )


def use_another_dtype(w):
    """Exact arithmetic on what no derivative depends on."""
    name, dtype = w.name("e"), w.pick("int64", "float32", "int8", "uint8", "bool", "int32")
    w.line(f"{name} = (idx * 37 % 101).astype(np.{dtype})")
    for _ in range(w.between(1, 3)):
        w.line(
            w.fill(
                *("{e}[1:] += {e}[:-1]", "{e}[:-1] += idx[1:] > 0", "{e}[{i}] = 1", "{e} *= {e}"),
                "{e}[1:-1] = (np.floor(h * 200) / 4)[2:]",  # Quarters add up alike in any order.
                *("np.add.at({e}, idx, {e}[::-1])", "{e}[1:] = k"),
                "for j in range(1, n):\n    {e}[j] += {e}[j - 1] * {e}[{i}]",
                "{e}[:] = np.where(h > 0.5, {e}[idx], {e}.max())",
                e=lambda: name,
                i=lambda: integer(w),
            )
        )
    w.line(f"b += np.tanh(0.01 * {name}.astype(np.float64)) * {number(w, 0)}")


def keep_in_list(w):
    """The list holds the arrays themselves, so it sees later writes."""
    shape, name = _writable(w).shape, w.name("kept")
    w.line(f"{name} = []")
    with w.block(f"for {name}_trip in range(k + 1)", counter=f"{name}_trip"):
        w.line(f"{name}.append({array(w, shape, w.between(0, 1))})")
        w.pick(store, rebind)(w)
    w.line(f"{name}_sum = {name}[0] - 0.5 * {name}[-1]")
    w.arrays.append(Array(f"{name}_sum", shape))


ARRAY_STATEMENTS = (
    *(store, define, reduce, store_overlapping, name_a_view, patch, scatter, rebind),
    *(store_irregularly, choose_array, use_another_dtype, keep_in_list, store_irregularly),
    *(store, define, patch),
)
