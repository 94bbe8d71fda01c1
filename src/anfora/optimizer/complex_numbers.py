"""`erase_complex`: no later pass, derivative or back end needs to know of complex numbers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from anfora.analysis.substitution import parts_of, substitute_types
from anfora.ir import Apply, Builder, Constant, Node, Op, Program, surviving
from anfora.ir.types import BOOL, Array, Ref, Tensor, Tuple, Type, part_dtype
from anfora.ops.arrays.creation import broadcast_like, is_zero, undefined, zeros_like
from anfora.ops.arrays.gather import scatter_add
from anfora.ops.arrays.memory import accumulate, allocate, load, ref, share, store
from anfora.ops.arrays.sizes import dim
from anfora.ops.arrays.views import index, with_type
from anfora.ops.containers import items_of, make_tuple
from anfora.ops.control import switch
from anfora.ops.derivative_rules import STRUCTURAL
from anfora.ops.elementwise.arithmetic import cast
from anfora.ops.elementwise.complex_numbers import complex_part, interleave, make_complex
from anfora.ops.linalg.products import matmul
from anfora.ops.linalg.stacks import stacked_matmul
from anfora.optimizer.anf_only.first_order import expand_primitives


def _is_complex(type_: Type) -> bool:
    return isinstance(type_, Array) and type_.dtype.kind == "c"


def _erased(type_: Any) -> Type:
    """The real type that stands for a complex one. Other types stay."""
    if not _is_complex(type_):
        return type_  # type: ignore[no-any-return]
    if isinstance(type_, Ref):
        return Ref(part_dtype(type_.dtype), (*type_.shape, 2), type_.contiguous)
    return Tuple((Tensor(part_dtype(type_.dtype), type_.shape),) * 2)


def erase_complex(program: Program) -> int:
    """A complex tensor becomes a pair of real ones, and complex memory gets a last axis of 2."""
    statements = [node for graph in program.graphs() for node in graph.statements()]
    types = {x.type for node in statements for x in (node, *node.args)} | {program.entry.type}
    if not any(_is_complex(part) for type_ in types for part in parts_of(type_)):
        return 0
    expand_primitives(program)
    before = {
        node: (node.type, [_is_complex(arg.type) for arg in node.args])
        for graph in program.graphs()
        for node in graph.statements()
        if any(_is_complex(x.type) for x in (node, *node.args))
    }
    for node in before:
        with Builder(node):
            node.set_args([_split_constant(arg) for arg in node.args])
    substitute_types(program, _erased)
    for node in surviving(before):
        if _depends_on_dtype(node):
            with Builder(node):
                node.replace_with(_lowered(node, *before[node]))
    return len(before)


def _split_constant(node: Node) -> Node:
    if isinstance(node, Constant) and _is_complex(node.type):
        return make_tuple(node.value.real, node.value.imag)
    return node


def _depends_on_dtype(node: Apply) -> bool:
    """Whether a node computes on its operands, rather than only passing them on."""
    if node.op in (load, ref, store, accumulate, scatter_add):
        return True
    return node.op is not switch and node.op.derivative not in (STRUCTURAL, None)


def _parts(z: Node) -> list[Node]:
    """The real and the imaginary part of a complex value whose type has been erased."""
    if isinstance(z.type, Tuple):
        return items_of(z)
    return [index(z, n, axes=(z.ndim - 1,)) for n in range(2)]


def _lowered(node: Apply, result: Any, are_complex: Sequence[bool]) -> Node:
    """A node in real ops. `result` and `are_complex` describe its types before they were erased."""
    op, args, attrs = node.op, node.args, dict(node.attrs)
    if op is complex_part:
        return _parts(args[0])[bool(attrs["imaginary"])]
    if op is make_complex:
        model = args[0] + args[1]
        return make_tuple(*(broadcast_like(part, model) for part in args))
    if op is dim:
        return dim(_parts(args[0])[0], **attrs)
    if op is cast:
        return _cast(args[0], result.dtype, is_complex=are_complex[0])
    if op in (matmul, stacked_matmul):
        return _product(op, _parts(args[0]), _parts(args[1]), node.type.items[0])
    if op in (ref, share):
        return op(interleave(*_parts(args[0])))
    if op in (allocate, undefined):
        attrs["dtype"] = part_dtype(result.dtype)
    if isinstance(result, Ref):
        last = {"shape": 2, "order": len(result.shape)}
        return op(*args, **{k: (*x, last[k]) if k in last else x for k, x in attrs.items()})
    # What is left is linear with real coefficients, so it acts on each part alone.
    pairs = zip(args, are_complex, strict=True)
    columns = [_parts(arg) if is_complex else (arg, arg) for arg, is_complex in pairs]
    parts = [op(*(column[n] for column in columns), **attrs) for n in range(2)]
    return make_tuple(*parts) if _is_complex(result) else make_tuple()


def _cast(x: Node, dtype: Any, *, is_complex: bool) -> Node:
    parts = _parts(x) if is_complex else [x, zeros_like(x)]
    real, imaginary = (cast(part, dtype=part_dtype(dtype)) for part in parts)
    if dtype.kind == "c":
        return make_tuple(real, imaginary if is_complex else zeros_like(real))
    return real | imaginary if dtype == BOOL else real


def _product(times: Op, left: list[Node], right: list[Node], type_: Tensor) -> Node:
    (a, b), (c, d) = left, right
    if is_zero(b) or is_zero(d):
        parts = times(a, c), times(a, d) if is_zero(b) else times(b, c)
    else:
        parts = times(a, c) - times(b, d), times(a, d) + times(b, c)
    return make_tuple(*(with_type(part, type_) for part in parts))
