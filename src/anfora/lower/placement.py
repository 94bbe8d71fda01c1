"""Gets a program ready for fusion: a tensor may only live within one graph.

Whatever must be in memory (for BLAS, at a boundary, or for a nested graph) is put there by `share`,
which becomes a copy only if no existing memory will do.
"""

from __future__ import annotations

from anfora.analysis.aliases import Aliases, base_of
from anfora.analysis.boundaries import Change, rewrite_slots
from anfora.analysis.nesting import with_nested
from anfora.ir import Apply, Builder, Graph, Node, Program
from anfora.ir.builder import simplest
from anfora.ir.types import Type, has_axes
from anfora.ops.arrays.creation import broadcast, iota, undefined
from anfora.ops.arrays.memory import allocate, allocate_like, copy_to_memory, load, ref, share
from anfora.ops.arrays.views import reshape, with_type
from anfora.ops.containers import tuple_getitem


def expand_ops(program: Program) -> int:
    """Replace ops by their expansions into simpler ones.

    `ref` waits for `place_tensors`, as it may still take over existing memory.
    """
    pending, count = list(program.nodes())[::-1], 0
    while pending:
        node = pending.pop()
        expand = node.op.expand if node.op is not ref else None
        if expand or node.op is tuple_getitem:
            with Builder(node) as builder:
                if expand:
                    new = expand(*node.args, **node.attrs)
                else:
                    new = simplest(node.op, node.args, node.attrs)
            if new is not None:
                pending += reversed(with_nested(builder.built))
                node.replace_with(new)
                count += 1
    return count


def place_tensors(program: Program) -> int:
    """Put in memory the tensors that BLAS, a boundary or a nested graph needs."""
    count = rewrite_slots(program, _through_memory)
    for node in list(program.nodes()):
        if node.op is reshape and has_axes(node.type):
            with Builder(node):  # Its `element` rule would divide.
                value, *sizes = node.args
                if value.shape:
                    node.replace_with(load(reshape(share(value), *sizes, **node.attrs)))
                else:
                    node.replace_with(broadcast(value, *sizes, **node.attrs))
    placer = _Placer(program)
    for node in list(program.nodes()):
        placer.visit(node)
    # All is decided first, since the alias analysis does not know the nodes that replace these.
    takes_over = {node: placer.takes_over(node) for node in program.nodes() if node.op is ref}
    for node, is_taken in takes_over.items():
        (value,) = node.args
        with Builder(node):
            if is_taken and isinstance(value, Apply):
                node.replace_with(value.args[0])
            else:
                node.replace_with(copy_to_memory(value))
    return count


def _through_memory(type_: Type) -> Change | None:
    """Has a tensor pass from one graph to another as a reference."""
    if not has_axes(type_):
        return None
    memory = ref.infer(type_)
    return Change([memory], lambda value: [share(value)], lambda refs: load(refs[0]))


def _is_free(node: Node) -> bool:
    """Whether a tensor is better built again where it is used than kept in memory."""
    return isinstance(node, Apply) and (node.op.is_view or node.op in (broadcast, iota, undefined))


class _Placer:
    """Finds memory for tensors, and reuses what exists wherever nothing will write it again."""

    def __init__(self, program: Program) -> None:
        self._aliases = aliases = Aliases(program)
        nodes = list(program.nodes())
        self._final = {n for n in nodes if n.op is load and aliases.is_final(n.args[0], n)}
        """The loads of memory that is never written afterwards."""
        self._shared: dict[Node, Node] = {}
        self._imported: dict[tuple[Node, Graph], Node] = {}
        self._aliased: set[Node] = set()
        """The memory that has been reused once, which a `ref` must not take over as well."""

    def visit(self, node: Apply) -> None:
        """Bring a node's tensor operands into its own graph, and drop a needless `share`."""
        if any(has_axes(arg.type) and arg.graph is not node.graph for arg in node.args):
            node.set_args([self._import(arg, node) for arg in node.args])
        if node.op is share:
            with Builder(node):
                memory = self._dense_memory(node.args[0])
                if memory is not None:
                    node.replace_with(with_type(memory, node.type))

    def _import(self, value: Node, user: Apply) -> Node:
        """The tensor `value`, as a node of the user's own graph."""
        if not has_axes(value.type) or value.graph is user.graph:
            return value
        if (value, user.graph) not in self._imported:
            assert isinstance(value, Apply)
            with Builder(user) as builder:
                if _is_free(value):
                    args = [self._import(arg, user) for arg in value.args]
                    local = builder.insert(value.op, args, value.attrs)
                else:
                    local = builder.insert(load, [self._memory(value) or self._share(value)], {})
                    self._final.add(local)
            self._imported[value, user.graph] = local
        return self._imported[value, user.graph]

    def _share(self, value: Node) -> Node:
        if value not in self._shared:
            with Builder.after(value):
                self._shared[value] = share(value)
        return self._shared[value]

    def _memory(self, value: Node) -> Node | None:
        """Existing memory that holds a tensor and always will."""
        if not isinstance(value, Apply):
            return None
        if value in self._final:
            self._aliased.add(base_of(value.args[0]))
            return value.args[0]
        if value.op.is_view and (base := self._memory(value.args[0])) is not None:
            return value.op(base, *value.args[1:], **value.attrs)
        return None

    def _dense_memory(self, value: Node) -> Node | None:
        if isinstance(value, Apply) and value.op is undefined:
            return allocate_like(value)
        if (memory := self._memory(value)) is not None:
            return memory if memory.type.contiguous else None
        return None

    def takes_over(self, node: Apply) -> bool:
        """Whether `ref(load(memory))` can be that memory, as nothing else will ever look at it."""
        value = node.args[0]
        if not (isinstance(value, Apply) and value in self._final and len(value.uses) == 1):
            return False
        memory = value.args[0]
        is_own = isinstance(memory, Apply) and memory.op in (ref, allocate)
        if not is_own or memory.graph is not node.graph or memory in self._aliased:
            return False
        group = self._aliases.group(memory)
        if (
            len(group.bases) > 1
            or group.is_exposed
            or group.results
            or self._aliases.group(node).writes
        ):
            return False
        self._aliased.add(memory)
        return True
