"""`erase_tuple`: tuples pass between graphs as their leaves."""

from __future__ import annotations

from collections.abc import Sequence

from anfora.analysis.boundaries import Boundary, Change, escaping_graphs, rewrite_slots
from anfora.analysis.substitution import parts_of, substitute_types
from anfora.ir import Builder, Graph, Program
from anfora.ir.types import POINTERS, Function, Tuple, Type
from anfora.ops.anf_only.functions import partial
from anfora.ops.containers import from_leaves, leaves_of
from anfora.ops.control import FIXED_RESULTS, call, loop
from anfora.optimizer.anf_only.first_order import expand_primitives
from anfora.optimizer.closures import make_regions


def erase_tuple(program: Program) -> int:
    """Flatten the tuples among parameters, arguments, carries and results. The entry's stay."""
    expand_primitives(program)
    _unpack_inputs(program.entry)
    return _flatten_function_values(program) + rewrite_slots(program, _flattening)


def _flattening(type_: Type) -> Change | None:
    if not isinstance(type_, Tuple):
        return None
    return Change(_leaf_types([type_]), leaves_of, lambda leaves: from_leaves(type_, iter(leaves)))


def _leaf_types(types: Sequence[Type]) -> tuple[Type, ...]:
    nested = (_leaf_types(t.items) if isinstance(t, Tuple) else [t] for t in types)
    return tuple(leaf for leaves in nested for leaf in leaves)


def _unpack_inputs(entry: Graph) -> None:
    """Read each leaf of the inputs once, so that a reference among them has a single node."""
    with Builder.at_start(entry):
        for parameter in entry.parameters:
            has_references = any(isinstance(part, POINTERS) for part in parts_of(parameter.type))
            if isinstance(parameter.type, Tuple) and has_references:
                users = list(parameter.uses)
                parameter.replace(from_leaves(parameter.type, iter(leaves_of(parameter))), users)


def _flatten_function_values(program: Program) -> int:
    """The layout follows from the type alone, so all graphs that can reach a call share it."""
    signature = [*program.entry.type.parameters, *program.entry.type.results]
    is_shared_with_caller = any(isinstance(p, Function) for t in signature for p in parts_of(t))
    if is_shared_with_caller or not escaping_graphs(program.graphs()):
        return 0
    make_regions(program, (loop, *FIXED_RESULTS))
    graphs, count = set(escaping_graphs(program.graphs())), 0
    for node in list(program.nodes()):
        callee = node.args[0] if node.op in (call, partial) else None
        if callee is not None and (callee in graphs or not isinstance(callee, Graph)):
            with Builder(node):
                node.set_args([callee, *(x for arg in node.args[1:] for x in leaves_of(arg))])
    for graph in graphs:
        count += Boundary([], [(graph, 0)]).rewrite_by_type(_flattening)

    def flattened(type_: Type) -> Type:
        is_function = isinstance(type_, Function)
        return Function(_leaf_types(type_.parameters), type_.results) if is_function else type_  # type: ignore[attr-defined]

    substitute_types(program, flattened)
    return count
