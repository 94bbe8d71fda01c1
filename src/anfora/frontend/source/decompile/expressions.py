"""The instructions that build expressions, run on a stack of syntax trees."""

from __future__ import annotations

import ast
from typing import Any, TypeVar

from anfora.frontend.source.decompile.instructions import Step

Tree = TypeVar("Tree", bound=ast.AST)

NULL = object()
"""What CPython pushes for a call that has no `self`."""
LOAD, STORE = ast.Load(), ast.Store()

_BINARY = {
    "+": ast.Add,
    "-": ast.Sub,
    "*": ast.Mult,
    "/": ast.Div,
    "//": ast.FloorDiv,
    "%": ast.Mod,
    "**": ast.Pow,
    "@": ast.MatMult,
    "<<": ast.LShift,
    ">>": ast.RShift,
    "&": ast.BitAnd,
    "|": ast.BitOr,
    "^": ast.BitXor,
}
_UNARY = {"NEGATIVE": ast.USub, "POSITIVE": ast.UAdd, "INVERT": ast.Invert, "NOT": ast.Not}
_COMPARISONS: dict[str, dict[Any, type[ast.cmpop]]] = {
    "COMPARE_OP": {
        "<": ast.Lt,
        "<=": ast.LtE,
        ">": ast.Gt,
        ">=": ast.GtE,
        "==": ast.Eq,
        "!=": ast.NotEq,
    },
    "IS_OP": {0: ast.Is, 1: ast.IsNot},
    "CONTAINS_OP": {0: ast.In, 1: ast.NotIn},
}
_CONVERSIONS = (-1, ord("s"), ord("r"), ord("a"))


def is_none(node: object) -> bool:
    return isinstance(node, ast.Constant) and node.value is None


class ExpressionStack:
    """A stack of trees. A method in capitals runs the step so named, and its result is pushed."""

    def __init__(self, first: Step) -> None:
        self.step = first
        self.stack: list[Any] = []
        self.copied: set[object] = set()
        """Values that were on the stack twice. Dropping one of them is no statement."""
        self._keywords: tuple[str, ...] = ()
        self._unfinished_chains: set[ast.AST] = set()
        self._in_place: set[ast.AST] = set()

    def located(self, node: Tree) -> Tree:
        """The node, given the present step's position unless it has one."""
        line, end_line, column, end_column = self.step.place
        if line is not None and not hasattr(node, "lineno"):
            where = {"lineno": line, "end_lineno": end_line or line}
            vars(node).update(where, col_offset=column or 0, end_col_offset=end_column or 0)
        return node

    def pop(self, count: int) -> list[Any]:
        """Pop `count` items, and give them in the order in which they were pushed."""
        return [self.stack.pop() for _ in range(count)][::-1]

    def PUSH_NULL(self, _: None) -> object:
        return NULL

    def COPY(self, depth: int) -> Any:
        self.copied.add(self.stack[-depth])
        return self.stack[-depth]

    def SWAP(self, depth: int) -> None:
        self.stack[-1], self.stack[-depth] = self.stack[-depth], self.stack[-1]

    def GET_ITER(self, _: None) -> None:
        """A loop is given the iterable itself."""

    def LOAD_CONST(self, value: Any) -> ast.expr:
        if isinstance(value, slice):
            parts = (value.start, value.stop, value.step)
            bounds = (None if part is None else self.LOAD_CONST(part) for part in parts)
            return self.located(ast.Slice(*bounds))
        if not isinstance(value, (tuple, frozenset)):
            return self.located(ast.Constant(value))
        items = [self.LOAD_CONST(item) for item in value]
        return self.located(ast.Tuple(items, LOAD) if isinstance(value, tuple) else ast.Set(items))

    def LOAD_FAST(self, name: str) -> ast.expr:
        return ast.Name(name, LOAD)

    LOAD_GLOBAL = LOAD_BUILTIN = LOAD_DEREF = LOAD_CLOSURE = LOAD_FAST

    def LOAD_ATTR(self, name: str) -> ast.expr:
        return ast.Attribute(self.stack.pop(), name, LOAD)

    def LOAD_SUPER_ATTR(self, arg: tuple[str, bool]) -> ast.expr:
        (name, has_arguments), (function, *arguments) = arg, self.pop(3)
        return ast.Attribute(ast.Call(function, arguments * has_arguments, []), name, LOAD)

    def BINARY_SUBSCR(self, _: None) -> ast.Subscript:
        container, index = self.pop(2)
        return ast.Subscript(container, index, LOAD)

    def BUILD_SLICE(self, count: int) -> ast.expr:
        parts = list(map(self._unfolded, self.pop(count)))
        lower, upper = (None if is_none(bound) else bound for bound in parts[:2])
        return self.located(ast.Slice(lower, upper, *parts[2:]))

    def _unfolded(self, bound: ast.expr) -> ast.expr:
        """A negative number as it is typed. Python 3.14 would make a constant of the slice."""
        if isinstance(bound, ast.Constant) and isinstance(bound.value, int) and bound.value < 0:
            return self.located(ast.UnaryOp(ast.USub(), self.LOAD_CONST(-bound.value)))
        return bound

    def BINARY_SLICE(self, _: None) -> ast.Subscript:
        self.stack.append(self.BUILD_SLICE(2))
        return self.BINARY_SUBSCR(None)

    def BINARY_OP(self, symbol: str) -> ast.expr:
        left, right = self.pop(2)
        node = ast.BinOp(left, _BINARY[symbol.removesuffix("=")](), right)
        if symbol.endswith("="):
            self._in_place.add(node)
        return node

    def UNARY_NOT(self, _: None) -> ast.expr:
        return ast.UnaryOp(_UNARY[self.step.op.removeprefix("UNARY_")](), self.stack.pop())

    UNARY_NEGATIVE = UNARY_POSITIVE = UNARY_INVERT = UNARY_NOT

    def COMPARE_OP(self, arg: Any) -> ast.expr:
        return self._compare(self.step.op, arg)

    IS_OP = CONTAINS_OP = COMPARE_OP

    def LINK(self, arg: tuple[str, Any]) -> ast.expr:
        """A comparison in a chain, which the next one extends. `idioms.py` makes this step."""
        self._unfinished_chains.add(node := self._compare(*arg))
        return node

    def _compare(self, op: str, arg: Any) -> ast.expr:
        (left, right), operator = self.pop(2), _COMPARISONS[op][arg]()
        if left in self._unfinished_chains:
            return ast.Compare(left.left, [*left.ops, operator], [*left.comparators, right])
        return ast.Compare(left, [operator], [right])

    def BUILD_TUPLE(self, count: int) -> ast.expr:
        return ast.Tuple(self.pop(count), LOAD)

    def BUILD_LIST(self, count: int) -> ast.expr:
        return ast.List(self.pop(count), LOAD)

    def BUILD_SET(self, count: int) -> ast.expr:
        return ast.Set(self.pop(count))

    def BUILD_MAP(self, count: int) -> ast.expr:
        items = self.pop(2 * count)
        return ast.Dict(items[::2], items[1::2])

    def BUILD_CONST_KEY_MAP(self, count: int) -> ast.expr:
        keys = self.stack.pop().elts
        return ast.Dict(keys, self.pop(count))

    def LIST_TO_TUPLE(self, _: None) -> ast.expr:
        return ast.Tuple(self.stack.pop().elts, LOAD)

    def LIST_EXTEND(self, _: int) -> None:
        more, items = self.stack.pop(), self.stack[-1].elts
        is_folded = not items and isinstance(more, (ast.Tuple, ast.Set))
        items += more.elts if is_folded else [self.located(ast.Starred(more, LOAD))]

    SET_UPDATE = LIST_EXTEND

    def DICT_UPDATE(self, _: int) -> None:
        more, display = self.stack.pop(), self.stack[-1]
        display.keys += more.keys if isinstance(more, ast.Dict) else [None]
        display.values += more.values if isinstance(more, ast.Dict) else [more]

    def DICT_MERGE(self, depth: int) -> None:
        """Merge a call's keywords. A display that is no run of `name=value` stays whole."""
        keys = getattr(self.stack[-1], "keys", ())
        if not all(isinstance(key, ast.Constant) for key in keys):
            self.stack[-1] = ast.Dict([None], [self.stack[-1]])
        self.DICT_UPDATE(depth)

    def FORMAT_VALUE(self, flags: int) -> ast.expr:
        specification = self._joined([self.stack.pop()]) if flags & 4 else None
        value = self.stack.pop()
        if not isinstance(value, ast.FormattedValue):
            value = self.located(ast.FormattedValue(value, _CONVERSIONS[flags & 3]))
        value.format_spec = specification
        return ast.JoinedStr([value])

    def CONVERT_VALUE(self, conversion: int) -> ast.expr:
        return ast.FormattedValue(self.stack.pop(), _CONVERSIONS[conversion])

    def FORMAT_SIMPLE(self, _: None) -> ast.expr:
        return self.FORMAT_VALUE(0)

    def FORMAT_WITH_SPEC(self, _: None) -> ast.expr:
        return self.FORMAT_VALUE(4)

    def BUILD_STRING(self, count: int) -> ast.expr:
        return self._joined(self.pop(count))

    def _joined(self, parts: list[ast.expr]) -> ast.expr:
        lists = (x.values if isinstance(x, ast.JoinedStr) else [x] for x in parts)
        return self.located(ast.JoinedStr([part for values in lists for part in values]))

    def YIELD_VALUE(self, _: object) -> ast.expr:
        return ast.Yield(self.stack.pop())

    def YIELD_FROM(self, _: None) -> ast.expr:
        return ast.YieldFrom(self.stack.pop())

    def KW_NAMES(self, names: tuple[str, ...]) -> None:
        self._keywords = names

    def CALL_KW(self, count: int) -> Any:
        self._keywords = tuple(name.value for name in self.stack.pop().elts)
        return self.CALL(count)

    def CALL(self, count: int) -> Any:
        function, *arguments = (item for item in self.pop(count + 2) if item is not NULL)
        names, self._keywords = self._keywords, ()
        positional = len(arguments) - len(names)
        keywords = list(map(ast.keyword, names, arguments[positional:]))
        return self._called(ast.Call(function, arguments[:positional], keywords))

    def _called(self, call: ast.Call) -> Any:
        return call

    def CALL_FUNCTION_EX(self, has_keywords: int) -> ast.expr:
        named: Any = self.stack.pop() if has_keywords else NULL
        named = ast.Dict([], []) if named is NULL else named
        function, arguments = (item for item in self.pop(3) if item is not NULL)
        keywords = [
            ast.keyword(k and k.value, v) for k, v in zip(named.keys, named.values, strict=True)
        ]
        is_display = isinstance(arguments, ast.Tuple)
        return ast.Call(
            function, arguments.elts if is_display else [ast.Starred(arguments, LOAD)], keywords
        )
