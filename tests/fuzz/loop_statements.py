"""Loops over elements, for versioning, splitting, threads, wavefronts and summing loops."""

from tests.fuzz.expressions import array, condition, element, number, reduction
from tests.fuzz.writer import Array, M, N

_WITHIN_CUTOFF = """\
gap = {element} - {element}
if gap > 0.1:
    {total} += math.exp(-gap) * math.log(gap) * math.sin(gap)"""


def counting(w, size):
    start, margin = w.pick(0, 1, 2), w.pick(0, 1)
    stop = f"{size} - 1" if margin else size
    usual = f"range({start}, {stop})"
    return w.pick(
        *(usual, usual, usual, f"range({stop} - 1, {start - 1}, -1)", f"range(k, {stop})"),
        *(f"range({start}, {stop}, 2)", f"range(-k, {stop})", f"range({size} - 2 + k)"),
    )


def _near(w, counter):
    return counter + w.pick("", " - 1", "", " - 2", " + 1", " - k", " - 1", "")


def _cell(w, counter, *, written=False):
    target = w.pick(*(a for a in w.arrays if a.shape[0] == N and (a.is_writable or not written)))
    rest = [w.pick("0", "-1", "k") for _ in target.shape[1:]]
    index = w.pick(*[_near(w, counter)] * 6, f"-1 - {counter}", f"idx[{counter}]")
    return f"{target.name}[{', '.join([index, *rest])}]"


def _costly(w, leaf, depth=2):
    """Some of these raise for some values."""
    if depth == 0:
        return leaf()
    return w.fill(
        *("(0.5 * {x} + {leaf})", "math.exp(-abs({x}))", "math.log(1.5 + abs({x}))"),
        *("(math.tanh({x}) * {x})", "({x} / (2.0 + math.sin({x})))", "np.logaddexp({leaf}, {x})"),
        *("math.log({x} + 1.3)", "math.sqrt({x} + 1.45)", "max({x}, {leaf})"),
        "(math.exp(0.1 * {x}) if {leaf} > 0.2 else {leaf})",
        x=lambda: _costly(w, leaf, depth - 1),
        leaf=leaf,
    )


def recurrence(w):
    i = w.name("i")

    def leaf():
        return w.pick(*w.floats, "s") if w.one_in(3) else _cell(w, i)

    with w.block(f"for {i} in {counting(w, N)}", is_loop=True, counter=i):
        for _ in range(w.between(1, 4)):
            w.line(
                w.fill(
                    *("{cell} = {x}", "{name} = {x}", "{name} += 0.1 * {x}", "{cell} += {x}"),
                    *("{cell} = {x}", "{name} = {x}", "t, u = u, {x}", "{cell} = {leaf}"),
                    "if {leaf} > 0.4:\n    {cell} = {x}",
                    "if {leaf} > 1.4:\n    " + w.pick("raise KeyError", "break", "continue"),
                    x=lambda: _costly(w, leaf, w.pick(2, 1)),
                    leaf=leaf,
                    cell=lambda: _cell(w, i, written=True),
                    name=lambda: w.pick(*w.floats),
                )
            )


def rows(w):
    """Each trip writes a row, and may or may not keep to it."""
    i, j, name = w.name("i"), w.name("j"), w.name("r")
    w.line(f"{name} = {w.pick('np.zeros((n, m))', 'A * 0.5')}")
    w.arrays.append(Array(name, (N, M)))
    target = w.pick(*(a.name for a in w.arrays if a.shape == (N, M) and a.is_writable))
    with w.block(f"for {i} in {counting(w, N)}", is_loop=True, counter=i):
        row = _near(w, i) if w.one_in(3) else i
        if w.one_in(2):
            w.line(f"{target}[{row}] {w.pick('=', '+=')} np.sin({array(w, (M,), 1)})")
            return

        def leaf():
            own = f"{target}[{row}, {_near(w, j)}]"
            return w.pick(own, f"A[{i}, {j}]", f"x[{i}]", f"{target}[{_near(w, i)}, {j}]", "s")

        with w.block(f"for {j} in {counting(w, M)}"):
            w.line(f"{target}[{row}, {j}] = {_costly(w, leaf)}")


def products(w):
    """Each trip multiplies by the same matrix, unless a write changes it."""
    i, weights, name = w.name("i"), w.name("w"), w.name("r")
    w.line(f"{weights} = 0.1 * {array(w, (M, M), 1)}\n{name} = A * 0.5")
    w.arrays += [Array(weights, (M, M)), Array(name, (N, M))]
    with w.block(f"for {i} in {w.pick('range(n)', counting(w, N))}", is_loop=True, counter=i):
        row = f"{w.pick('A', 'A', name)}[{w.pick(i, i, _near(w, i))}]"
        w.line(f"{name}[{i}] = np.tanh({w.pick(f'{weights} @ {row}', f'{row} @ {weights}')})")
        if w.one_in(3):
            w.line(f"{element(w, written=True)} = {number(w, 1)}")


def table(w):
    """A dynamic program, whose cells need their neighbours."""
    i, j, name = w.name("i"), w.name("j"), w.name("d")
    w.line(f"{name} = {w.pick('np.zeros((n, m))', 'A * 0.5')}")
    w.arrays.append(Array(name, (N, M)))

    def leaf():
        near = f"{name}[{i}{w.pick(' - 1', '', ' - 1', ' + 1')}, {j}{w.pick('', ' - 1', ' + 1')}]"
        return w.pick(near, f"A[{i}, {j}]", f"x[{i} - 1]", f"{name}[{i} - 1, {j} - 1]", "s")

    def trips(size):
        return counting(w, size) if w.one_in(6) else f"range(1, {size}{w.pick(' - 1', '')})"

    with w.block(f"for {i} in {trips(N)}"), w.block(f"for {j} in {trips(M)}"):
        left = f"math.tanh({name}[{i}, {j} - 1])"
        w.line(f"{name}[{i}, {j}] {w.pick('=', '+=')} {left} + {_costly(w, leaf, w.pick(1, 2))}")
        if w.one_in(5):
            w.line(f"if {leaf()} > 0.5:\n    {leaf()} *= 0.5")


def summation(w, total=None):
    """A loop that only adds to a total, or nearly."""
    i, is_outermost, total = w.name("i"), total is None, total or w.name("total")
    if is_outermost:
        w.line(f"{total} = {number(w, 0)}")
    with w.block(f"for {i} in {counting(w, w.pick(N, M))}", is_loop=True, counter=i):
        for _ in range(w.between(1, 2)):
            if is_outermost and w.one_in(4):
                summation(w, total)
                continue
            w.line(
                w.fill(
                    *("{total} += {x}", "{total} -= {x}", "{total} += {sum}"),
                    *("if {test}:\n    {total} += {x}", "{total} = {x} - {total}"),
                    "if {test}:\n    {total} += {x}\nelse:\n    {total} = {x} + {total}",
                    "if {test}:\n    " + w.pick("continue", "break", "{total} = {x}"),
                    "{total} += safe_log({element})",
                    *[_WITHIN_CUTOFF] * 2,
                    total=lambda: total,
                    x=lambda: number(w),
                    sum=lambda: reduction(w, 1),
                    test=lambda: condition(w),
                    element=lambda: element(w),
                )
            )
    if is_outermost:
        w.line(f"t += {w.pick(total, f's * {total}', f'math.sin({total})')}")


LOOP_STATEMENTS = (recurrence, summation, table, rows, recurrence, table, summation, products)
