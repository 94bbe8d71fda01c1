"""Interprets expressions, and assignments to their targets."""

from __future__ import annotations

import ast
import itertools
import operator
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from types import NoneType
from typing import Any

from anfora.frontend.flow.branches import IsLive, always_live, branch, nothing
from anfora.frontend.flow.choices import with_options
from anfora.frontend.flow.fallbacks import host_for, left_to_host, or_on_host, unless_cold
from anfora.frontend.flow.loops import LoopControl
from anfora.frontend.numpy.indexing import get_subscript, set_subscript
from anfora.frontend.python import array_likes, containers, host_objects
from anfora.frontend.python.attributes import get_attribute
from anfora.frontend.python.conditions import negated, truth
from anfora.frontend.python.container_subclasses import as_plain_mapping
from anfora.frontend.python.identity import is_identical
from anfora.frontend.python.iteration import Body, collect, for_each, is_long, new_iterator, unpack
from anfora.frontend.python.membership import contains
from anfora.frontend.python.objects import set_field, special_method
from anfora.frontend.python.operators import OPERATORS, apply_operator
from anfora.frontend.python.text import formatted, id_as_text, joined, simplest_text
from anfora.frontend.source.scopes import FunctionNode, assigned, names_in_closures
from anfora.frontend.state import size_limits
from anfora.frontend.state.checks import throw
from anfora.frontend.state.hosting import join_fields
from anfora.frontend.state.refusals import constant, refuse, usable
from anfora.frontend.state.trace import call, contents, current, new_container, new_list
from anfora.frontend.state.values import (
    MAPPINGS,
    UNBOUND,
    UNUSED,
    Array,
    Cell,
    Choice,
    Closure,
    Host,
    Number,
    Value,
    describe,
    is_one_of,
    is_resizable,
)
from anfora.frontend.syntax.frames import Frame
from anfora.frontend.syntax.private_copies import adopt_target
from anfora.ir import active_builder
from anfora.library.core.registry import SUBSCRIPTS
from anfora.library.python import sequences

_CONSTRUCTS = {
    "TryStar": "`except*`",
    "ClassDef": "a class definition",
    "Delete": "`del` of a tuple or list of targets",
    "Yield": "the value of a `yield`",
}


def refuse_syntax(node: ast.AST) -> Value:
    name = type(node).__name__
    refuse(
        f"{_CONSTRUCTS.get(name, name)} is not supported in compiled code",
        "Move it out of the compiled function.",
    )


def get_item(value: Value, key: Value) -> Value:
    """`value[key]`."""
    if isinstance(value, Choice) or (isinstance(key, Choice) and not is_resizable(value)):
        return with_options([value, key], get_item)
    if isinstance(value, Array):
        return get_subscript(value, array_likes.as_plain(key, value))
    if method := special_method(value, "__getitem__"):
        return call(method, key)
    if isinstance(value, Host):
        return host_objects.read_item(operator.getitem, value, key)
    if function := SUBSCRIPTS.get(type(value)):
        return call(function, value, key)
    return containers.get_item(value, key)


def set_item(target: Value, key: Value, value: Value) -> None:
    """`target[key] = value`."""
    if dialect := current().frame.dialect:
        dialect.check_store(target, key, value)
    if isinstance(target, Choice) or (isinstance(key, Choice) and isinstance(target, Array)):
        with_options([target, key], lambda container, at: set_item(container, at, value))
    elif isinstance(target, Array):
        with_options([value], partial(_set_subscript, target, key))
    elif method := special_method(target, "__setitem__"):
        call(method, key, value)
    elif isinstance(target, Host):
        host_for(target).call(operator.setitem, (target, key, value), gives=NoneType)
    else:
        containers.set_item(target, key, value)


def _set_subscript(array: Array, key: Value, value: Value) -> None:
    key, value = array_likes.as_plain((key, value), array)
    if isinstance(value, Host):
        host_for(value).array_of(value, partial(set_subscript, array, key))
    else:
        set_subscript(array, key, value)


def set_attribute(target: Value, name: str, value: Value) -> None:
    with_options([target], lambda option: set_field(option, name, value))


class Evaluator:
    """Interprets expressions in a frame. A method such as `_Call` handles the syntax so named."""

    def __init__(self, frame: Frame) -> None:
        self.frame = frame
        self.discarded: ast.expr | None = None
        """The last expression whose value a statement has thrown away."""
        self._shown: ast.expr | None = None
        """The last expression whose value goes into an f-string as it is."""

    def __call__(self, node: ast.expr | None) -> Value:
        if node is None:
            return None
        self.frame.locate(node)
        trace = current()
        size_limits.NESTED_EXPRESSIONS.enforce(trace.depth)
        trace.depth += 1
        try:
            value = getattr(self, f"_{type(node).__name__}", refuse_syntax)(node)
            value = left_to_host(value) if type(value) is Cell else value
            if self.frame.dialect and isinstance(node, (ast.List, ast.Dict, ast.DictComp)):
                return self.frame.dialect.display(usable(value))
            return usable(value)
        finally:
            trace.depth -= 1

    def condition(self, node: ast.expr) -> bool | Number:
        """The truth of an expression. The operands of `and` and `or` may then be unlike."""
        if isinstance(node, ast.BoolOp):
            return self._short_circuit(node, node.values, self.condition)  # type: ignore[no-any-return]
        value = self(node)
        self.frame.locate(node)
        return self.apply(truth, bool, value)  # type: ignore[no-any-return]

    def _operands(self, node: ast.expr, *operands: ast.expr | None) -> list[Value]:
        """Evaluate the operands of `node`, then make `node` the present site again."""
        # `self(...)` would go through C, whose depth of recursion Python 3.12 limits by itself.
        values = [self.__call__(operand) for operand in operands]
        self.frame.locate(node)
        return values

    def apply(self, compiled: Callable[..., Value], real: Value, *operands: Value) -> Value:
        """`compiled(*operands)`. If the user's code is refused there, `real` runs in CPython."""
        if self.frame.definition.is_library or self.frame.dialect:
            return compiled(*operands)
        return or_on_host(partial(compiled, *operands), real, operands)

    def arm(self, syntax: object, run: Callable[[], Value]) -> Callable[[], Value]:
        """`run`, which interprets an arm of a run-time branch, but a trap if that is refused."""
        if self.frame.definition.is_library:
            return run
        return partial(unless_cold, (current().site, syntax), run)

    def branch(
        self,
        condition: bool | Number,
        arms: Sequence[Callable[[], Value]],
        liveness: Callable[[], IsLive] = lambda: always_live,
    ) -> Value:
        """An `if`. An arm may be a trap if it is refused, or if it conflicts with the other."""
        trace = current()
        if isinstance(condition, bool) or self.frame.definition.is_library or not trace.hosting:
            return branch(condition, arms[0], arms[1], liveness)
        traps = tuple((trace.hosting.experience.trapped, (trace.site, n)) for n in range(2))
        return branch(condition, self.arm(0, arms[0]), self.arm(1, arms[1]), liveness, traps=traps)

    # Assignment

    def assign(self, target: ast.expr, value: Value) -> None:
        """Interpret `target = value`."""
        self.frame.locate(target)
        if isinstance(target, ast.Name):
            self.frame.write(target.id, value)
        elif isinstance(target, ast.Subscript):
            adopt_target(self.frame, target, value)
            container, key = self._operands(target, target.value, target.slice)
            self.apply(set_item, operator.setitem, container, key, value)
        elif isinstance(target, ast.Attribute):
            (owner,) = self._operands(target, target.value)
            self.apply(set_attribute, setattr, owner, self.frame.mangled(target.attr), value)
        elif isinstance(target, (ast.Tuple, ast.List)):
            stars = (n for n, part in enumerate(target.elts) if isinstance(part, ast.Starred))
            items = unpack(value, len(target.elts), next(stars, None))
            for part, item in zip(target.elts, items, strict=True):
                self.assign(part.value if isinstance(part, ast.Starred) else part, item)

    # Names, constants and displays

    def _Constant(self, node: ast.Constant) -> Value:
        return node.value

    def _Name(self, node: ast.Name) -> Value:
        return self.frame.read(node.id)

    def _NamedExpr(self, node: ast.NamedExpr) -> Value:
        self.assign(node.target, value := self(node.value))
        return value

    def _Tuple(self, node: ast.Tuple | ast.List) -> Value:
        return tuple(self._spread(node.elts))

    def _List(self, node: ast.List) -> Value:
        parts = [(isinstance(x, ast.Starred), self._spread_lazily(x)) for x in node.elts]
        self.frame.locate(node)
        if not any(is_starred and is_long(part) for is_starred, part in parts):
            return new_list(
                [x for is_starred, part in parts for x in (part if is_starred else [part])]
            )
        groups = tuple(part if is_starred else (part,) for is_starred, part in parts)
        return call(list, call(itertools.chain.from_iterable, groups))

    def _spread_lazily(self, node: ast.expr) -> Value:
        """An item, or what a star unpacks: a tuple, or a list if that is long."""
        if not isinstance(node, ast.Starred):
            return self(node)
        (iterable,) = self._operands(node, node.value)
        return call(list, iterable) if is_long(iterable) else collect(iterable)

    def _Set(self, node: ast.Set) -> Value:
        items = tuple(self._spread(node.elts))
        self.frame.locate(node)
        return self.apply(partial(call, set), set, items)

    def _spread(self, nodes: Sequence[ast.expr]) -> list[Value]:
        """The items of a display or of a call's arguments, with the starred ones unpacked."""
        items: list[Value] = []
        for node in nodes:
            items += collect(self(node.value)) if isinstance(node, ast.Starred) else [self(node)]
        return items

    def _Dict(self, node: ast.Dict) -> Value:
        parts: list[Value] = []
        for key, value in zip(node.keys, node.values, strict=True):
            if key is not None:
                parts.append(((self(key), self(value)),))
            elif is_resizable(table := as_plain_mapping(self(value))) and table.cls in MAPPINGS:
                parts.append(call(list, call(get_attribute(table, "items"))))
            else:
                parts.append(tuple(_mapping(table).items()))
        self.frame.locate(node)
        if any(map(is_resizable, parts)):
            return call(dict, call(itertools.chain.from_iterable, tuple(parts)))
        pairs = tuple(pair for part in parts for pair in collect(part))
        return self.apply(partial(call, dict), dict, pairs)

    def _Slice(self, node: ast.Slice) -> Value:
        return slice(self(node.lower), self(node.upper), self(node.step))

    def _JoinedStr(self, node: ast.JoinedStr) -> Value:
        fields = [x for part in node.values for x in self._formatted(part)]
        self.frame.locate(node)
        return self.apply(_joined_fields, join_fields, *fields)

    def _formatted(self, node: ast.expr) -> tuple[Value, str, Value]:
        if not isinstance(node, ast.FormattedValue):
            return self(node), "", ""
        conversion = f"!{chr(node.conversion)}" if node.conversion > 0 else ""
        self._shown = None if conversion or node.format_spec else node.value
        return self(node.value), conversion, self(node.format_spec) or ""

    # Operators

    def _BinOp(self, node: ast.BinOp) -> Value:
        return self._operate(node.op, *self._operands(node, node.left, node.right))

    def _operate(self, syntax: ast.AST, *operands: Value) -> Value:
        op = OPERATORS[type(syntax)]
        return self.apply(partial(apply_operator, op), op.function, *operands)

    def _UnaryOp(self, node: ast.UnaryOp) -> Value:
        if isinstance(node.op, ast.Not):
            return negated(self.condition(node.operand))
        return self._operate(node.op, *self._operands(node, node.operand))

    def _BoolOp(self, node: ast.BoolOp) -> Value:
        return self._short_circuit(node, node.values, self)

    def _short_circuit(
        self, node: ast.BoolOp, operands: list[ast.expr], evaluate: Callable[[ast.expr], Value]
    ) -> Value:
        first = evaluate(operands[0])
        if len(operands) == 1:
            return first
        self.frame.locate(node)
        arms = [lambda: first, lambda: self._short_circuit(node, operands[1:], evaluate)]
        return branch(truth(first), *(arms if isinstance(node.op, ast.Or) else arms[::-1]))

    def _Compare(self, node: ast.Compare) -> Value:
        def rest(left: Value, n: int) -> Value:
            (right,) = self._operands(node, node.comparators[n])
            if not self.frame.definition.is_library and (position := active_builder().position):
                current().usage.comparisons.add(position)
            result = self._compare(node.ops[n], left, right)
            if n + 1 == len(node.ops):
                return result
            return branch(truth(result), lambda: rest(right, n + 1), lambda: result)

        return rest(self(node.left), 0)

    def _compare(self, op: ast.cmpop, left: Value, right: Value) -> Value:
        if isinstance(op, (ast.Is, ast.IsNot)):
            result = is_identical(left, right)
        elif isinstance(op, (ast.In, ast.NotIn)):
            result = self.apply(contains, operator.contains, right, left)
        else:
            return self._operate(op, left, right)
        return negated(result) if isinstance(op, (ast.IsNot, ast.NotIn)) else result

    def _IfExp(self, node: ast.IfExp) -> Value:
        condition = self.condition(node.test)
        self.frame.locate(node)
        return self.branch(condition, [partial(self.__call__, x) for x in (node.body, node.orelse)])

    # Attributes, subscripts and calls

    def _Attribute(self, node: ast.Attribute) -> Value:
        (value,) = self._operands(node, node.value)
        return self.apply(get_attribute, getattr, value, self.frame.mangled(node.attr))

    def _Subscript(self, node: ast.Subscript) -> Value:
        return self.apply(get_item, operator.getitem, *self._operands(node, node.value, node.slice))

    def _Call(self, node: ast.Call) -> Value:
        callee = self(node.func)
        # `zip(*rows)` works even if only the running program knows how many rows there are.
        if callee is zip and len(node.args) == 1 and isinstance(star := node.args[0], ast.Starred):
            rows = self._spread_lazily(star)
            if is_resizable(rows):
                self._operands(node, *(keyword.value for keyword in node.keywords))
                return call(sequences.columns, rows)
            args = list(collect(rows))
        else:
            args = self._spread(node.args)
        kwargs: dict[str, Value] = {}
        for keyword in node.keywords:
            value = self(keyword.value)
            more = _mapping(value) if keyword.arg is None else {keyword.arg: value}
            if repeated := kwargs.keys() & more.keys():
                throw(TypeError, f"got multiple values for keyword argument {repeated.pop()!r}")
            kwargs.update(more)
        self.frame.locate(node)
        if callee is super and not args:
            args = list(self.frame.class_and_receiver())
        if callee is id and node is self._shown and (text := id_as_text(args, kwargs)):
            return text
        trace = current()
        if self.frame.definition.is_library or self.frame.dialect:
            return (self.frame.dialect or trace).call(callee, args, kwargs)
        if node is self.discarded:
            trace.discarded = trace.site, callee
        return or_on_host(partial(trace.call, callee, args, kwargs), callee, args, kwargs)

    def _Lambda(self, node: FunctionNode) -> Value:
        frame = self.frame
        definition = frame.definition.nested[node]
        cells = tuple(frame.cells.get(name, UNUSED) for name in definition.free)
        given = {name: self(default) for name, default in definition.defaults.items()}
        defaults = tuple(given.get(name, UNBOUND) for name in definition.named)
        attributes = new_container({}, dict) if node in frame.definition.given_attributes else None
        return Closure(definition, frame.namespace, cells, defaults, attributes)

    closure = _Lambda

    # Comprehensions

    def _GeneratorExp(self, node: ast.GeneratorExp | ast.ListComp | ast.SetComp) -> Value:
        return self._generator(node, lambda inner: inner(node.elt))

    def _ListComp(self, node: ast.ListComp) -> Value:
        return call(list, self._GeneratorExp(node))

    def _SetComp(self, node: ast.SetComp) -> Value:
        return self.apply(partial(call, set), set, self._GeneratorExp(node))

    def _DictComp(self, node: ast.DictComp) -> Value:
        pairs = self._generator(node, lambda inner: (inner(node.key), inner(node.value)))
        return self.apply(partial(call, dict), dict, pairs)

    def _generator(self, node: Any, element: Callable[[Evaluator], Value]) -> Value:
        """An iterator for a comprehension, whose loops are interpreted where it is consumed."""
        clauses: list[ast.comprehension] = node.generators
        (outermost,) = self._operands(node, clauses[0].iter)
        captured = names_in_closures(node)
        names = {name for clause in clauses for name in assigned(clause.target)}

        def run(body: Body, outer: LoopControl) -> None:
            inner, consumer = Evaluator(self.frame.with_variables(names)), active_builder().position
            private, site = set(inner.frame.own.values()), current().site

            def is_live(cell: Cell) -> bool:
                return outer.is_live(cell) and (cell not in private or cell.name in captured)

            def clause(n: int) -> None:
                if n == len(clauses):
                    item = element(inner)
                    active_builder().position, current().site = consumer, site
                    body(item)
                    return

                def trip(item: Value) -> None:
                    inner.assign(clauses[n].target, item)
                    filtered(n, clauses[n].ifs)

                iterable = inner(clauses[n].iter) if n else outermost
                for_each(iterable, trip, replace(outer, is_live=is_live, raises_at_yield=False))

            def filtered(n: int, tests: list[ast.expr]) -> None:
                if tests:
                    rest = partial(filtered, n, tests[1:])
                    branch(inner.condition(tests[0]), rest, nothing, lambda: is_live)
                else:
                    clause(n + 1)

            clause(0)

        return new_iterator(run, is_long=is_long(outermost))


def _joined_fields(*fields: Value) -> Value:
    """An f-string, from a value, a conversion and a format for each of its parts."""
    triples = zip(fields[::3], fields[1::3], fields[2::3], strict=True)
    return simplest_text(
        joined([formatted(x, how, constant(spec, "a format")) for x, how, spec in triples])
    )


def _mapping(value: Value) -> dict[str, Value]:
    if isinstance(value, Host):
        value = host_for(value).call(dict, (value,))
    if not is_one_of(value := as_plain_mapping(value), MAPPINGS):
        refuse(f"`**` needs a dict, not {describe(value)}")
    return contents(value)  # type: ignore[no-any-return]
