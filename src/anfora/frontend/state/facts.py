"""What enclosing branches have decided, and the options of a choice that this rules out."""

from __future__ import annotations

from typing import Any

from anfora.frontend.state.trace import current
from anfora.frontend.state.values import Choice, Mixed, Number, Value, tag_of
from anfora.ir import Apply, Constant, Node, constant_of
from anfora.ops.elementwise.logic import bitwise_and, bitwise_or, equal, invert, where


def consequences(condition: Node, outcome: bool) -> dict[Node, bool]:
    """The truths of all the conditions that follow if this one has this outcome, itself too."""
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
    """The flag as a constant bool if the enclosing branches decide it, or else as it is."""
    if not isinstance(flag, Number):
        return flag
    node, is_inverted = flag.node, False
    if isinstance(node, Apply) and node.op is invert:
        node, is_inverted = node.args[0], True
    known = current().facts.get(node)
    return flag if known is None else known != is_inverted


def picked_by(tag: Node) -> tuple[Node, ...] | None:
    """The operands of `where(condition, a, b)`, if a tag is that and `a` and `b` are constants."""
    args = tag.args if isinstance(tag, Apply) and tag.op is where else None
    return args if args and all(isinstance(arg, Constant) for arg in args[1:]) else None


def _possible_tags(mixed: Mixed) -> set[Any]:
    if (picked := picked_by(mixed.tag)) and isinstance(
        truth := _decided(Number(picked[0], True)), bool
    ):
        return {constant_of(picked[1 if truth else 2])}
    tags, facts = set(map(tag_of, mixed.options)), current().facts
    for test in mixed.tag.uses:
        if test.op is equal and test in facts:
            tested = {constant_of(test.args[1])}
            tags = tags & tested if facts[test] else tags - tested
    return tags


def narrowed(value: Value) -> Value:
    """A choice or mixed number without the options that the enclosing branches rule out."""
    if isinstance(value, Mixed):
        tags = _possible_tags(value)
        return value if len(tags) == len(value.options) else value.among(tags)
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
