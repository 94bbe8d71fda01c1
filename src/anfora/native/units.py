"""Divides a module into units, which LLVM compiles side by side, and each with its own effort."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from anfora.llvm.code import Code, Module
from anfora.native.jit import Unit

_UNIT_LINES, _COLD_UNIT_LINES, _MOST_UNITS = 450, 10_000, 8
"""The division does not depend on the number of cores, so neither does the code."""


def units_of(module: Module, entries: Sequence[Code]) -> list[Unit]:
    """The longest come first. `entries` are the functions that Python calls."""
    roots = [*entries, *(code for code in module.functions.values() if code.is_apart)]
    groups = {code: _with_helpers(code) for code in roots}
    lengths = {code: sum(x.length for x in group) for code, group in groups.items()}
    bins = [
        *_packed({x: n for x, n in lengths.items() if not x.is_cold}, _UNIT_LINES),
        *_packed({x: n for x, n in lengths.items() if x.is_cold}, _COLD_UNIT_LINES),
    ]
    return [
        Unit(
            module.text_of((x for code in own for x in groups[code]), is_part=len(bins) > 1),
            is_cold=own[0].is_cold,
        )
        for own in bins
    ]


def _packed(lengths: Mapping[Code, int], lines: int) -> list[list[Code]]:
    """The functions in bins of equal load, each of at least about this many lines."""
    count = min(max(sum(lengths.values()) // lines, 1), len(lengths), _MOST_UNITS)
    bins, loads = [list[Code]() for _ in range(count)], [0] * count
    for code in sorted(lengths, key=lengths.__getitem__, reverse=True):
        emptiest = loads.index(min(loads))
        bins[emptiest].append(code)
        loads[emptiest] += lengths[code]
    return bins


def _with_helpers(root: Code) -> list[Code]:
    """A function and those that LLVM may inline into it. Each unit has its own copies of them."""
    found, functions = {root: None}, root.module.functions
    for code in (pending := [root]):
        named = (functions[name] for name in code.mentions if name in functions)
        pending += (new := [x for x in named if not (x.is_apart or x in found)])
        found |= dict.fromkeys(new)
    return list(found)
