"""Derivatives of communication.

No rank knows what is active on the others, so every floating-point message is active on all. A
tangent follows its message at once. A cotangent leaves at the reverse of the receiver's wait, which
does not block, and is waited for at the reverse of the send's start. So if the program does not
deadlock, neither does its derivative.
"""

from __future__ import annotations

from typing import Any

from anfora.autodiff.reverse.sweep import Cotangents, Sweep
from anfora.ir import Apply, Builder, Graph, Node, Program
from anfora.ops.arrays.creation import empty, zeros_like
from anfora.ops.communication import SUMMING, TRANSPOSES, communicate
from anfora.ops.containers import items_of
from anfora.ranks.endpoint import DETACHED, NEW_REQUEST


def messages_in(function: Graph) -> list[Apply]:
    """The function's `communicate` nodes that have a derivative."""
    nodes = (node for node in Program(function).nodes() if node.op is communicate)
    return [node for node in nodes if _has_derivative(node)]


def _has_derivative(node: Apply) -> bool:
    return node.args[0].dtype.kind == "f" and node.attrs["action"] != "finish_send"


def collectives_in(function: Graph) -> list[Apply]:
    """The function's collectives that have a derivative."""
    return [node for node in messages_in(function) if node.attrs["action"] in TRANSPOSES]


def transfers_in(function: Graph, *actions: str) -> list[Apply]:
    """The nodes of these actions that have a derivative, and may involve another rank."""
    steps = (node for node in messages_in(function) if node.attrs["action"] in actions)
    return [node for node in steps if node.attrs["size"] > 1]


def _results(node: Apply) -> list[Node]:
    with Builder.after(node):
        return items_of(node)


def push_message(node: Apply, tangent: Node | None) -> list[Node | None]:
    """Forward mode: send the tangent as the value was sent. Gives the tangents of the results."""
    if not _has_derivative(node):
        return [None] * len(node.type.items)
    blank, sent, _, *address = node.args
    request = items_of(node)[1]
    twin = communicate(blank, tangent or zeros_like(sent), request, *address, **node.attrs)
    return [items_of(twin)[0], None, None, None, None]


def reverse_message(sweep: Sweep, node: Apply, cotangents: Cotangents) -> None:
    """Reverse mode: a receive becomes a send, a send a receive, and a collective its transpose."""
    action, (blank, sent, _, rank, tag, count) = node.attrs["action"], node.args
    if not _has_derivative(node) or action == "start_receive":
        return
    d, nothing = cotangents.get(0) or zeros_like(blank), zeros_like(empty([0], blank.dtype))
    flip = {"mirrored": not node.attrs.get("mirrored")}
    if action == "finish_receive":
        act_like(node, "start_send", nothing, d, DETACHED, *_results(node)[2:], **flip)
    elif action == "start_send":
        address = rank, tag, count
        request = act_like(node, "start_receive", nothing, nothing, NEW_REQUEST, *address, **flip)[
            1
        ]
        operands = zeros_like(sent), nothing, request, *address
        sweep.add(sent, act_like(node, "finish_receive", *operands, **flip)[0])
    else:
        options = {"op": "SUM"} if TRANSPOSES[action] in SUMMING else {}
        reverse = TRANSPOSES[action], zeros_like(sent), d, NEW_REQUEST, rank, tag, count
        sweep.add(sent, act_like(node, *reverse, **options)[0])


def finish_cotangents(function: Graph) -> None:
    """At the end of a reverse pass, wait for what it has sent."""
    receives = (x for x in messages_in(function) if x.attrs["action"] == "finish_receive")
    for node in {node.attrs["function"]: node for node in receives}.values():
        nothing = zeros_like(empty([0], node.args[0].dtype))
        act_like(node, "finish_send", nothing, nothing, DETACHED, 0, 0, 0)


def act_like(model: Apply, action: str, *operands: Any, **options: Any) -> list[Node]:
    """Build another action on the communicator that `model` uses. Gives its results."""
    where = {name: model.attrs[name] for name in ("function", "size")}
    return items_of(communicate(*operands, **where, action=action, **options))
