"""Refuses programs that could tell whether NumPy gave a view or a copy.

Where NumPy may give either, the front end makes a copy and marks it with the op `view_or_copy`.
"""

from __future__ import annotations

from collections.abc import Iterator

from anfora.analysis.aliases import Aliases, Group, base_of
from anfora.analysis.nesting import regions_of, statement_in, with_nested
from anfora.errors import CompileError
from anfora.ir import Apply, Node, Program
from anfora.ops.arrays.memory import load, view_or_copy
from anfora.ops.arrays.sizes import dim
from anfora.ops.control import graphs_run_by


def refuse_ambiguous_writes(program: Program) -> int:
    """Where NumPy might give a view or a copy, nothing may depend on which."""
    marks = [node for node in program.nodes() if node.op is view_or_copy]
    if not marks:
        return 0
    aliases = Aliases(program)
    sources: dict[Group, list[Apply]] = {}
    for mark in marks:
        sources.setdefault(aliases.group(mark.args[1]), []).append(mark)
    for mark in marks:
        chain = [mark]  # The source may itself be such a copy.
        for link in chain:
            chain += [x for x in sources.get(aliases.group(link.args[0]), ()) if x not in chain]
        _check(chain, aliases)
    for mark in marks:
        mark.remove()
    return len(marks)


def _check(chain: list[Apply], aliases: Aliases) -> None:
    """Refuse unless a view would behave as the copy does.

    `chain` has the copy's mark, and then the marks of the copies that its source comes from.
    """
    mark, copy = chain[0], aliases.group(chain[0].args[1])
    if mark.attrs.get("is_kept"):
        if not aliases.is_final(mark.args[0], mark):
            raise CompileError(
                "this runs in CPython and keeps an array, which compiled code writes afterwards",
                mark.position,
                "Pass it a copy of the array.",
            )
        return
    if all(_is_last_use(link, aliases) for link in chain) or _is_read_at_once(chain, aliases):
        return
    if not all(aliases.is_final(side, mark) for side in mark.args):
        raise CompileError(
            "whether this gives a view or a copy depends on the array's layout in memory, "
            "and one of the two is written afterwards",
            mark.position,
            "Call .copy() on the array first.",
        )
    groups = (aliases.group(link.args[0]) for link in chain)
    if (copy.results or copy.is_exposed) and any(
        x.inputs or x.results or x.is_exposed for x in groups
    ):
        raise CompileError(
            "NumPy may give a view here, and the caller would get a copy instead",
            mark.position,
            "Call .copy() on the result.",
        )


def _users(reference: Node) -> Iterator[Apply]:
    """What uses the reference or its views, other than to make a view."""
    for user in reference.uses:
        yield from _users(user) if user.op.is_view else [user]


def _is_read_at_once(chain: list[Apply], aliases: Aliases) -> bool:
    """Whether the copy is only read, and for the last time before its source is next written."""
    mark, sources = chain[0], {aliases.group(link.args[0]) for link in chain}
    users = [user for user in _users(base_of(mark.args[1])) if user is not mark]
    if not all(user.op in (load, dim) for user in users):
        return False
    pending, node = {statement_in(mark.graph, x) for x in users if x.op is load}, mark
    while pending and (node := node.next) is not mark.graph.output:
        for step in with_nested([node]):
            is_opaque = graphs_run_by(step) != tuple(regions_of(step))
            if is_opaque or any(aliases.group(target) in sources for target in step.written):
                return False
        pending.discard(node)
    return not pending


def _is_last_use(mark: Apply, aliases: Aliases) -> bool:
    """Whether the source is a temporary that only this copy is made of, and that then dies."""
    base, group = base_of(mark.args[0]), aliases.group(mark.args[0])
    if len(group.bases) > 1 or group.inputs or group.placings or base.graph is not mark.graph:
        return False
    if not aliases.is_root(base):
        return False
    for user in _users(base):
        if user.op is view_or_copy and base_of(user.args[0]) is base:
            if user is not mark:
                return False
        elif user.op is not dim and not aliases.is_before(statement_in(mark.graph, user), mark):
            return False
    return True
