"""Adopts an object once, before the loops that use it. See Note [Array-likes].

Adopting takes a host op and a copy, which would dwarf a step that looks one number up. The copy
only serves every trip if no trip can change the real object. That is known once the loop's body
has been interpreted, and if it proves false there is another attempt, which adopts at each use.
"""

from __future__ import annotations

from typing import Any

from anfora.analysis.aliases import base_of
from anfora.frontend.flow.fallbacks import add_need, has_need
from anfora.frontend.flow.loops import Outset
from anfora.frontend.state.checks import DeadEndError
from anfora.frontend.state.experience import Need
from anfora.frontend.state.hosting import Conduct
from anfora.frontend.state.trace import call, current
from anfora.frontend.state.values import Host, Number, Value
from anfora.ir import Apply, Builder, Graph, Program, active_builder
from anfora.ir.types import Ref
from anfora.ops.arrays.memory import ref


def adopt(value: Host, cls: Any) -> Value:
    """`cls._adopt(value)`, as early as it gives the same."""
    if not cls._is_read_only or (outset := _earliest_outset(value)) is None:
        return call(cls._adopt, value)
    key = value, current().held is None  # A held call does not look for lost derivatives.
    if key not in outset.made:
        try:
            with Builder(outset.builder.anchor, active_builder().position, outset.builder):
                outset.made[key] = call(cls._adopt, value)
        except DeadEndError:  # The op has yet to run, so this graph ends in its trap too.
            return call(cls._adopt, value)
        outset.check = _require_no_change
    return outset.made[key]


def _earliest_outset(value: Host) -> Outset | None:
    """That of the outermost loop before which the value exists, within the present derivative."""
    trace, here = current(), active_builder().graph
    if trace.first_writes or has_need(Need.LATE_ADOPTIONS):  # A handler would miss an exception.
        return None
    home = value.handle.node.graph if isinstance(value.handle, Number) else None
    for history in trace.loop_histories:
        outset: Outset = history.outset
        exists = home is None or outset.builder.graph.is_within(home)
        is_inside = outset.body is not None and here.is_within(outset.body)
        if exists and is_inside and outset.derivative_regions == trace.derivative_regions:
            return outset
    return None


def _require_no_change(body: Graph) -> None:
    if any(map(_may_change_real_objects, Program(body).nodes())):
        add_need(Need.LATE_ADOPTIONS)


def _may_change_real_objects(node: Apply) -> bool:
    """Whether it runs unknown code, or writes to an array that the compiled code has not made."""
    if getattr(node.attrs.get("function"), "conduct", None) is Conduct.UNKNOWN:
        return True
    written = (base_of(node.args[n]) for n in node.op.writes if n < len(node.args))
    return any(
        isinstance(x.type, Ref) and not (isinstance(x, Apply) and x.op is ref) for x in written
    )
