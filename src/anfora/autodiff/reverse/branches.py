"""The reverse of a branch: a branch on the same condition, whose arms return an env."""

from __future__ import annotations

from anfora.analysis.boundaries import result_boundary
from anfora.analysis.nesting import regions_of
from anfora.autodiff.reverse.residuals import Residuals
from anfora.autodiff.reverse.sweep import Cotangents, Sweep
from anfora.ir import Apply, Builder, Constant, Node
from anfora.ir.types import Env, Table, Type
from anfora.ops.arrays.memory import placeholder
from anfora.ops.containers import env_getitem, env_setitem, items_of, new_env, tuple_getitem
from anfora.ops.control import arms_of, branch
from anfora.ops.differentiation.tape import tape_get, tape_length, tape_push
from anfora.ops.tables import no_table

_LEVELS_PER_TAPE = 8
"""A branch at every such depth of nesting puts its residuals on a tape.

To return them through every level of a long chain of `elif`s would be quadratic.
"""


def reverse_branch(outer: Sweep, node: Apply, cotangents: Cotangents) -> None:
    """Build the reverse of each arm, and add the cotangents of what they capture to `outer`."""
    sweeps = [outer.nested(arm) for arm in regions_of(node)]
    found = []
    for sweep in sweeps:
        with sweep.builder:
            for n, d in cotangents.items():
                sweep.add(sweep.forward.results[n], d)
            sweep.run()
            found.append(sweep.take_captured())

    keys = {value: key for key, value in enumerate({**found[0], **found[1]})}
    env_type = Env(tuple(value.type for value in keys), tuple(keys.values()))
    for sweep, captured in zip(sweeps, found, strict=True):
        with sweep.builder:
            env = new_env(type=env_type)
            for value, d in captured.items():
                env = env_setitem(env, d, key=keys[value])
        sweep.builder.graph.set_results([env])
    return_residuals(node, sweeps)

    arms = arms_of(node)
    assert arms is not None
    env = tuple_getitem(branch(arms[0], *(sweep.builder.graph for sweep in sweeps)), index=0)
    for value, key in keys.items():
        outer.add(value, env_getitem(env, Constant(0, value.dtype), key=key))


def _absent(type_: Type) -> Node:
    """A value that is never read, which an arm returns in place of the other arm's residual."""
    return no_table(type=type_) if isinstance(type_, Table) else placeholder(type_)


def return_residuals(node: Apply, sweeps: list[Sweep]) -> None:
    """Each arm returns what its reverse needs, and placeholders for the other arm."""
    boundary = result_boundary(node)
    of_arms: list[Residuals] = [sweep.residuals() for sweep in sweeps]
    saved: list[Node] = []
    for sweep, residuals in zip(sweeps, of_arms, strict=True):
        with Builder.at_start(sweep.builder.graph) as builder:
            if residuals.saved and sweep.depth % _LEVELS_PER_TAPE == 0:
                tape = sweep.shared.new_tape((value.type for value in residuals.saved), node.graph)
                with Builder.at_end(sweep.forward, node.position):
                    saved.append(tape_length(tape))
                    tape_push(tape, *residuals.saved)
                restored = items_of(tape_get(tape, boundary.open_slot(saved[-1].type)[0]))
            else:
                saved += residuals.saved
                restored = [boundary.open_slot(value.type)[0] for value in residuals.saved]
            residuals.bind(builder, restored, {})

    def sent(output: Apply) -> list[Node]:
        with Builder(output):
            return [x if x.graph is output.graph else _absent(x.type) for x in saved]

    boundary.send(sent)
