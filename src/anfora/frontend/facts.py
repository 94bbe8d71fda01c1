"""What enclosing branches have decided, and the options of a choice that this rules out."""

from __future__ import annotations

from anfora.frontend.trace import current
from anfora.frontend.values import Choice, Number, Value
from anfora.ir import Apply, Node
from anfora.ops.logic import bitwise_and, bitwise_or, invert


def consequences(condition: Node, outcome: bool) -> dict[Node, bool]:
    found: dict[Node, bool] = {}
    pending = [(condition, outcome)]
    while pending:
        node, outcome = pending.pop()
        if node not in found:
            found[node] = outcome
            pending += current().implications.get((node, outcome), {}).items()
            if isinstance(node, Apply) and node.op is invert:
                pending.append((node.args[0], not outcome))
            elif isinstance(node, Apply) and node.op is (bitwise_and if outcome else bitwise_or):
                pending += [(arg, outcome) for arg in node.args]
    return found


def _decided(flag: Value) -> Value:
    """A bool, if it is known here."""
    if not isinstance(flag, Number):
        return flag
    node, is_inverted = flag.node, False
    if isinstance(node, Apply) and node.op is invert:
        node, is_inverted = node.args[0], True
    known = current().facts.get(node)
    return flag if known is None else known != is_inverted


def narrowed(value: Value) -> Value:
    if not isinstance(value, Choice):
        return value
    pairs = [
        (flag, option)
        for flag, option in zip(map(_decided, value.flags), value.options, strict=True)
        if flag is not False
    ]
    for flag, option in pairs:
        if flag is True or len(pairs) == 1:
            return option
    return Choice(*map(tuple, zip(*pairs, strict=True))) if pairs else value.options[0]
