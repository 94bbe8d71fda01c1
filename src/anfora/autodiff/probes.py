"""Gives each `probe` its value, by a forward pass of its own before the derivative proper.

An integrator chooses its steps by the error in its state. The state's derivatives may need shorter
ones: a state at rest has no error at all. So it asks for a sample of those too, and one direction
in which every input moves will do, since their errors do not cancel but by chance.
"""

from __future__ import annotations

from collections.abc import Sequence

from anfora.analysis.aliases import Aliases
from anfora.autodiff.activity import dependents, leading_to
from anfora.autodiff.forward import Forward
from anfora.autodiff.shadows import Shadows, boundaries_in
from anfora.ir import Apply, Builder, Graph, Node, Program
from anfora.ir.types import Ref
from anfora.ops.arrays.creation import positions
from anfora.ops.arrays.memory import load
from anfora.ops.arrays.sizes import sizes_of
from anfora.ops.derivative_rules import UNKNOWN
from anfora.ops.differentiation.solvers import probe, slopes_if
from anfora.ops.differentiation.transforms import attach_pullback, stop_gradient
from anfora.ops.elementwise.arithmetic import cast, floor
from anfora.ops.elementwise.extrema import maximum

_IRRATIONALS = (0.6180339887, 0.4142135624, 0.7320508076, 0.3166247904)


def take_probes(
    program: Program, function: Graph, point: Sequence[Node], order: int, aliases: Aliases
) -> bool:
    """Build the probes of a derivative that lies within `order - 1` others. Says if any."""
    nodes = list(Program(function).nodes())
    if not (probes := [x for x in nodes if x.op is probe]):
        return False
    varied = dependents(program, function, point, aliases, with_messages=False)
    if not (probes := [x for x in probes if x.args[0] in varied]):
        return False
    active = leading_to(program, (x.args[0] for x in probes), varied)
    steps, first = [(node, node.next) for node in nodes], function.output.next
    forward = _Sampling(Shadows(program, function, active, aliases).of, active)
    with Builder(first):
        moving = [x for x in point if x in active]
        forward.seed(moving, [_direction(x, n) for n, x in enumerate(moving)])
    forward.run(steps, boundaries_in(program, function))
    for node in probes:
        with Builder(node):
            sample = stop_gradient(tangent := forward.dense(node.args[0]))
            node.replace_with(sample + probe(node.args[0] + tangent) if order > 1 else sample)
    return True


def _direction(value: Node, number: int) -> Node:
    """Irregular weights from 0.5 to 1.5, which are relative for a value above 1."""
    value = stop_gradient(load(value) if isinstance(value.type, Ref) else value)
    phase = cast(number + 1, dtype=value.dtype) * _IRRATIONALS[-1]
    for axis, size in enumerate(sizes_of(value)):
        counts = cast(positions(size, axis, value.ndim), dtype=value.dtype)
        phase += counts * _IRRATIONALS[axis % (len(_IRRATIONALS) - 1)]
    return (phase - floor(phase) + 0.5) * maximum(abs(value), 1)


class _Sampling(Forward):
    """A sample only steers, so it leaves out what forward mode would refuse."""

    def visit(self, node: Apply) -> None:
        if node.op is slopes_if:
            self.tangents[node] = self.dense(node.args[0])
        elif node.op is not attach_pullback and node.op.derivative is not UNKNOWN:
            super().visit(node)
