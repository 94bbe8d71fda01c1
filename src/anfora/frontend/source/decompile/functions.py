"""The tree of a whole code object: a definition, a lambda or a comprehension."""

from __future__ import annotations

import ast
import dis
import inspect
from types import CodeType
from typing import Any

from anfora.frontend.source.decompile.expressions import is_none
from anfora.frontend.source.decompile.flow import Flow
from anfora.frontend.source.decompile.idioms import first_loop, loop_alone, simplified
from anfora.frontend.source.decompile.instructions import Step, UnreadableError, read
from anfora.frontend.source.decompile.statements import Machine
from anfora.frontend.source.decompile.structure import Structurer

_COMPREHENSIONS: dict[str, Any] = {
    **dict.fromkeys(("<listcomp>", "BUILD_LIST"), ast.ListComp),
    **dict.fromkeys(("<setcomp>", "BUILD_SET"), ast.SetComp),
    **dict.fromkeys(("<dictcomp>", "BUILD_MAP"), ast.DictComp),
    "<genexpr>": ast.GeneratorExp,
}


def function_of(code: CodeType) -> ast.FunctionDef | ast.Lambda:
    """The tree of a function's or lambda's code. It raises `UnreadableError` if there is none."""
    body = _statements(simplified(read(code)))
    where: Any = {"lineno": code.co_firstlineno, "end_lineno": code.co_firstlineno}
    where |= {"col_offset": 0, "end_col_offset": 0}
    if code.co_name != "<lambda>":
        if isinstance(body[-1], ast.Return) and is_none(body[-1].value):
            body[-1].value = None
        body[:0] = _declarations(code)
        where["type_params"] = []
        return ast.FunctionDef(code.co_name, _parameters(code), body, [], **where)
    match body:
        case [ast.Return(value=ast.expr() as value)]:
            return ast.Lambda(_parameters(code), value, **where)
    raise UnreadableError("a lambda with statements")


def _statements(first: Step, *stack: ast.expr) -> list[ast.stmt]:
    machine = Machine(first, _Nested())
    machine.stack += stack
    return Structurer(Flow(first, machine).blocks()).statements()


def _parameters(code: CodeType) -> ast.arguments:
    names = map(ast.arg, code.co_varnames)
    positional = [next(names) for _ in range(code.co_argcount)]
    keyword_only = [next(names) for _ in range(code.co_kwonlyargcount)]
    flags = inspect.CO_VARARGS, inspect.CO_VARKEYWORDS
    star, double_star = (next(names) if code.co_flags & flag else None for flag in flags)
    only, either = positional[: code.co_posonlyargcount], positional[code.co_posonlyargcount :]
    return ast.arguments(
        only, either, star, keyword_only, [None] * len(keyword_only), double_star, []
    )


def _declarations(code: CodeType) -> list[ast.stmt]:
    """The `global` and `nonlocal` statements that the code's stores imply."""
    written = [x for x in dis.get_instructions(code) if x.opname.startswith(("STORE", "DELETE"))]
    globals_ = {x.argval for x in written if x.opname.endswith("GLOBAL")}
    cells = {x.argval for x in written if x.opname.endswith("DEREF")} & {*code.co_freevars}
    declarations = ast.Global(sorted(globals_)), ast.Nonlocal(sorted(cells))
    return [declaration for declaration in declarations if declaration.names]


class _Nested:
    """Implements `Nested` of `statements.py`, which cannot import this module."""

    def function(self, code: CodeType) -> Any:
        if code.co_name in _COMPREHENSIONS:
            return self.comprehension(code.co_name, loop_alone(first_loop(read(code))))
        return function_of(code)

    def comprehension(self, name: str, loop: Step) -> Any:
        body, generators = _statements(loop, ast.Constant(None)), []
        while True:
            match body:
                case [ast.For(target=target, iter=iterable, body=body, orelse=[])]:
                    generators.append(ast.comprehension(target, iterable, [], 0))
                case [ast.If(test=test, body=body, orelse=[])]:
                    generators[-1].ifs.append(test)
                case [ast.Expr(value=ast.Yield(value=ast.Dict(keys=[key], values=[value])))] if (
                    _COMPREHENSIONS[name] is ast.DictComp
                ):
                    return _COMPREHENSIONS[name](key, value, generators)
                case [ast.Expr(value=ast.Yield(value=item))]:
                    return _COMPREHENSIONS[name](item, generators)
                case _:
                    raise UnreadableError("a comprehension with statements")
