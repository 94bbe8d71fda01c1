"""`reuse_tapes`: the trips of a loop use one tape in turn, where each would have made its own."""

from __future__ import annotations

from anfora.analysis.nesting import site_of
from anfora.ir import Builder, Program
from anfora.ir.types import Tensor
from anfora.ops.control import loop
from anfora.ops.differentiation.tape import new_tape, tape_rewind


def reuse_tapes(program: Program) -> int:
    """A tape of numbers that lasts for one trip is made before the loop, and rewound."""
    count = 0
    for tape in [x for x in program.nodes() if x.op is new_tape and x.attrs.get("is_per_trip")]:
        site, holds_numbers = (
            site_of(tape.graph),
            all(isinstance(x, Tensor) for x in tape.type.fields),
        )
        if site and site.op is loop and not site.attrs.get("parallel") and holds_numbers:
            with Builder.after(tape):
                tape_rewind(tape)
            tape.move_before(site)
            count += 1
    return count
