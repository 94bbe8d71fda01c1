"""Running code again: a `replay` is a copy of the recorded graph, run on copies of memory."""

from __future__ import annotations

from anfora.analysis.aliases import Aliases
from anfora.analysis.captures import Captures
from anfora.analysis.nesting import site_of, splice, statement_in
from anfora.errors import CompileError
from anfora.ir import Apply, Builder, Graph, Node, Program
from anfora.ir.types import Ref
from anfora.ops.arrays.views import with_type
from anfora.ops.callback import calls_back, journal
from anfora.ops.containers import items_of, make_tuple, tuple_getitem
from anfora.ops.control import grad, graphs_run_by, reaches_outside
from anfora.ops.differentiation.transforms import is_differentiated, jvp, record, replay


def open_journals(program: Program) -> int:
    """Keep what callbacks give for as long as the derivative around them may run them again."""
    derivatives = (node for node in program.nodes() if node.op in (grad, jvp, record))
    sites = [node for node in derivatives if any(map(calls_back, graphs_run_by(node)))]
    for site in sites:
        with Builder(site):
            journal(0, action="open")
        with Builder(site.graph.output if site.op is record else site.next, site.position):
            journal(0, action="close")
    return len(sites)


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
    if _is_needless(site, captures, aliases):
        for read in list(site.uses):
            read.remove()
    else:
        with Builder(site):
            site.replace(make_tuple(0, *_first_run(site, captures.region, bool(replays))))
    site.remove()


def _is_needless(site: Apply, captures: Captures, aliases: Aliases) -> bool:
    """Whether the replays do all that the first run would be noticed for."""
    if not site.attrs.get("is_replayed") or any(x.uses for x in site.uses):
        return False
    inside = set(captures.region.reachable())
    given = (x for x in (*site.args[1:], *captures.bases) if isinstance(x.type, Ref))
    writes = any(write.graph in inside for x in given for write in aliases.group(x).writes)
    return not (
        writes or captures.tables or any(map(reaches_outside, Program(captures.region).nodes()))
    )


def _first_run(site: Apply, region: Graph, is_replayed: bool) -> list[Node]:
    """Run the recorded graph in place, and give its results.

    It takes the custom rules that the replays will, so that the journal has all their callbacks.
    """
    has_rules = any(node.op is is_differentiated for node in Program(region).nodes())
    if is_replayed and has_rules and calls_back(region):
        return items_of(jvp(region, *site.args[1:], outputs=1, directions=0))
    return splice(region, list(site.args[1:]), site)


def _sees_changing_table(site: Apply, captures: Captures, aliases: Aliases) -> bool:
    """Whether a captured table, or what it holds, may be written once the record has begun."""

    def is_earlier(write: Apply) -> bool:
        statement: Apply | None = site
        while statement is not None:
            if (other := statement_in(statement.graph, write)) is not None:
                return aliases.is_before(other, statement)
            statement = site_of(statement.graph)
        return False

    memory = [*captures.tables, *aliases.held_by(captures.tables)]
    return not all(is_earlier(write) for node in memory for write in aliases.group(node).writes)
