"""`carry_cells`: an element that each trip updates goes from trip to trip in a register.

    for j in range(i):
        x[i] -= lower[i, j] * x[j]

To read back what the last trip stored takes several times as long as the subtraction. LLVM would
keep `x[i]` in a register only if it could move the store out of the loop, which other reads of `x`
and checks prevent. Here the store stays, so they see what they did before.
"""

from __future__ import annotations

from anfora.analysis.aliases import Aliases
from anfora.analysis.boundaries import result_boundary
from anfora.analysis.footprints import Footprints
from anfora.analysis.loops import plain_loops
from anfora.ir import Apply, Builder, Constant, Graph, Node, Program, active_builder
from anfora.ir.types import scalar
from anfora.ops.arrays.memory import accumulate, load, store
from anfora.ops.containers import tuple_getitem
from anfora.ops.control import branch, loop
from anfora.ops.elementwise.logic import equal


def carry_cells(program: Program) -> int:
    """Keep in a register the element of an array that each trip of an inner loop updates."""
    found = [
        (site, body, node.args[0])
        for site, body in plain_loops(program)
        if not any(node.op is loop for node in body.body())
        for node in body.body()
        if node.op in (store, accumulate) and _is_fixed_float(node.args[0], body)
    ]
    footprints = Footprints(Aliases(program)) if found else None
    chosen = [x for x in dict.fromkeys(found) if footprints and _is_own(*x[1:], footprints)]
    for site, body, cell in chosen:
        _carry(site, body, cell)
    return len(chosen)


def _is_fixed_float(cell: Node, body: Graph) -> bool:
    """Whether a reference is to one float, which is the same in each trip."""
    pending = [cell]
    for value in pending:
        if value.graph is body:
            if not isinstance(value, Apply) or value.op.effects:
                return False
            pending += (x for x in value.args if x not in pending)
    return not cell.shape and cell.dtype.kind == "f"


def _accesses(body: Graph, cell: Node) -> list[Apply]:
    return [x for x in body.body() if x.op in (load, store, accumulate) and x.args[0] is cell]


def _is_own(body: Graph, cell: Node, footprints: Footprints) -> bool:
    """Whether each trip begins by reading the cell, and nothing writes it in another way."""
    own, area = _accesses(body, cell), footprints.area_of(cell)
    others = (x for x in body.body() if x.op.effects and x not in own)
    return own[0].op is not store and not any(footprints.may_write(x, area) for x in others)


def _carry(site: Apply, body: Graph, cell: Node) -> None:
    accesses, boundary = _accesses(body, cell), result_boundary(site)
    carry, _ = boundary.open_slot(scalar(cell.dtype))
    with Builder(accesses[0]):
        value = _first_read(cell, carry, body.parameters[0])
    for access in accesses:
        if access.op is load:
            access.replace_with(value)
        elif access.op is store:
            value = access.args[1]
        else:
            with Builder(access):
                value = value + access.args[1]
                access.replace_with(store(cell, value))
    boundary.send(lambda sender: [Constant(0, cell.dtype) if sender is site else value])


def _first_read(cell: Node, carry: Node, trip: Node) -> Node:
    """The first trip reads memory, and only once the checks before it have passed."""
    with active_builder().nested("first") as first:
        first.graph.set_results([load(cell)])
    with active_builder().nested("later") as later:
        later.graph.set_results([carry])
    return tuple_getitem(branch(equal(trip, 0), first.graph, later.graph), index=0)
