"""`unpack_columns`: the rows of a private list of numbers or small arrays become plain arrays.

An array needs no companion in a derivative, and an append of a small array allocates nothing.
"""

from __future__ import annotations

from anfora.analysis.aliases import Aliases, Group
from anfora.analysis.boundaries import Boundary, boundaries
from anfora.analysis.nesting import is_in_budgeted_loop, is_loop_or_branch, site_of
from anfora.ir import Apply, Builder, Constant, Node, Parameter, Program
from anfora.ir.types import Ref, Table, Tuple, Type, is_scalar
from anfora.ops.arrays.creation import broadcast_to
from anfora.ops.arrays.memory import load, ref, store
from anfora.ops.arrays.views import element_at, with_type
from anfora.ops.containers import make_tuple, tuple_getitem
from anfora.ops.tables import column, fetch, new_table, place
from anfora.optimizer.rewriter import rewrite
from anfora.optimizer.tuples import erase_tuple

_MOST_ELEMENTS = 64


def unpack_columns(program: Program) -> int:
    """A table that stays within one function becomes an array for each field."""
    made = [x for x in program.nodes() if x.op is new_table and all(map(is_flat, x.type.fields))]
    if not made:
        return 0
    aliases = Aliases(program)
    groups = [x for x in dict.fromkeys(map(aliases.group, made)) if _is_private(x, aliases)]
    # A rerun must be able to tell a list's new rows from other arrays. See Note [Reruns].
    rerun = {aliases.group(x) for x in made if x.attrs.get("grows") and is_in_budgeted_loop(x)}
    groups = [x for x in groups if x not in rerun]
    tables = {base: None for group in groups for base in group.bases}
    crossed = [x for x in boundaries(program) if _sends_any(x, tables)] if tables else []
    users = [user for table in tables for user in table.uses if user.op in (column, fetch, place)]
    for table in tables:
        _as_tuple(table)
    for user in users:
        with Builder(user):
            user.replace_with(_on_array(user))
    for boundary in crossed:
        boundary.send(lambda _: ())  # Brings its types up to date.
    if tables:
        erase_tuple(program)
        rewrite(program, [])
    return len(groups)


def is_flat(field: Type) -> bool:
    """Whether a field of all the records would make one array."""
    return is_scalar(field) or (isinstance(field, Ref) and 0 < (field.size or 0) <= _MOST_ELEMENTS)


def _sends_any(boundary: Boundary, tables: dict[Node, None]) -> bool:
    return any(x in tables for sender, start in boundary.senders for x in sender.args[start:])


def _is_private(group: Group, aliases: Aliases) -> bool:
    """Whether the tables pass only through loops and branches, and their arrays may be copied."""
    for table in group.bases:
        if isinstance(table, Parameter):
            is_local = is_loop_or_branch(site_of(table.graph))
        else:
            assert isinstance(table, Apply)
            is_result = table.op is tuple_getitem and is_loop_or_branch(table.args[0])
            is_local = is_result or table.op is new_table
        if not (is_local and isinstance(table.type, Table)):
            return False
        for user in table.uses:
            is_access = user.op in (column, fetch, place) and table not in user.args[1:]
            site = site_of(user.graph) if user is user.graph.output else user
            if not (is_access or is_loop_or_branch(site)):
                return False
    held = [aliases.group(x) for x in group.held.values()]
    return all(x.is_sealed and not (x.results or x.is_exposed) for x in held)


def _as_tuple(table: Node) -> None:
    """Put a tuple of arrays in a table's place. Its users are still to be mended."""
    fields = table.type.fields
    arrays = [Ref(x.dtype, (None, *x.shape)) for x in fields]
    if isinstance(table, Apply) and table.op is new_table:
        with Builder(table):
            zeros = (broadcast_to(Constant(0, x.dtype), [*table.args, *x.shape]) for x in fields)
            pairs = zip(zeros, arrays, strict=True)
            table.replace_with(make_tuple(*(with_type(ref(x), type_) for x, type_ in pairs)))
    else:
        table.type, table.is_settled = Tuple(tuple(arrays)), False


def _on_array(access: Apply) -> Node:
    array = tuple_getitem(access.args[0], index=access.attrs["field"])
    if access.op is column:
        return array
    row = element_at(array, access.args[1:2])
    if access.op is place:
        return store(row, load(access.args[2]))
    return with_type(ref(load(row)), access.type)
