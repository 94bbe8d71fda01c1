"""Lets a variable's own copy of a pandas object take numbers that a derivative passes through.

    table = table.copy()
    table["fit"] = model(p)

CPython's object cannot hold such numbers, so the variable is given an adopted one in its place: see
Note [Array-likes]. That is only right if nothing else leads to the real object. So it must be new,
and the code between the two statements may only have looked into it.
"""

from __future__ import annotations

import ast

from anfora.frontend.python import array_likes
from anfora.frontend.state.trace import current
from anfora.frontend.state.values import Host, Value
from anfora.frontend.syntax.frames import Frame

_INDEXERS = ("loc", "iloc", "at", "iat")
_LABELS = ("index", "columns", "shape")


def adopt_target(frame: Frame, target: ast.expr, value: Value) -> bool:
    """Called before `value` goes into `x[key]`, `x.loc[key]` or, by an operator, `x` itself.

    Gives whether the variable has been assigned.
    """
    owner = target.value if isinstance(target, ast.Subscript) else target
    if isinstance(owner, ast.Attribute) and owner.attr in _INDEXERS:
        owner = owner.value
    if not (isinstance(owner, ast.Name) and owner.id in frame.own):
        return False
    real = frame.own[owner.id].value
    handle = getattr(real.handle, "node", None) if isinstance(real, Host) else None
    making = current().new_array_likes.get(handle)
    if not (making and array_likes.may_be_active([value])):
        return False
    if is_private := _is_only_name(frame.definition.node, owner, making, real.cls):
        frame.write(owner.id, array_likes.adopted(real))
    return is_private


def _is_only_name(function: ast.AST, name: ast.Name, making: ast.expr, cls: type) -> bool:
    """Whether the variable was assigned `making`, and has been handed to nothing since."""
    parents = {child: node for node in ast.walk(function) for child in ast.iter_child_nodes(node)}
    binding = parents.get(making)
    if not isinstance(binding, ast.Assign) or list(map(ast.unparse, binding.targets)) != [name.id]:
        return False
    blocks = (x for _, x in ast.iter_fields(parents[binding]) if isinstance(x, list))
    block = next(x for x in blocks if binding in x)
    after = block[block.index(binding) + 1 :]
    last = next((n for n, x in enumerate(after) if name in ast.walk(x)), None)
    if last is None:
        return False
    local_functions = (x for x in parents if isinstance(x, (ast.FunctionDef, ast.Lambda)))
    between = (node for x in (*after[: last + 1], *local_functions) for node in ast.walk(x))

    def only_looks(use: ast.expr) -> bool:
        parent = parents[use]
        if isinstance(parent, ast.Attribute):
            is_column = not hasattr(cls, parent.attr)
            is_indexed = parent.attr in _INDEXERS and isinstance(parents[parent], ast.Subscript)
            return is_column or is_indexed or parent.attr in _LABELS
        if isinstance(parent, ast.Call):
            return ast.unparse(parent.func) == "len"
        return isinstance(parent, (ast.Subscript, ast.BinOp, ast.Compare, ast.UnaryOp))

    uses = (x for x in between if isinstance(x, ast.Name) and x.id == name.id)
    return all(only_looks(x) for x in uses if isinstance(x.ctx, ast.Load))
