"""Scalarisation: small tensors become their elements, which live in registers.

Each small result is replaced by a `stack` of scalars. Reads of a stack fold, so it survives only
where something needs the whole tensor.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from anfora.analysis.boundaries import Change, rewrite_slots
from anfora.ir import Apply, Builder, Node, Op, Program, constant_of, integer
from anfora.ir.builder import simplest
from anfora.ir.op import Index
from anfora.ir.types import Array, Tensor, Type, has_axes, is_scalar, scalar
from anfora.ops.arrays.creation import stack
from anfora.ops.arrays.gather import gather
from anfora.ops.arrays.memory import accumulate, store
from anfora.ops.arrays.reductions import reduce_max, reduce_min
from anfora.ops.arrays.views import element_at, index
from anfora.ops.containers import make_tuple, tuple_getitem
from anfora.ops.control import FIXED_RESULTS, graphs_run_by
from anfora.ops.elementwise.arithmetic import add, add_in_any_order
from anfora.ops.elementwise.common import read_broadcast
from anfora.ops.linalg.products import matmul

MOST_SCALARS = 16
_MOST_FACTORS = 64
"""A matrix of up to this size times a vector is unrolled, so that the vector stays in registers."""


def is_small(type_: Type) -> bool:
    """Whether this is an array of a known size, from 1 to `MOST_SCALARS` elements."""
    return isinstance(type_, Array) and 0 < (type_.size or 0) <= MOST_SCALARS


def unrolled_reduce(
    combine: Op, start: Node, sizes: Sequence[Node], term: Callable[[Index], Node]
) -> Node:
    """`Elements.reduce` for constant sizes, as straight-line code."""
    terms = [term(tuple(map(integer, i))) for i in np.ndindex(*map(constant_of, sizes))]
    return functools.reduce(add if combine is add_in_any_order else combine, terms or [start])


class _Elements:
    """The `Elements` of `ir/op.py`, for indices and sizes that are constants."""

    read = staticmethod(element_at)
    reduce = staticmethod(unrolled_reduce)


_AT: Any = _Elements()


def element_of(value: Node, position: Sequence[int]) -> Node:
    """An element of `value`, as it broadcasts to a small shape."""
    return read_broadcast(_AT, value, tuple(map(integer, position)))


def _elements(value: Node) -> Any:
    """A small tensor as a NumPy object array of scalar nodes."""
    items = [element_at(value, position) for position in np.ndindex(value.type.shape)]
    return np.array(items, dtype=object).reshape(value.type.shape)


def _stacked(items: Any) -> Node:
    """The inverse of `_elements`, also for a tuple of such arrays."""
    if isinstance(items, tuple):
        return make_tuple(*map(_stacked, items))
    return items if isinstance(items, Node) else stack(*items.flat, shape=items.shape)


def _splitting(type_: Any) -> Change | None:
    """The change that passes a small tensor across a boundary as scalars."""
    if not (has_axes(type_) and is_small(type_)):
        return None
    return Change(
        [scalar(type_.dtype)] * type_.size,
        lambda value: list(_elements(value).flat),
        lambda items: stack(*items, shape=type_.shape),
    )


def scalarise(program: Program) -> int:
    """Tensors of up to 16 elements become scalars."""
    count = rewrite_slots(program, _splitting)
    nodes = list(program.nodes())
    functions = (
        function for node in nodes if node.op in FIXED_RESULTS for function in graphs_run_by(node)
    )
    differentiated = {graph for function in functions for graph in function.reachable()}
    for node in nodes:
        if is_scalar(node.type) and all(is_scalar(arg.type) for arg in node.args):
            continue
        if node.op in (reduce_max, reduce_min) and node.graph in differentiated:
            if node.dtype.kind == "f":
                continue  # A chain of pairs would not split a tie of three evenly.
        with Builder(node):
            new = _in_scalars(node)
        if new is not None:
            node.replace_with(new)
            count += 1
    return count


def _in_scalars(node: Apply) -> Node | None:
    """Build the node's work in scalars, or give None if it is to stay."""
    op, tensors = node.op, [arg for arg in node.args if has_axes(arg.type)]
    if op is tuple_getitem or (op is index and not node.shape):
        return simplest(op, node.args, node.attrs)
    if op is store or op is accumulate:
        target, value = node.args
        if not (target.shape and is_small(target.type)):
            return None
        for position in np.ndindex(target.type.shape):
            op(element_at(target, position), element_of(value, position))
        return make_tuple()
    operands_are_small = all(is_small(tensor.type) for tensor in tensors)
    if op.unroll and operands_are_small:
        return _stacked(op.unroll(*map(_elements, node.args), **node.attrs))
    if not (op.element and isinstance(node.type, Tensor) and is_small(node.type)):
        return None
    is_short_product = op is matmul and all(
        0 < (x.type.size or 0) <= _MOST_FACTORS for x in tensors
    )
    is_read = op.is_view or op is gather or (is_short_product and node.graph.graph is not None)
    if not (operands_are_small or is_read) or not (tensors or node.shape):
        return None
    shape: Any = node.shape
    items = [op.element(_AT, node, tuple(map(integer, i))) for i in np.ndindex(shape)]
    return stack(*items, shape=node.shape) if node.shape else items[0]
