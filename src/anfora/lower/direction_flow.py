"""What depends on the direction, in a loop over those of a Jacobian. See Note [Directions]."""

from __future__ import annotations

from types import SimpleNamespace
from typing import Any

from anfora.analysis.aliases import Aliases, base_of
from anfora.analysis.boundaries import Boundary, Slot, boundaries
from anfora.analysis.loops import usual_size, usual_trips
from anfora.analysis.nesting import nested_nodes, regions_of, site_of
from anfora.analysis.trips import callees_of, sharing_of
from anfora.ir import Apply, Effect, Graph, Node, Parameter, Program
from anfora.ir.op import Index
from anfora.ir.types import UNIT, Array, Function, Ref, is_scalar
from anfora.lower.lanes import UnfitError
from anfora.ops.arrays.memory import accumulate, allocate, load, store
from anfora.ops.arrays.sizes import dim
from anfora.ops.arrays.views import index
from anfora.ops.containers import tuple_getitem
from anfora.ops.control import check, graphs_run_by, loop, switch
from anfora.ops.differentiation.tape import tape_push
from anfora.ops.linalg.blas import gemm
from anfora.ops.tables import column, companion, fetch, is_vacant, place

_VECTOR_SPEED, _LEAST_GAIN = 4, 1.0
_UNMASKED = {
    allocate,
    load,
    store,
    accumulate,
    companion,
    column,
    fetch,
    place,
    tuple_getitem,
    switch,
}


def _require(condition: object) -> None:
    if not condition:
        raise UnfitError


def _needs_mask(node: Apply) -> bool:
    """Whether this is a check or a routine, which must leave out the lanes that are not live."""
    return not (node.op.is_view or node.op.is_elementwise or node.op in _UNMASKED)


class DirectionFlow:
    """Follows a loop's trip number through its body. It raises `UnfitError` if lanes cannot."""

    def __init__(self, program: Program, site: Apply, aliases: Aliases) -> None:
        _require(regions_of(site) and len(site.args) == 2)
        (body,), self._aliases = regions_of(site), aliases
        self._body, graphs = body, body.reachable()
        sharing = sharing_of(body, aliases, [x for x in graphs if not site_of(x)])
        _require(not sharing.summed and not any(x.is_write for x in sharing.ordered))
        self.is_self_contained = callees_of(body) is not None
        self._inside = set(graphs)
        self._companions = [x for graph in graphs for x in graph.body() if x.op is companion]
        self._slot_at: dict[object, tuple[Boundary, Slot]] = {}
        for boundary in boundaries(program):
            for slot in boundary.slots():
                self._slot_at |= dict.fromkeys([*slot.sends, *slot.targets], (boundary, slot))

        self.slots: list[Slot] = []
        """Those that are to be widened."""
        self.boundaries: dict[Boundary, None] = {}
        self.steering: list[tuple[Apply, int]] = []
        """The operands that decide a branch, or a loop's count or exit, and may differ by lane."""
        self._found: set[Node] = set()
        self._pending: list[Node] = [body.parameters[0]]
        while self._pending:
            if (value := self._pending.pop()) not in self._found:
                self._found.add(value)
                self._follow(value)
        self.statements = [x for graph in graphs for x in graph.body() if x in self._found]
        """Those that are to be widened, or use what is. Each comes after its operands."""
        self.picks = dict.fromkeys(filter(self._is_pick, self.statements))
        """The views by which a direction picks its part of an array that all directions share."""
        _require(all(user is not body.output for user, _ in self.steering))
        # Only the loop's own regions can see which lanes are live. The graphs that it calls cannot.
        masked = [*filter(_needs_mask, self.statements), *self.picks, *dict(self.steering)]
        _require(all(node.graph.is_within(body) for node in masked))
        for node in self.statements:
            self._check(node)

    def _is_pick(self, node: Apply) -> bool:
        return node.op.is_view and base_of(node) not in self._found

    def _follow(self, value: Node) -> None:
        if value in self._slot_at:
            self._widen_slot(*self._slot_at[value])
        if isinstance(value, Apply):
            _require(value.op is not tuple_getitem or value in self._slot_at)
            self._pending += (x for x in map(base_of, value.written) if x.graph in self._inside)
            if value.op is companion:  # Any other of this derivative's may be the same table.
                self._pending += (x for x in self._companions if x.attrs == value.attrs)
            elif value.op is fetch:
                _require(getattr(value.args[0], "op", None) is companion)
                self._pending.append(value.args[0])
            elif value.op is place:
                _require(base_of(value.args[2]).graph in self._inside)
                self._pending.append(base_of(value.args[2]))
        for user in (x for x in value.uses if x.op not in (dim, is_vacant)):
            for use in ((user, n) for n, arg in enumerate(user.args) if arg is value):
                if use in self._slot_at:
                    self._widen_slot(*self._slot_at[use])
                elif (
                    user is user.graph.output or user.op is loop or isinstance(user.type, Function)
                ):
                    _require(use[1] == 0 and is_scalar(value.type))
                    self.steering.append(use)
                else:
                    _require(not graphs_run_by(user))
                    self._pending.append(user)

    def _widen_slot(self, boundary: Boundary, slot: Slot) -> None:
        if any(x is slot for x in self.slots):
            return
        _require(isinstance(slot.type, Array) and not boundary.is_fixed)
        _require(all(sender.graph in self._inside for sender, _ in slot.sends))
        _require(all(isinstance(x, Parameter) or x.op is tuple_getitem for x in slot.targets))  # type: ignore[attr-defined]
        self.slots.append(slot)
        self.boundaries[boundary] = None
        self._pending += slot.targets
        if isinstance(slot.type, Ref) and not self._aliases.group(slot.sources[0]).is_sealed:
            bases = list(map(base_of, slot.sources))
            _require(all(x.graph in self._inside for x in bases))
            self._pending += bases

    def _check(self, node: Apply) -> None:
        """Raise unless the statement has a widened form."""
        op, found = node.op, self._found
        varies = [x in found for x in node.args]
        _require(all(x in found for x in node.written))
        if op is tuple_getitem or op in (load, store, accumulate):
            return
        if node in self.picks:
            _require(op is not column and (op is index or not any(varies[1:])))
            _require(all(user.op is not dim for user in node.uses))
        elif op.is_view or op is check:
            _require(not any(varies[1:]))
        elif op is companion:
            _require(
                not any(varies) and all(getattr(x, "contiguous", True) for x in node.type.fields)
            )
        elif op in (fetch, place):
            held = node.args[2] if op is place else node
            _require(
                varies[0]
                and not varies[1]
                and isinstance(held.type, Ref)
                and held not in self.picks
            )
        elif op is allocate:
            _require(not any(varies))
        else:
            _require(node.type == UNIT or is_scalar(node.type))
            _require(all(isinstance(x.type, Array) for x in node.args))
            _require(not op.effects & (Effect.OUTSIDE | Effect.COMMUNICATE))

    def saves_time(self, width: int) -> bool:
        """Whether to widen. An array's loop has vectors already, and a routine needs copies."""
        return self._time(self._body, width) * _LEAST_GAIN < self._time(self._body, 1) * width

    def _time(self, graph: Graph, width: int) -> float:
        """An estimate for one run of a graph, in op costs."""
        total = 0.0
        for node in graph.body():
            regions, is_wide = regions_of(node), width > 1 and node in self._found
            if node.op is loop:
                has_lanes = width > 1 and not self._found.isdisjoint(nested_nodes(*regions))
                speed = _VECTOR_SPEED if node.attrs.get("independent") and not has_lanes else 1
                total += usual_trips(node) * self._time(regions[0], width) / speed
            elif regions:
                total += max(self._time(arm, width) for arm in regions)
            elif node.op.writes and node.op not in (store, accumulate, place, tape_push):
                elements = sum(usual_size(x) for x in node.args)
                total += elements * (
                    1 if not is_wide else _VECTOR_SPEED if node.op is gemm else 2 * width
                )
            else:
                total += max(node.op.cost, node.op is load) * (
                    width / _VECTOR_SPEED if is_wide else 1
                )
        return total

    def source_of(self, pick: Any, at: Index) -> tuple[Node, Index]:
        """The array that a pick selects from, and where its element `at` lies there."""
        reader: Any = SimpleNamespace(read=lambda *place: place)
        return pick.op.element(reader, pick, at)  # type: ignore[no-any-return]
