"""What depends on the direction, in a loop over those of a Jacobian. See Note [Directions]."""

from __future__ import annotations

from types import SimpleNamespace
from typing import Any

from anfora.analysis.aliases import Aliases, base_of
from anfora.analysis.boundaries import Boundary, Slot, boundaries
from anfora.analysis.nesting import regions_of, site_of
from anfora.analysis.trips import callees_of, sharing_of
from anfora.ir import Apply, Effect, Node, Parameter, Program
from anfora.ir.op import Index
from anfora.ir.types import UNIT, Array, Function, Ref, is_scalar
from anfora.lower.lanes import UnfitError
from anfora.ops.arrays.memory import accumulate, allocate, load, store
from anfora.ops.arrays.sizes import dim
from anfora.ops.arrays.views import index, reshape
from anfora.ops.containers import tuple_getitem
from anfora.ops.control import check, graphs_run_by, loop
from anfora.ops.tables import column


def _require(condition: object) -> None:
    if not condition:
        raise UnfitError


class DirectionFlow:
    """Follows a loop's trip number through its body. It raises `UnfitError` if lanes cannot."""

    def __init__(self, program: Program, site: Apply, aliases: Aliases) -> None:
        _require(regions_of(site) and len(site.args) == 2)
        (body,), self._aliases = regions_of(site), aliases
        graphs = body.reachable()
        sharing = sharing_of(body, aliases, [x for x in graphs if not site_of(x)])
        _require(not sharing.summed and not any(x.is_write for x in sharing.ordered))
        self.is_self_contained = callees_of(body) is not None
        self._inside = set(graphs)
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
        for user in (x for x in value.uses if x.op is not dim):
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
            _require(op not in (reshape, column) and (op is index or not any(varies[1:])))
            _require(all(user.op is not dim for user in node.uses))
        elif op.is_view or op is check:
            _require(not any(varies[1:]) and op is not column)
        elif op is allocate:
            _require(not any(varies))
        else:
            _require(node.type == UNIT or is_scalar(node.type))
            _require(all(isinstance(x.type, Array) for x in node.args))
            _require(not op.effects & (Effect.OUTSIDE | Effect.COMMUNICATE))

    def source_of(self, pick: Any, at: Index) -> tuple[Node, Index]:
        """The array that a pick selects from, and where its element `at` lies there."""
        reader: Any = SimpleNamespace(read=lambda *place: place)
        return pick.op.element(reader, pick, at)  # type: ignore[no-any-return]
