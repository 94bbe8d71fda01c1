"""Rebuilds the syntax tree of a function from its code object, for Python 3.11 to 3.15.

`instructions.py` reads the bytecode as a graph of steps, and `idioms.py` simplifies that.
`expressions.py` and `statements.py` run steps on a stack of trees, `flow.py` gathers the statements
into basic blocks, and `structure.py` nests the blocks. None of them is trusted: a tree counts only
if it compiles back to the same steps.
"""

from __future__ import annotations

import ast
import warnings
from types import CodeType

from anfora.frontend.source.decompile.functions import function_of
from anfora.frontend.source.decompile.instructions import UnreadableError, is_same_code


def decompile(code: CodeType) -> ast.FunctionDef | ast.Lambda | None:
    """The syntax tree of a code object, or None if it cannot be rebuilt.

    The tree has the code's own positions. It lacks defaults, which a function object holds.
    """
    try:
        tree = ast.fix_missing_locations(function_of(code))
        return tree if is_same_code(code, _compiled(tree, code.co_freevars)) else None
    except (UnreadableError, SyntaxError):
        return None


def _compiled(tree: ast.FunctionDef | ast.Lambda, free_variables: tuple[str, ...]) -> CodeType:
    """The code of a tree, compiled within a function that binds its free variables."""
    module = ast.parse("def enclosing(): pass")
    (enclosing,) = module.body
    assert isinstance(enclosing, ast.FunctionDef)
    enclosing.args.args = [ast.arg(name) for name in free_variables]
    enclosing.body = [ast.Expr(tree) if isinstance(tree, ast.Lambda) else tree]
    if isinstance(tree, ast.FunctionDef) and tree.name not in free_variables:
        enclosing.body.insert(0, ast.Global([tree.name]))
    with warnings.catch_warnings(action="ignore"):
        try:
            code = compile(ast.fix_missing_locations(module), "", "exec", dont_inherit=True)
        except (TypeError, ValueError) as error:
            raise UnreadableError(str(error)) from error
    for _ in range(2):
        code = next(item for item in code.co_consts if isinstance(item, CodeType))
    return code
