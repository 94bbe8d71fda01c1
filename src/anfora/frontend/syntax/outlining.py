"""Interprets a helper that is called again and again only once for each signature.

Note [Outlining]

Once a program has grown large, a further call of a large helper becomes a call of a graph, which
later calls with the same signature share. A float stays a constant in it for as long as all calls
have had the same one. The optimizer puts the graph back in line where that pays: see
`optimizer/inlining.py`.

The graph must do just what the helper would do in line. So the helper gets only read-only copies
of containers, and knows nothing that its caller's branches have decided. If that is refused, or if
it has host ops, transforms or sizes that are not constants, it is interpreted in line after all.
So is a call whose constants would meet a limit of compiled numbers (`constant_calls.py`).

The positions in the graph have `CALL_SITE` for the caller of the helper. Inlining puts the call's
position there. Otherwise an exception gets the callers' lines as it leaves the graph.
"""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Hashable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field

from anfora.errors import CALL_SITE
from anfora.frontend.state import size_limits
from anfora.frontend.state.forms import (
    Form,
    Unifier,
    instantiate,
    key_of_forms,
    nodes_on,
    slots,
)
from anfora.frontend.state.refusal_error import RefusalError
from anfora.frontend.state.trace import Region, current
from anfora.frontend.state.values import Array, Conflict, Value
from anfora.frontend.syntax.activations import Activation, interpret
from anfora.frontend.syntax.called_graphs import Specialisation, forget_since
from anfora.frontend.syntax.constant_calls import known_results
from anfora.ir import Apply, Builder, Constant, Graph, Node, Program
from anfora.ir.types import Ref
from anfora.ops.containers import items_of
from anfora.ops.control import FIXED_RESULTS, call, reaches_outside
from anfora.ops.differentiation.nudges import factors_of
from anfora.ops.differentiation.transforms import is_differentiated

_LEAST_PROGRAM_STEPS, _LEAST_HELPER_STEPS, _MOST_SLOTS = 1000, 150, 100


@dataclass
class _Helper:
    """What an attempt has seen of one function."""

    steps: int = 0
    """How many expressions its last call in line took."""
    constants: dict[Hashable, dict[int, Node]] = field(default_factory=dict)
    """For each signature, the slots that have had the same constant in all its calls."""


def call_helper(activation: Activation) -> Value:
    """Interpret a call of a user's function, in line or as a call of a graph."""
    trace, definition = current(), activation.function.definition
    helper = trace.helpers.setdefault(definition, _Helper())
    is_large = trace.steps >= _LEAST_PROGRAM_STEPS and helper.steps >= _LEAST_HELPER_STEPS
    if is_large and definition not in trace.plan.inlined and _may_outline():
        if (result := _call_shared(activation, helper)) is not NotImplemented:
            return result
    steps = trace.steps
    result = interpret(activation)
    helper.steps = trace.steps - steps
    return result


def _may_outline() -> bool:
    trace = current()
    is_special = trace.is_in_cached_body or trace.obstacles is not None or trace.usage.uses_mpi
    return trace.plan.outlines and not (is_special or trace.is_in_line or trace.plan.oddities)


def _conflict(_: Sequence[Value]) -> Conflict:
    return Conflict("this cannot pass through a call", "", None)


def _fit(forms: Sequence[Form], unifier: Unifier) -> bool:
    """Whether values can cross a call and lose nothing that is known of them."""
    types = [slot.type for slot in slots(forms)]
    has_open_sizes = any(isinstance(x, Ref) and None in x.shape for x in types)
    return not (unifier.conflicts or has_open_sizes or len(types) > _MOST_SLOTS)


def _call_shared(activation: Activation, helper: _Helper) -> Value:
    """The result of a call of the helper's graph, or `NotImplemented` if it has none."""
    trace, values = current(), (activation.function, *activation.arguments.values())
    unifier = Unifier([{}], None, 0, _conflict)
    unifier.keeps_integers = unifier.keeps_inputs = True
    if not _fit(forms := [unifier.form([value]) for value in values], unifier):
        return NotImplemented
    for box in (box for boxes in unifier.sources.values() for box in boxes):
        box.frozen = "a shared helper only gets a copy of it"
    context = trace.derivatives, trace.is_in_derivative, bool(trace.skipped_contexts)
    signature = key_of_forms(forms), *context, trace.usage.has_unknown_code
    nodes = nodes_on(0, forms)
    given = {n: x for n, x in enumerate(nodes) if isinstance(x, Constant)}
    earlier = helper.constants.get(signature, given)
    kept = helper.constants[signature] = {n: x for n, x in earlier.items() if given.get(n) == x}
    key, steps = (signature, *kept.items()), trace.steps
    known = trace.specialisations.get(key) or _specialise(key, activation, forms, nodes, kept)
    if not (known and known.is_finished and known.result):
        return NotImplemented
    operands = [x for n, x in enumerate(nodes) if n not in kept]
    foreseen: list[Constant | None] | None = [None] * len(known.graph.results)
    if len(given) > len(kept):
        foreseen = known_results(known.graph, operands)
    if foreseen is None:
        return NotImplemented
    trace.plan.has_outlined = True
    known.steps = known.steps or trace.steps - steps
    trace.steps = steps + known.steps  # The limit on them must hold if the call is inlined later.
    size_limits.STEPS.enforce(trace.steps)
    passed: dict[Node, Node] = dict(zip(known.graph.parameters, operands, strict=True))
    passed |= {x: y for x, y in zip(known.graph.results, foreseen, strict=True) if y is not None}
    results = zip(known.graph.results, items_of(call(known.graph, *operands)), strict=True)
    (result,) = instantiate([known.result], [passed.get(own, x) for own, x in results])
    # An array that is given back is the very same object.
    return next((x for x in values if isinstance(x, Array) and x == result), result)


def _specialise(
    key: Hashable,
    activation: Activation,
    forms: Sequence[Form],
    nodes: Sequence[Node],
    kept: dict[int, Node],
) -> Specialisation | None:
    """Build the helper's graph. If it cannot have one, it is in line from now on."""
    trace, definition = current(), activation.function.definition
    settled, graph = dict(trace.specialisations), Graph(definition.name.strip("<>"))
    graph.output.position = CALL_SITE
    trace.specialisations[key] = known = Specialisation(graph, None, is_library=False)
    inputs = [kept.get(n) or graph.add_parameter(x.type) for n, x in enumerate(nodes)]
    try:
        with _without_caller(definition), Region(Builder.at_end(graph)) as region:
            function, *arguments = instantiate(forms, inputs)
            named = dict(zip(activation.arguments, arguments, strict=True))
            copies = next(trace.clock)
            value = interpret(Activation(function, named))
    except RefusalError:
        pass
    else:
        if not (region.is_dead or region.changes):
            known.result = _result_of(value, region, copies)
    if known.result is None or not all(map(_may_be_shared, Program(graph).nodes())):
        forget_since(settled)
        trace.plan.inlined.add(definition)
        return None
    known.is_finished = True
    return known


def _result_of(value: Value, region: Region, copies: int) -> Form | None:
    """Give the graph its results. The cells that were born before `copies` must stay within it."""
    unifier = Unifier([{}], [region.graph], region.began, _conflict)
    unifier.knows_sizes = False
    forms = [unifier.form([value])]
    if not _fit(forms, unifier) or any(cell.born < copies for cell in unifier.sources):
        return None
    unifier.freeze_copies()
    with region.builder:
        region.graph.set_results(nodes_on(0, forms))
    return forms[0]


def _may_be_shared(node: Apply) -> bool:
    """Whether a statement does the same for any caller, and passes need not see it in line."""
    if reaches_outside(node) or node.op in (*FIXED_RESULTS, is_differentiated, factors_of):
        return False
    unfinished = (x.graph for x in current().specialisations.values() if not x.is_finished)
    return node.op is not call or node.args[0] not in unfinished


def _without_caller(definition: object) -> AbstractContextManager[None]:
    """Hide what the trace knows of the call: its place, and its branches, loops and handlers."""
    return current().hiding(
        site=(None, definition),
        facts=ChainMap(),
        conditions=[],
        loop_histories=[],
        unrolled_trips=1,
        first_writes={},
        handled=[],
    )
