"""Trees of abstract values, and their floating-point leaves as nodes or as one vector."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, NoReturn

import numpy as np

from anfora.frontend.flow.branches import always_live
from anfora.frontend.flow.choices import with_options
from anfora.frontend.flow.loops import LoopControl
from anfora.frontend.numpy.arrays import as_array
from anfora.frontend.python.array_likes import adopted, is_adopted
from anfora.frontend.python.container_constructors import filled
from anfora.frontend.python.containers import method_of
from anfora.frontend.python.iteration import for_each
from anfora.frontend.state.checks import require
from anfora.frontend.state.forms import assemble, split
from anfora.frontend.state.intrinsic_table import intrinsic
from anfora.frontend.state.mixed_numbers import by_type, converted, dtypes_of
from anfora.frontend.state.numbers import node_of, type_of
from anfora.frontend.state.refusals import refuse
from anfora.frontend.state.trace import call, contents, current, new_cell, refuse_if_hooked, write
from anfora.frontend.state.values import (
    MAPPINGS,
    SETS,
    Array,
    Cell,
    Choice,
    Host,
    Mixed,
    Number,
    Site,
    Value,
    class_of,
    describe,
    is_choice_of_arrays,
    is_one_of,
    is_resizable,
    is_static,
    number,
    number_type,
    python_number,
)
from anfora.ir import Constant, Node, constant_of, integer
from anfora.ir.types import FLOAT, DType, Ref, Tensor
from anfora.library.core import derivative_intrinsics as library
from anfora.library.core import table_intrinsics
from anfora.library.core.array_likes import adopter_of
from anfora.ops.arrays.creation import empty
from anfora.ops.arrays.memory import load, ref, store
from anfora.ops.arrays.sizes import dim, sizes_of
from anfora.ops.arrays.views import element_at, element_count, reshaped, sliced, with_type
from anfora.ops.elementwise.arithmetic import cast
from anfora.ops.elementwise.complex_numbers import make_complex, parts_of_complex
from anfora.ops.elementwise.logic import equal

Change = Callable[[Value, Site], Value]
"""Gives a leaf's replacement, from the leaf and a site that names its place in the tree."""


def dtype_kind(leaf: Value) -> str:
    """NumPy's `dtype.kind` of a number or an array, such as "f". Empty for anything else."""
    return type_of(leaf)[0].kind if isinstance(leaf, Array) or number_type(leaf) else ""


def is_varying(value: Value) -> bool:
    """Whether only the running program knows which leaves this has."""
    return isinstance(value, Choice) or (is_resizable(value) and not is_one_of(value, SETS))


def as_leaf(value: Value) -> Value:
    """A leaf with one dtype, as a transform needs. An int that may be a float becomes a float."""
    if is_choice_of_arrays(value):
        dtype = np.result_type(*(option.node.dtype for option in value.options))
        return with_options([value], partial(as_array, dtype=dtype))
    if isinstance(value, Mixed) and len(dtypes := dtypes_of(value)) > 1:
        dtype = value.node.dtype
        if not all(_holds(dtype, option) for option in value.options):
            dtype = np.result_type(*dtypes)
        return number(converted(value, dtype), is_python=value.is_python)
    return value


def _holds(dtype: DType, option: Value) -> bool:
    """Whether `dtype` will do for one option of a mixed number."""
    own = type_of(option)[0]
    if own.kind in "biu" and dtype.kind in "fc":
        return True
    return np.can_cast(own, dtype) or (
        is_static(option) and constant_of(converted(option, dtype)) == option
    )


def _number_like(leaf: Value, node: Node) -> Value:
    """`node` as a number of the class of `leaf`. A mixed leaf has one dtype, and keeps its tag."""
    if not isinstance(leaf, Mixed) or isinstance(node, Constant):
        return number(node, is_python=type_of(leaf)[1])
    return replace(leaf, node=node, options=tuple(Number(node, weak) for _, weak in by_type(leaf)))


def has_gradient(value: Value) -> bool:
    """Whether this is an array-like that may be differentiated in, or would be once adopted."""
    cls = adopter_of(value.cls) if isinstance(value, Host) else is_adopted(value) and value.cls
    return bool(cls and cls._has_gradient)


def _has_floats(tree: Value) -> bool:
    return any(dtype_kind(leaf) in ("f", "c") for leaf in fixed_leaves(tree))


@intrinsic(library.with_array_likes, takes_choices=True)
def with_array_likes(tree: Value) -> Value:
    def is_needed(leaf: Value) -> bool:
        return isinstance(leaf, Host) and has_gradient(leaf)

    def of_part(part: Value, site: Site) -> Value:
        if not any(map(is_needed, fixed_leaves(part))):
            return part
        if isinstance(part, Host):
            with current().hiding(site=(site, site)):  # Each has its own observation.
                return adopted(part)
        content = contents(part) if isinstance(part, Cell) else part
        keys, items = split(content)  # type: ignore[misc]
        content = assemble(keys, [of_part(x, (n, site)) for n, x in enumerate(items)])
        if not isinstance(part, Cell):
            return content
        return new_cell(content, part.cls, sites=((site, part.cls),), factory=part.factory)

    return of_part(tree, current().site) if current().host else tree


def _change_of_numbers(change: Change, owner: Cell, leaf: Value, site: Site) -> Value:
    """An array-like can take other numbers, but its labels, mask or indices have no derivative."""
    if has_gradient(owner) and not (isinstance(leaf, Array) and dtype_kind(leaf) in "fc"):
        return leaf
    new = change(leaf, site)
    are_arrays = isinstance(leaf, Array) and isinstance(new, Array)
    if are_arrays and dtype_kind(leaf) in "fc" and new.node.ndim == leaf.node.ndim:
        return new
    if new is not leaf:
        cause = f"{describe(owner)} cannot be the argument or the result of this transform"
        advice = "Use its .to_numpy(), or for a masked array its .filled(0)."
        refuse(cause, "Use its .data." if has_gradient(owner) else advice)
    return new


def map_fixed(change: Change, tree: Value, site: Site, frozen: str | None = None) -> Value:
    """A copy with changed leaves, in which whatever `is_varying` counts as one leaf."""
    if is_adopted(tree) and has_gradient(tree) and not _has_floats(tree):
        return change(tree, site)
    if isinstance(tree, Cell) and not (is_varying(tree) or tree.cls in SETS):
        change = partial(_change_of_numbers, change, tree) if is_adopted(tree) else change
        content = map_fixed(change, contents(tree), site, frozen)
        facts = {"frozen": frozen, "sites": ((site, tree.cls),), "factory": tree.factory}
        refuse_if_hooked(class_of(tree))
        return current().settle(new_cell(content, tree.cls, **facts))
    if isinstance(tree, (tuple, dict)) and (pieces := split(tree)):
        parts = [map_fixed(change, x, (site, n), frozen) for n, x in enumerate(pieces[1])]
        return assemble(pieces[0], parts)
    return change(tree, site)


def map_leaves(change: Change, tree: Value, site: Site, *, as_leaves: bool = False) -> Value:
    """A copy with changed leaves, also within choices and resizable containers.

    With `as_leaves`, each leaf goes through `as_leaf` first.
    """
    again = partial(map_leaves, change, as_leaves=as_leaves)

    def deeper(value: Value, place: Site) -> Value:
        value = as_leaf(value) if as_leaves else value
        if isinstance(value, Choice):
            return with_options([value], lambda option: again(option, place))
        if not is_varying(value):
            return change(value, place)
        is_mapping = value.cls in MAPPINGS

        def row(old: Value) -> Value:
            new = again(old[1] if is_mapping else old, (place, "item"))
            return (old[0], new) if is_mapping else new

        facts = {"sites": ((place, value.cls),), "factory": value.factory}
        copy = filled(new_cell({} if is_mapping else (), value.cls, **facts), _rows(value), row)
        call(table_intrinsics.set_limit, copy, call(table_intrinsics.limit_of, value))
        return copy

    return map_fixed(deeper, tree, site)


def _rows(container: Cell) -> Value:
    return (
        call(method_of(container, "items"), container) if container.cls in MAPPINGS else container
    )


def _visit(use: Callable[[Value], object], tree: Value) -> None:
    """Call `use` on each real floating-point leaf. A resizable container takes a loop."""
    if isinstance(tree := as_leaf(tree), Choice):
        with_options([tree], lambda option: _visit(use, option))
    elif is_varying(tree):
        items = call(method_of(tree, "values"), tree) if tree.cls in MAPPINGS else tree
        for_each(items, lambda item: _visit(use, item), LoopControl(lambda: False, always_live))
    elif isinstance(tree, Cell) and tree.cls not in SETS:
        _visit(use, contents(tree))
    elif isinstance(tree, (tuple, dict)):
        for part in tree.values() if isinstance(tree, dict) else tree:
            _visit(use, part)
    elif dtype_kind(tree) == "f":
        use(tree)
    elif dtype_kind(tree) == "c":
        refuse("complex numbers are not supported here", "Pass their real and imaginary parts.")


class _Cursor:
    """Hands out the parts of a vector, leaf by leaf."""

    def __init__(self) -> None:
        self._end = new_cell(0)

    @property
    def end(self) -> Node:
        return node_of(self._end.value)

    def advance(self, leaf: Value) -> tuple[Node, Node]:
        """Step past a leaf, and give its start and its size."""
        start = self.end
        count = element_count(leaf.node) if isinstance(leaf, Array) else integer(1)
        write(self._end, python_number(start + count))
        return start, count

    def part(self, vector: Node, leaf: Value) -> Node:
        """Step past a leaf, and give the view of `vector` that has its shape."""
        start, count = self.advance(leaf)
        if not isinstance(leaf, Array):
            return element_at(vector, [start])
        return reshaped(sliced(vector, 0, start, count), sizes_of(leaf.node))


def flattened(tree: Value) -> Node:
    """A reference to a new float64 vector of the tree's real floating-point leaves."""
    measure, cursor = _Cursor(), _Cursor()
    _visit(measure.advance, tree)
    vector = ref(empty([measure.end], FLOAT))
    _visit(lambda leaf: store(cursor.part(vector, leaf), node_of(leaf, FLOAT)), tree)
    return vector


def unflattened(
    vector: Node, model: Value, site: Site, other: Change, writable: bool | None
) -> Value:
    """The inverse of `flattened`: a tree like `model`, with copies of the vector's parts.

    `other` gives the leaves that are not real floating point.
    """
    cursor = _Cursor()

    def leaf_like(leaf: Value, place: Site) -> Value:
        if dtype_kind(leaf) != "f":
            return other(leaf, place)
        dtype = type_of(leaf)[0]
        value = cast(load(cursor.part(vector, leaf)), dtype=dtype)
        if isinstance(leaf, Array):
            return Array(ref(with_type(value, Tensor(dtype, leaf.node.shape))), writable)
        return _number_like(leaf, value)

    return map_leaves(leaf_like, model, site, as_leaves=True)


# Trees as lists of nodes


def leaf_nodes(tree: Value, *, loads: bool = True) -> list[Node]:
    """One node for each real floating-point leaf, and two for each complex one.

    A part that `is_varying` gives one vector. Without `loads`, a real array gives its reference.
    """
    nodes: list[Node] = []

    for leaf in fixed_leaves(tree):
        if is_varying(leaf):
            vector = flattened(leaf)
            nodes.append(load(vector) if loads else vector)
        elif dtype_kind(leaf) == "c":
            nodes.extend(parts_of_complex(node_of(leaf)))
        elif dtype_kind(leaf) == "f":
            nodes.append(leaf.node if isinstance(leaf, Array) and not loads else node_of(leaf))

    return nodes


def _children(tree: Value) -> dict[Any, Value] | None:
    if isinstance(tree, Cell) and not (is_varying(tree) or tree.cls in SETS):
        tree = contents(tree)
    return (
        dict(enumerate(tree))
        if isinstance(tree, tuple)
        else tree
        if isinstance(tree, dict)
        else None
    )


def fixed_leaves(tree: Value) -> list[Value]:
    """The leaves of a tree, in which whatever `is_varying` counts as one leaf."""
    children = _children(tree)
    return (
        [as_leaf(tree)]
        if children is None
        else [x for child in children.values() for x in fixed_leaves(child)]
    )


def rebuilt(
    model: Value,
    nodes: Iterator[Node],
    site: Site,
    *,
    other: Change = lambda *_: None,
    writable: bool | None = True,
    frozen: str | None = None,
    conjugates: bool = False,
) -> Value:
    """The inverse of `leaf_nodes`. `other` gives the leaves that have no nodes."""

    def leaf_like(leaf: Value, place: Site) -> Value:
        given, leaf = leaf, as_leaf(leaf)
        if not (is_varying(leaf) or dtype_kind(leaf) in ("f", "c")):
            return other(given, place)
        node = next(nodes)
        if is_varying(leaf):
            vector = node if isinstance(node.type, Ref) else ref(node)
            return unflattened(vector, leaf, place, other, writable)
        if isinstance(node.type, Ref):
            return leaf.view(node)
        if dtype_kind(leaf) == "c":
            node = make_complex(node, -next(nodes) if conjugates else next(nodes))
        if isinstance(leaf, Array):
            return Array(ref(node), writable)
        return _number_like(leaf, node)

    return map_fixed(leaf_like, model, site, frozen)


def nodes_like(model: Value, tree: Value, role: str) -> list[Node]:
    """The `leaf_nodes` of a tangent or cotangent, checked against `model` and given its types.

    `role` names `tree` in messages.
    """

    def mismatch() -> NoReturn:
        refuse(
            f"{role} has {describe(tree)} where {describe(model)} is needed",
            "It must have the same containers and shapes. Only leaves that are not floating "
            "point may be None.",
        )

    model, tree = as_leaf(model), as_leaf(tree)
    if is_varying(model) or is_varying(tree):
        found, expected = flattened(tree), flattened(model)
        sizes = dim(found, axis=0), dim(expected, axis=0)
        require(equal(*sizes), ValueError, f"{role} has {{}} floats, where {{}} are needed", *sizes)
        if is_varying(model):
            return [with_type(load(found), Tensor(FLOAT, expected.shape))]
        return leaf_nodes(unflattened(found, model, current().site, lambda *_: None, True))
    if is_adopted(model) and has_gradient(model):
        return _nodes_like_array_like(model, with_array_likes(tree), role)
    if (wanted := _children(model)) is not None:
        given = _children(tree)
        if given is None or given.keys() != wanted.keys():
            mismatch()
        return [node for key in wanted for node in nodes_like(wanted[key], given[key], role)]
    if dtype_kind(model) not in ("f", "c"):
        return []
    if not dtype_kind(tree) or (dtype_kind(tree), dtype_kind(model)) == ("c", "f"):
        mismatch()
    node, like = node_of(tree, type_of(model)[0]), node_of(model)
    if node.ndim != like.ndim:
        mismatch()
    for size, own in zip(sizes_of(like), sizes_of(node), strict=True):
        message = f"{role} has an axis of size {{}}, where {{}} is needed"
        if constant_of(equal(size, own)) is False:
            refuse(message.format(constant_of(own), constant_of(size)))
        require(equal(size, own), ValueError, message, own, size)
    node = with_type(node, like.type)
    return list(parts_of_complex(node)) if dtype_kind(model) == "c" else [node]


def _nodes_like_array_like(model: Cell, tree: Value, role: str) -> list[Node]:
    if not _has_floats(model):
        return []
    if not (is_adopted(tree) and tree.cls is model.cls):
        refuse(f"{role} has {describe(tree)} where {describe(model)} is needed")
    fits = node_of(call(model.cls._is_like, model, tree))
    require(fits, ValueError, f"{role} must have its entries in the same places")
    own, given = (
        [x for x in fixed_leaves(each) if dtype_kind(x) in ("f", "c")] for each in (model, tree)
    )
    return nodes_like(tuple(own), tuple(given), role)


intrinsic(library.vector_of, takes_choices=True)(lambda tree: Array(flattened(tree)))


@intrinsic(library.tree_of, takes_choices=True)
def _tree_of(vector: Array, model: Value) -> Value:
    return unflattened(ref(node_of(vector, FLOAT)), model, current().site, lambda x, _: x, True)


@intrinsic(library.conformed, takes_choices=True)
def _conformed(model: Value, tree: Value, role: str) -> Value:
    return rebuilt(model, iter(nodes_like(model, tree, role)), current().site)


@intrinsic(library.real_parts, takes_choices=True)
def real_parts(tree: Value) -> Value:
    return tuple(Array(ref(node)) for node in leaf_nodes(tree))


@intrinsic(library.from_real_parts, takes_choices=True)
def _from_real_parts(parts: tuple[Value, ...], model: Value) -> Value:
    return rebuilt(model, map(node_of, parts), current().site)
