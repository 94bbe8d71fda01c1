"""`expand_replays`: a `replay` becomes a copy of the recorded graph, run on copies of memory."""

from __future__ import annotations

from anfora.analysis.aliases import Aliases
from anfora.analysis.captures import Captures
from anfora.analysis.nesting import site_of, splice, statement_in
from anfora.errors import CompileError
from anfora.ir import Apply, Builder, Program
from anfora.ops.containers import make_tuple, tuple_getitem
from anfora.ops.transforms import record, replay
from anfora.ops.views import with_type


def expand_replays(program: Program) -> int:
    """Run each recorded graph in place, and a copy of it at each replay."""
    count = 0
    while sites := [node for node in program.nodes() if node.op is record]:
        _expand(sites[-1], Aliases(program))  # It has no other within it.
        count += 1
    return count


def _expand(site: Apply, aliases: Aliases) -> None:
    captures = Captures.of(site, aliases)
    tokens = (x for x in site.uses if x.op is tuple_getitem and x.attrs["index"] == 0)
    replays = [user for token in tokens for user in token.uses]
    if any(user.op is not replay for user in replays):
        cause = "this pullback cannot be passed on through a loop, a branch or recursion"
        raise CompileError(cause, site.position, "Call it in the function that made it.")
    if replays and captures.communicates:
        raise CompileError(
            "this derivative runs the function again, but the function communicates",
            site.position,
            "Use grad, jvp or hvp.",
        )
    if replays and (captures.is_entangled or _sees_changing_table(site, captures, aliases)):
        raise CompileError(
            "this derivative runs the function again, but the function uses a container that "
            "changes, or writes to memory that it has under two names",
            site.position,
            "Pass it a copy, or an array.",
        )
    with Builder(site):
        contents = captures.contents()
    for user in replays:
        with Builder(user):
            results, _ = captures.run_copy(contents, user.args[1:], is_quiet=True)
            user.replace_with(with_type(results[0], user.type))
    with Builder(site):
        site.replace(make_tuple(0, *splice(captures.region, list(site.args[1:]), site)))
    site.remove()


def _sees_changing_table(site: Apply, captures: Captures, aliases: Aliases) -> bool:
    def is_earlier(write: Apply) -> bool:
        statement: Apply | None = site
        while statement is not None:
            if (other := statement_in(statement.graph, write)) is not None:
                return aliases.is_before(other, statement)
            statement = site_of(statement.graph)
        return False

    memory = [*captures.tables, *aliases.held_by(captures.tables)]
    return not all(is_earlier(write) for node in memory for write in aliases.group(node).writes)
