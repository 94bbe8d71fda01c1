"""Numbers whose class depends on the path that the program took.

Note [Mixed numbers]

After `s = 0` and a loop of `s += x[i]`, `s` is an int or a float64. A `Mixed` holds both options, a
tag that says which it is, and the *wide* node: the number converted to the options' common dtype.

An operation is interpreted once for each class, in line, with its checks applying only where the
tag says so. It is also interpreted once on the wide node. A class whose result is just what the
wide operation would make of it needs no selection, so `s + x[i]` is one addition on the wide node.
The tag and the int are then unused, and the optimizer drops them.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import reduce
from operator import and_
from typing import NamedTuple

import numpy as np

from anfora.frontend.state.checks import DeadEndError, Limit, beyond_64_bits, checking_only_if, fail
from anfora.frontend.state.facts import consequences, narrowed, picked_by
from anfora.frontend.state.values import (
    PYTHON_CLASSES,
    Choice,
    Mixed,
    Number,
    NumberType,
    Value,
    is_huge,
    number,
    number_type,
    python_number,
    tag_of,
)
from anfora.ir import Constant, Node, constant_of
from anfora.ir.types import DType
from anfora.ops.elementwise.arithmetic import cast
from anfora.ops.elementwise.logic import equal, where


class Case(NamedTuple):
    """One combination of the classes of some values."""

    is_taken: Node
    values: tuple[Value, ...]


def common_type(types: Iterable[NumberType]) -> NumberType:
    """NumPy 2's promotion, in which Python's numbers are weak."""
    types = list(types)
    operands = (PYTHON_CLASSES[dtype](0) if weak else dtype for dtype, weak in types)
    return np.result_type(*operands), all(weak for _, weak in types)


def options_of(value: Value) -> tuple[Value, ...]:
    """A mixed number's options, or else the value alone."""
    return value.options if isinstance(value, Mixed) else (value,)


def by_type(value: Value) -> dict[NumberType, Value]:
    """A number's options, by their types. Empty for anything but a number."""
    return {type_: option for option in options_of(value) if (type_ := number_type(option))}


def dtypes_of(value: Value) -> set[DType]:
    return {dtype for dtype, _ in by_type(value)}


def flags_of(mixed: Mixed) -> list[Node]:
    """For each option, a condition that holds if the number is of that class."""
    flags = [_has_tag(mixed.tag, Constant(tag_of(option))) for option in mixed.options[:-1]]
    return [*flags, reduce(and_, (~flag for flag in flags))]


def _has_tag(tag: Node, wanted: Constant) -> Node:
    """Whether `tag` is `wanted`. If one condition chose the tag, the test is on that condition."""
    if picked := picked_by(tag):
        condition, first, second = picked
        return where(condition, first == wanted, second == wanted)
    return equal(tag, wanted)


def as_choice(value: Value) -> Value:
    """A mixed number as a choice between its classes. Any other value is left as it is."""
    if not isinstance(value, Mixed):
        return value
    return Choice(tuple(map(python_number, flags_of(value))), value.options)


def converted(value: Value, dtype: DType) -> Node:
    """A number in this dtype, as C would convert it: nothing is raised if it does not fit."""
    if isinstance(value, Mixed) and value.node.dtype != dtype:
        return converted(by_class(lambda x: _converted_number(x, dtype), value), dtype)
    if isinstance(value, Number):
        return cast(value.node, dtype=dtype)
    with np.errstate(all="ignore"):
        return Constant(np.asarray(value).astype(dtype))


def _converted_number(value: Value, dtype: DType, *, is_python: bool = False) -> Value:
    return number(converted(value, dtype), is_python=is_python)


def _as_wide(value: Value, option: Value) -> Value:
    """One of a value's options, in the type of the value's wide node."""
    if not isinstance(value, Mixed):
        return value
    return _converted_number(option, value.node.dtype, is_python=value.is_python)


def cases(values: Sequence[Value]) -> Iterator[Case]:
    """The combinations of the values' classes that can occur together, as far as the tags show."""
    values = list(map(narrowed, values))
    flags = {n: flags_of(x) for n, x in enumerate(values) if isinstance(x, Mixed)}

    def extended(case: Case, facts: dict[Node, bool]) -> Iterator[Case]:
        if len(case.values) == len(values):
            yield case
        elif not isinstance(value := values[len(case.values)], Mixed):
            yield from extended(Case(case.is_taken, (*case.values, value)), facts)
        else:
            for flag, option in zip(flags[len(case.values)], value.options, strict=True):
                implied = consequences(flag, True)
                if all(facts.get(node, truth) == truth for node, truth in implied.items()):
                    longer = Case(case.is_taken & flag, (*case.values, option))
                    yield from extended(longer, facts | implied)

    return extended(Case(Constant(True), ()), {})


def outcomes(use: Callable[..., Value], values: Sequence[Value]) -> list[tuple[Case, Value]]:
    """What `use` gives in each case in which it does not raise. It must not branch or write."""
    found = []
    for case in cases(values):
        with checking_only_if(case.is_taken), suppress(DeadEndError):
            if is_huge(result := use(*case.values)):
                beyond_64_bits()
            if isinstance(result, np.float16):  # As NumPy's functions of a bool give.
                fail(Limit(TypeError, ("compiled code has no float16",)))
            found.append((case, result))
    if not found:
        raise DeadEndError
    return found


def by_class(use: Callable[..., Value], *values: Value) -> Value:
    """`use(*values)`, for a `use` that takes no mixed numbers. See Note [Mixed numbers].

    `use` must give a number, and must neither branch nor write.
    """
    if not any(isinstance(value, Mixed) for value in values):
        return use(*values)
    found = outcomes(use, values)
    dtype, _ = common_type(type_ for _, result in found for type_ in by_type(result))

    def on_wide(stand_ins: Iterable[Value]) -> Node | None:
        """`use` without its checks, if it gives a number of the common dtype."""
        with checking_only_if(Constant(False)), suppress(DeadEndError):
            result = use(*stand_ins)
            if dtypes_of(result) == {dtype} and not is_huge(result):
                return converted(result, dtype)
        return None

    nodes = [converted(result, dtype) for _, result in found]
    plain = (Number(x.node, x.is_python) if isinstance(x, Mixed) else x for x in values)
    general = nodes[0] if len(set(nodes)) == 1 else on_wide(plain)

    def is_covered(case: Case, node: Node) -> bool:
        """Whether `general` gives this node, when the wide operands hold this case's numbers."""
        if general is None:
            return False
        return node == general or node == on_wide(map(_as_wide, values, case.values))

    pairs = zip((case for case, _ in found), nodes, strict=True)
    exceptions = [(case.is_taken, node) for case, node in pairs if not is_covered(case, node)]
    wide = _selected(exceptions if general is None else [*exceptions, (Constant(True), general)])
    return merged([(case.is_taken, result) for case, result in found], wide)


def merged(results: Sequence[tuple[Node, Value]], wide: Node | None = None) -> Value:
    """One number from pairs of a flag and a number that is not mixed: the one whose flag is true.

    The last is the default. `wide` is the result's wide node, if the caller has it.
    """
    groups: dict[NumberType, list[tuple[Node, Value]]] = {}
    for flag, result in sorted(results, key=lambda pair: tag_of(pair[1])):
        (type_,) = by_type(result)
        groups.setdefault(type_, []).append((flag, result))
    dtype, is_python = common_type(groups)
    wide = wide or _selected([(flag, converted(result, dtype)) for flag, result in results])

    def option(own: DType, weak: bool) -> Value:
        pairs = [(flag, converted(result, own)) for flag, result in groups[own, weak]]
        is_constant = len({node for _, node in pairs}) == 1 and isinstance(pairs[0][1], Constant)
        return number(
            wide if own == dtype and not is_constant else _selected(pairs), is_python=weak
        )

    options = tuple(option(*type_) for type_ in groups)
    if len(options) == 1:
        return options[0]
    tag = _selected([(flag, Constant(tag_of(result))) for flag, result in results])
    return Mixed(wide, is_python, tag, options)


def _selected(pairs: Sequence[tuple[Node, Node]]) -> Node:
    """The node of the one true flag. The last flag is not consulted."""
    *others, (_, default) = pairs
    result = default
    for flag, node in reversed(others):
        if node != default and constant_of(flag) is not False:
            result = where(flag, node, result)
    return result
