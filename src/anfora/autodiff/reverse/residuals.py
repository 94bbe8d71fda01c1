"""What a reverse graph needs from its forward graph: which values to save, which to recompute.

Note [The min cut]

The reverse graph is first built as if it could see the forward one. Each forward value that it uses
must then be saved, or else recomputed from values that are. The choice is a minimum vertex cut of
the forward graph's dataflow:

- The sources are the values that cannot be recomputed: parameters, loads of memory that changes
  later, and the results of costly ops and of control flow.
- The sinks are the values that the reverse graph uses.
- To cut a value costs the bytes that saving it takes.

The values in the cut are saved, and those between it and the sinks are recomputed. Say that a
loop's body carries the doubles `x` and `y`, and its reverse uses `b` and `c`:

    a = x + y           x --.       .-- b
    b = 2 * a                >- a -<
    c = a * a           y --'       '-- c

To save `b` and `c` takes 16 bytes a trip, and so does saving `x` and `y`. The cut at `a` takes 8.
Of equal cuts, the one nearest to the sinks is taken, since it recomputes least.

Recomputing counts as free, except in a wide body of scalars. There each scalar that can be
recomputed is also a source, with a finite price that is paid if it is recomputed.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Sequence
from functools import partial

from anfora.autodiff.reverse.min_cut import min_cut
from anfora.ir import Apply, Builder, Graph, Node
from anfora.ir.op import COSTLY, FREE
from anfora.ir.remarks import remark
from anfora.ir.types import Array, Ref, Tensor, Tuple, Type, is_scalar
from anfora.llvm.values import register_types
from anfora.ops.arrays.memory import load
from anfora.ops.arrays.views import transpose
from anfora.ops.containers import tuple_getitem
from anfora.ops.elementwise.arithmetic import negative

_WORD, _BLOCK_OVERHEAD, _ASSUMED_SIZE = 8, 128, 1000
"""In bytes: a scalar, and the overhead of an array. Then the length taken for an unknown axis."""
_WIDE_BODY, _BYTES_PER_STEP = 200, 2
"""From this many recomputable scalars on, each unit of their cost weighs this many bytes.

A shorter body is bound by the latency of its recurrence, and so recomputes for free.
"""


def _bytes_to_save(node: Node) -> float:
    if is_scalar(node.type) or not isinstance(node.type, Array):
        return _WORD
    sizes = (_ASSUMED_SIZE if size is None else size for size in node.shape)
    # Of equal cuts, these lose: to save one takes a copy, while BLAS applies it for nothing.
    is_copy = isinstance(node, Apply) and node.op in (transpose, negative) and node.ndim == 2
    return _BLOCK_OVERHEAD + is_copy + node.dtype.itemsize * math.prod(sizes)


def _as_taped(type_: Type) -> Type:
    return Ref(type_.dtype, type_.shape) if isinstance(type_, Tensor) and type_.shape else type_


class Residuals:
    """Chooses the values that a forward graph saves for its reverse. See Note [The min cut].

    The caller carries `saved` across, and then calls `bind`. The `given` values are at hand in the
    reverse graph already. `final_loads` read memory that is never written again. With
    `saves_slopes`, work of the reverse graph that needs no cotangent may move to the forward one.
    """

    def __init__(
        self,
        forward: Graph,
        reverse: Graph,
        reverse_graphs: Collection[Graph],
        final_loads: Collection[Node],
        given: Iterable[Node] = (),
        *,
        saves_slopes: bool = True,
    ) -> None:
        self._forward, self._reverse, self._reverse_graphs = forward, reverse, reverse_graphs
        self._final_loads, self._given = final_loads, set(given)
        self._slopes = self._move_slopes_forward() if saves_slopes else set()
        local = [*forward.parameters, *forward.body()]
        self._needed = [node for node in local if self._reverse_users(node)]
        self.saved = self._choose(local)

    def _reverse_users(self, node: Node) -> list[Apply]:
        return [user for user in node.uses if user.graph in self._reverse_graphs]

    def _move_slopes_forward(self) -> set[Node]:
        """Move to the forward graph what depends on no cotangent, so that the cut may save it."""
        moved: set[Node] = set()
        for node in self._reverse.body():
            if node.op.effects or not isinstance(node.type, Array):
                continue
            if not any(arg.graph in self._reverse_graphs for arg in node.args):
                node.move_before(self._forward.output)
                moved.add(node)
        return moved

    def _is_recomputable(self, node: Node) -> bool:
        if not isinstance(node, Apply) or node.op is tuple_getitem:
            return False
        if node.op.effects:
            return node in self._final_loads
        # A costly slope of a scalar is taken beside its value, with which it often shares work.
        if node in self._slopes and node.shape:
            return True
        is_local_work = node.op.is_elementwise or node.op.cost == FREE or node in self._slopes
        return is_local_work and node.op.cost < COSTLY

    def _ancestry(self, stop: Collection[Node]) -> set[Node]:
        """The needed values, and the local ones that they could be recomputed from."""
        found: set[Node] = set()
        pending = list(self._needed)
        while pending:
            node = pending.pop()
            if node.graph is self._forward and node not in found and node not in self._given:
                found.add(node)
                if isinstance(node, Apply) and node not in stop and self._is_recomputable(node):
                    pending += node.args
        return found

    def explain(self, holder: str, times: int | None = None) -> None:
        """Remark on each saved value, and on their size. `holder` says how often they are saved."""
        if self.saved:
            remark("tape", self._forward.output.position, partial(self._size, holder, times))
        for node in self.saved:
            position = node.position if isinstance(node, Apply) else self._forward.output.position
            remark("tape", position, partial(self._reason, node, holder))

    def _size(self, holder: str, times: int | None) -> str:
        values = (x.type for x in self.saved if isinstance(x.type, Tensor))
        sizes = [None if t.size is None else t.size * t.dtype.itemsize for t in values]
        record = _WORD * len(register_types(Tuple(tuple(_as_taped(x.type) for x in self.saved))))
        total = record + sum(size for size in sizes if size and size > _WORD)
        if None in sizes:
            return f"size: {total:,} bytes {holder}, and arrays whose size is not known yet"
        return f"size: {total:,} bytes {holder}" + (f", {total * times:,} in all" if times else "")

    def _reason(self, node: Node, holder: str) -> str:
        if not isinstance(node, Apply):
            name = getattr(node, "name", "")
            why = f"{f'`{name}`' if name else 'it'} has a new value each time"
        elif self._is_recomputable(node):
            why = f"this {node.op.name} costs less to save than to recompute"
        elif node.op is load:
            why = "the memory it was read from may be written later"
        elif node.op is tuple_getitem:
            why = "it is the result of a loop, branch, call or factorisation"
        elif node.op.effects:
            why = f"{node.op.name} cannot be repeated"
        else:
            why = f"{node.op.name} is too costly to recompute"
        return f"{node.type} {holder}: {why}"

    def _choose(self, local: list[Node]) -> list[Node]:
        """The values to save."""
        candidates = self._ancestry(stop=())
        costs = {node: _bytes_to_save(node) for node in local if node in candidates}
        derived = {n: None for n in costs if isinstance(n, Apply) and self._is_recomputable(n)}
        edges = [(arg, node) for node in derived for arg in node.args if arg in costs]
        sources = {node: math.inf for node in costs if node not in derived}
        if len(scalars := [node for node in derived if is_scalar(node.type)]) >= _WIDE_BODY:
            sources |= {node: _BYTES_PER_STEP * node.op.cost for node in scalars}
        return min_cut(costs, edges, sources, [node for node in self._needed if node in costs])

    def bind(self, builder: Builder, restored: Sequence[Node], given: dict[Node, Node]) -> None:
        """Make the reverse graph use `restored`, `given`, and what is recomputed at `builder`.

        `restored` stands for `saved`, item by item.
        """
        values = {**given, **dict(zip(self.saved, restored, strict=True))}
        wanted = self._ancestry(stop=values)
        for node in self._forward.body():
            if node in wanted and node not in values:
                builder.position = node.position
                args = [values.get(arg, arg) for arg in node.args]
                values[node] = builder.insert(node.op, args, node.attrs)
        for needed in self._needed:
            needed.replace(values[needed], self._reverse_users(needed))
