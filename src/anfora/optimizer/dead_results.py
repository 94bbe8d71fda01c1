"""`const_output_eliminate`: drops what crosses a boundary without carrying information.

It is the one pass that removes dead results, carries, parameters and tape fields, with the code
that only fed them.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence

from anfora.analysis.boundaries import DROP, Boundary, Change, Slot, boundaries
from anfora.analysis.effects import LASTING, Effects
from anfora.analysis.nesting import regions_of
from anfora.ir import Apply, Constant, Graph, Node, Program, surviving
from anfora.ops.anf_only.functions import without_depend
from anfora.ops.containers import tuple_getitem
from anfora.ops.differentiation.tape import tape_get, tape_length, tape_push

_Key = tuple[Boundary, int]


def const_output_eliminate(program: Program) -> int:
    """Drop the results, carries and parameters that are constant or never read."""
    count, turn, turns = 0, 0, 1
    while turn < turns:
        slots, turns = _slots(program, turn)
        known = _replace_known(slots)
        count += known + _drop_dead(program, _slots(program, turn)[0] if known else slots)
        turn += 1
    return count


def _slots(program: Program, turn: int) -> tuple[dict[_Key, Slot], int]:
    """The slots to look at in this turn, and the number of turns.

    Function values take a turn for each type of results, since changing one changes the classes.
    """
    found = [boundary for boundary in boundaries(program) if not boundary.is_fixed]
    of_values = [boundary for boundary in found if boundary.program]
    chosen = [boundary for boundary in found if not boundary.program] + of_values[turn : turn + 1]
    return {(b, n): slot for b in chosen for n, slot in enumerate(b.slots())}, len(of_values)


def _apply(changes: dict[_Key, Change]) -> int:
    by_boundary: dict[Boundary, dict[int, Change]] = defaultdict(dict)
    for (boundary, n), change in changes.items():
        by_boundary[boundary][n] = change
    count = 0
    for boundary in sorted(by_boundary, key=lambda boundary: bool(boundary.program)):
        boundary.rewrite(by_boundary[boundary])
        count += len(by_boundary[boundary])
    return count


def _replace_known(slots: dict[_Key, Slot]) -> int:
    known: dict[_Key, Node] = dict(_constant_slots(slots))
    for key, slot in slots.items():
        if key not in known and (value := _outer_value(key[0], slot)) is not None:
            known[key] = value
    replaced = {target for key in known for target in slots[key].targets}

    def giving(value: Node) -> Callable[[Sequence[Node]], Node]:
        return lambda _: value

    # A value that is itself being replaced waits for the next run.
    kept = {key: value for key, value in known.items() if value not in replaced}
    return _apply({key: DROP._replace(merge=giving(value)) for key, value in kept.items()})


def _constant_slots(slots: dict[_Key, Slot]) -> dict[_Key, Constant]:
    """Assume that each slot is constant until a source shows otherwise, as recursion needs."""
    origin = {t: key for key, slot in slots.items() for t in slot.targets if _is_just_slot(t)}
    feeds: dict[_Key, list[_Key]] = defaultdict(list)
    values: dict[_Key, Constant | None] = {}
    pending: list[tuple[_Key, Constant | None]] = []
    for key, slot in slots.items():
        for source in map(without_depend, slot.sources):
            if source in origin:
                feeds[origin[source]].append(key)
            else:
                pending.append((key, source if isinstance(source, Constant) else None))
    while pending:
        key, value = pending.pop()
        if key in values:
            if values[key] is None or values[key] == value:
                continue
            value = None
        values[key] = value
        pending += [(fed, value) for fed in feeds[key]]
    return {key: value for key, value in values.items() if value is not None}


def _is_just_slot(target: Node) -> bool:
    """Whether a target is the slot's value, rather than a user of the whole row."""
    return not isinstance(target, Apply) or target.op is tuple_getitem


def _outer_value(boundary: Boundary, slot: Slot) -> Node | None:
    """The one value that a loop carries unchanged, or that both arms of a branch return."""
    if len(slot.sends) != 2 or len(boundary.results) != 1 or not regions_of(boundary.results[0][0]):
        return None
    first, second = slot.sources
    return first if second is first or second in slot.targets else None


def _drop_dead(program: Program, slots: dict[_Key, Slot]) -> int:
    live, live_slots = _Liveness(program, slots).run()
    dead = [node for node in program.nodes() if node not in live]
    count = _apply({key: DROP for key in slots if key not in live_slots})
    # Dropping a slot rebuilds the whole row for its users, which are dead if the slot is.
    dead += [node for node in program.nodes() if node not in live] if count else ()
    for node in surviving(reversed(dead)):
        node.remove()
    return count


class _Liveness:
    def __init__(self, program: Program, slots: dict[_Key, Slot]) -> None:
        self._effects, self._slots = Effects(program), slots
        self._slots_of: dict[Node, list[_Key]] = defaultdict(list)
        self._first_sent: dict[Apply, int] = {}
        for key, slot in slots.items():
            for target in slot.targets:
                self._slots_of[target].append(key)
            if key[1] == 0:
                self._first_sent.update(slot.sends)
        self._pushes_by_label: dict[int, list[Node]] = defaultdict(list)
        for node in program.nodes():
            if node.op is tape_push:
                self._pushes_by_label[node.args[0].type.label].append(node)
        self._pending: list[Node] = [program.entry]

    def run(self) -> tuple[set[Node], set[_Key]]:
        live: set[Node] = set()
        live_slots: set[_Key] = set()
        while self._pending:
            node = self._pending.pop()
            if node in live or node.__class__ is Constant:
                continue
            live.add(node)
            self._pending += self._needed_by(node)
            for key in self._slots_of.get(node, ()):
                if key not in live_slots:
                    live_slots.add(key)
                    self._pending += self._slots[key].sources
        return live, live_slots

    def _needed_by(self, node: Node) -> Sequence[Node]:
        if isinstance(node, Graph):
            lasting = (n for n in node.body() if self._effects.has(n, LASTING))
            return [node.output, *(n for n in lasting if n.op is not tape_push)]
        if not isinstance(node, Apply):
            return ()
        if node.op in (tape_get, tape_length):
            return [*node.args, *self._pushes_by_label[node.args[0].type.label]]
        return node.args[: self._first_sent.get(node)]
