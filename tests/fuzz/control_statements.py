"""Python's own statements. Those with a body call `body(w)` to write it."""

from tests.fuzz.array_statements import define, store, store_overlapping
from tests.fuzz.expressions import array, condition, element, integer, number
from tests.fuzz.writer import Array

_ERRORS = ("IndexError", "ValueError", "(KeyError, ZeroDivisionError)", "LookupError", "Exception")


def assign(w):
    target = element(w, written=True) if w.one_in(3) else w.pick(*w.floats)
    w.line(f"{target} {w.pick('=', '+=', '-=')} {number(w)}")


def leave(w):
    exits = ["break", "continue"] * 2 * w.in_loop + ["return", "raise ValueError('no')"]
    with w.block(f"if {condition(w)}"):
        if (how := w.pick(*exits)) == "return":
            how, w.returns_early = f"return {number(w, 1)}", True
        w.line(how)


def may_fail(w):
    value = w.fill(
        *("1.0 / ({i} - 1)", "math.sqrt({x} + 0.6)", "7 // ({i})", "(s, 2.0, t)[{i}]"),
        *("{{0: s, 2: u}}[{i}]", "math.log({x} + 0.9)", "x[({i}) * 3]", "5 % ({i})"),
        *("1.0 / max(0.0, {x})", "isinstance({x}, np.floating)"),
        i=lambda: integer(w),
        x=lambda: number(w, 1),
    )
    w.line(f"{w.pick(*w.floats)} += {value}")


def closure(w):
    name = w.name("g")
    with w.block(f"def {name}(z)"):
        if w.one_in(2):
            w.line("nonlocal u")
            w.line(f"u = 0.5 * u + {number(w, 0)} * z")
        w.floats.append("z")
        if w.one_in(3):
            w.line(f"{element(w, written=True)} = {number(w, 1)}")
        if w.one_in(2):
            w.line(f"if {condition(w)}:\n    return {number(w, 1)}")
        w.line(f"return {number(w)}")
    w.line(f"t += {name}({number(w, 1)})")
    w.functions.append(name)


def recursion(w):
    name = w.name("h")
    with w.block(f"def {name}(z, depth)", counter="depth"):
        w.floats.append("z")
        w.line(f"if depth <= 0:\n    return {number(w, 1)}")
        if w.one_in(3):
            w.line(f"{element(w, written=True)} += 0.5 * z")
        w.line(
            w.fill(
                *("return {call} * 0.5 + {x}", "return {call}", "return math.sin({call}) * {call}"),
                call=lambda: f"{name}({number(w, 1)}, depth - {w.pick(1, 2)})",
                x=lambda: number(w, 1),
            )
        )
    w.line(f"t += {name}({number(w, 0)}, k + 1)")


def recursion_on_functions(w):
    name = w.name("h")
    with w.block(f"def {name}(g, z, depth)"):
        w.line(f"return z if depth <= 0 else {name}(g, g(z), depth - 1) + 0.5 * g(z)")
    function = f"lambda z: math.sin(z) * {number(w, 1)}"
    w.line(f"t += {name}({w.pick(function, 'math.tanh', *w.functions)}, {number(w, 0)}, k)")


def recursion_on_arrays(w):
    name, shape = w.name("h"), w.pick(*(a.shape for a in w.arrays))
    with w.block(f"def {name}(z, depth)", counter="depth"):
        w.arrays.append(Array("z", shape))
        w.line(f"if depth <= 0:\n    return {w.pick('z', 'np.sin(z)')}")
        w.pick(store, store_overlapping, define)(w)
        call = f"{name}({w.pick('z', 'z[::-1]', f'0.5 * {array(w, shape, 1)}')}, depth - 1)"
        w.line(f"return {w.pick(call, f'{call} * z', f'np.tanh(z) + {call}')}")
    w.line(f"{name}_result = {name}(0.5 * {array(w, shape, 0)}, k)")
    w.arrays.append(Array(f"{name}_result", shape))


def use_containers(w):
    w.line(
        w.fill(
            *("items.append({x})", "items[{i}] = {x}", "t += items[{i}]", "u += items.pop()"),
            *("book['a'] += {x}", "book['a'], book['b'] = book['b'], {x}", "t += book['b']"),
            *("items.insert({i}, {x})", "items.reverse()", "u += max(items) * len(items)"),
            *("items = [0.5 * e + {x} for e in items if e < 0.8]", "items = items[1:] + [{x}]"),
            "t += sum(e * c for c, e in enumerate(items))",
            x=lambda: number(w, 1),
            i=lambda: integer(w),
        )
    )


def branch(w, body):
    with w.block(f"if {condition(w)}"):
        body(w)
    if w.one_in(2):
        with w.block("else"):
            body(w)


def repeat(w, body):
    i, kind = w.name("i"), w.between(0, 3)
    if kind == 3:
        w.line(f"{i} = -1")
        header = f"while {i} < 2 and ({i} < 0 or {condition(w)})"
    else:
        header = f"for {i} in range({('k + 1', '3', 'min(n, 14)')[kind]})"
    with w.block(header, is_loop=True, counter=i):
        w.line(f"{i} += 1" if kind == 3 else "")
        body(w)
    if w.one_in(6):
        with w.block("else"):
            assign(w)


def attempt(w, body):
    with w.block("try"):
        body(w)
        if w.one_in(2):
            may_fail(w)
    with w.block(f"except {w.pick(*_ERRORS)}"):
        assign(w)
    for clause in ("else", "finally"):
        if w.one_in(4):
            with w.block(clause):
                assign(w)


SIMPLE_STATEMENTS = (
    *(assign, leave, use_containers, may_fail, closure, recursion, use_containers),
    *(recursion_on_arrays, recursion_on_functions),
)
COMPOUND_STATEMENTS = (branch, repeat, attempt, repeat)
