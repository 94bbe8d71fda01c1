"""The strategy for a whole case: a module's text, which also says how to compile and call it."""

import pprint
import re
from functools import partial

from hypothesis import strategies as st

from anfora.driver.pipeline import SPECULATIVE, optional_names
from tests.fuzz.array_statements import ARRAY_STATEMENTS
from tests.fuzz.control_statements import COMPOUND_STATEMENTS, SIMPLE_STATEMENTS, assign
from tests.fuzz.host_statements import HOST_BLOCKS, HOST_DEFINITIONS, HOST_STATEMENTS
from tests.fuzz.loop_statements import LOOP_STATEMENTS
from tests.fuzz.number_programs import number_program
from tests.fuzz.oracle import CHECKS, COMPOSITIONS
from tests.fuzz.smooth_oracle import DERIVATIVES
from tests.fuzz.smooth_programs import smooth_program
from tests.fuzz.state_programs import state_program
from tests.fuzz.trip_statements import ensemble
from tests.fuzz.writer import Array, M, N, Writer


def _numbers(w):
    return *number_program(w), {"check": "calls", "stops_if_refused": True, **_compiler_setup(w)}


def _state(w):
    return *state_program(w), {"check": "calls", "stops_if_refused": False, **_compiler_setup(w)}


def _smooth(w):
    setup = {"check": "smoothness", "derivative": w.pick(*DERIVATIVES), **_compiler_setup(w)}
    return *smooth_program(w), setup


def _host(w, check):
    statements = (*HOST_STATEMENTS * 2, *SIMPLE_STATEMENTS, *ARRAY_STATEMENTS[:3])
    blocks = (*COMPOUND_STATEMENTS, *HOST_BLOCKS)
    header, body = _function(w, statements, 5, 3, check, blocks).split("\n", 1)
    function = f"{header}\n    global LEVEL\n{body}"
    setup = {**_setup(w, check), "check": "host", "is_differentiated": check == "derivatives"}
    return HOST_DEFINITIONS, *_helpers_of(function), function, setup


def _helpers_of(function):
    return [text for name, text in _HELPERS.items() if name in function]


_STATEMENTS = {
    "arrays": (ARRAY_STATEMENTS, 4, 4),
    "loops": (LOOP_STATEMENTS, 2, 8),
    "control": ((*SIMPLE_STATEMENTS, assign), 3, 2),
    "mixed": ((*ARRAY_STATEMENTS, *SIMPLE_STATEMENTS, *LOOP_STATEMENTS), 3, 3),
    "trips": ((ensemble,), 1, 12),
}
"""The statements, the most of them at the top level, and one in how many has a body."""
_SPECIALISED = {
    "numbers": {"values": _numbers},
    "smooth": {"derivatives": _smooth},
    "state": {"values": _state},
    "host": {check: partial(_host, check=check) for check in ("values", "derivatives")},
}
"""Families with an oracle of their own: the checks that they count as, and what writes a case."""
FAMILIES = (*_STATEMENTS, *_SPECIALISED)

_MODULES = (
    *("collections", "contextlib", "dataclasses", "fractions", "functools", "itertools", "json"),
    *("math", "statistics", "types"),
)
_HELPERS = {
    "safe_log": "def safe_log(a):\n    return np.where(a > 0.2, np.log(a), 0.5 * a)",
    "safe_root": "def safe_root(a):\n    return np.where(a < 0.1, 0.0, a * np.sqrt(a))",
}
_CONTAINERS = {"items": "items = [s, x[0], 0.25]", "book": "book = {'a': x[0], 'b': s}"}
_SPECULATIVE = {run.__name__ for run in SPECULATIVE}
"""These give up on some inputs, which only a compiled function recovers from."""
_DEEPEST = 3


@st.composite
def cases(draw, families=FAMILIES, checks=tuple(CHECKS)):
    w = Writer(draw)
    family = w.pick(*(name for name in families if takes_any(name, checks)))
    if family in _SPECIALISED:
        *parts, setup = w.pick(
            *(x for check, x in _SPECIALISED[family].items() if check in checks)
        )(w)
    else:
        check = w.pick(*checks, checks[0])
        function = _function(w, *_STATEMENTS[family], check)
        parts = [*_helpers_of(function), function]
        setup = _setup(w, check)
    body = "\n\n\n".join([*parts, f"SETUP = {pprint.pformat(setup, width=90, compact=True)}"])
    imports = "".join(f"import {name}\n" for name in _MODULES if f"{name}." in body)
    return f"{imports}\nimport numpy as np\n\n\n{body}\n".lstrip()


def takes_any(family, checks):
    return family not in _SPECIALISED or not _SPECIALISED[family].keys().isdisjoint(checks)


def _compiler_setup(w):
    names = sorted(optional_names())
    disabled = {w.pick(*names) for _ in range(w.pick(0, 0, 0, 4))}
    return {
        "has_low_thresholds": False,
        "llvm_level": w.pick(0, 0, 0, 2),
        "disabled": sorted(disabled),
    }


def _setup(w, check):
    if check == "rewrites":
        names = sorted(optional_names() - _SPECULATIVE)
        steps = [w.pick(*names) for _ in range(w.between(1, 12))]
        return {**_setup(w, "values"), "check": check, "steps": steps}
    has_low_thresholds = not w.one_in(4)
    sizes = (5, 9, 4, 13, 18) if has_low_thresholds else (5, 3, 17, 70, 130)
    calls = [(w.pick(*sizes, *sizes, 2), w.pick(*sizes, *sizes, 2, 1), w.pick(1, 2, 0, 3))]
    calls.append((*calls[0][:2], w.pick(2, 1, 3, -1)))
    if w.one_in(3):  # Both sizes change and differ, so one more variant serves all of these.
        calls += [(11, 6, 2), (2, 3, 1), (3, 2, 3), (4, 7, 0), (37, 10, 5)]
    layouts = ["plain"] * 4 + ["strided"] + ["same", "shifted"] * (check == "values")
    names = sorted(optional_names())
    disabled = {w.pick(*names) for _ in range(w.pick(0, 0, 1, 4, 12))}
    return {
        "check": check,
        **({"composition": w.pick(*COMPOSITIONS)} if check == "compositions" else {}),
        **({"mode": w.pick(None, "forward", "reverse", "hessian")} if check == "jacobians" else {}),
        "calls": calls,
        "layout": w.pick(*layouts),
        "has_low_thresholds": has_low_thresholds,
        "llvm_level": w.pick(0, 0, 0, 2),  # LLVM's optimiser would take half of the time.
        "disabled": sorted(disabled | set(w.pick((), ("scalarise",)))),
    }


def _function(w, statements, most, rarity, check, blocks=COMPOUND_STATEMENTS):
    def statement(w):
        if w.depth < _DEEPEST and w.one_in(rarity):
            w.pick(*blocks)(w, body)
        else:
            w.pick(*statements)(w)

    def body(w):
        for _ in range(w.between(1, 2)):
            statement(w)

    writes = check != "compositions" and w.one_in(3)
    w.arrays = [Array("A", (N, M), writes), Array("y", (N,), writes), Array("x", (N,), writes)]
    w.arrays.append(Array("b", (N,)))
    w.floats = ["t", "u"]
    for _ in range(w.between(1, most)):
        statement(w)
    made = w.arrays[3:]
    if check in ("derivatives", "compositions") or w.returns_early or w.one_in(4):
        terms = [w.pick(f"np.sum(np.sin({a.name}))", f"np.sum({a.name} ** 2)") for a in made]
        results, separator = ["t", "0.5 * u", *terms], " + "
    else:
        results, separator = ["t", "u", *(a.name for a in made)], ", "
    used = [name for name in _CONTAINERS if re.search(rf"\b{name}\b", "\n".join(w.lines))]
    results += [{"items": "sum(items)", "book": "book['a']"}[name] for name in used]
    w.line(f"return {separator.join(results)}")
    start = ["n, m = A.shape", "t, u, b = s, y[0], x * y", *map(_CONTAINERS.get, used)]
    return "\n".join(["def f(x, y, A, s, k, idx, h):", *(f"    {x}" for x in start), *w.lines])
