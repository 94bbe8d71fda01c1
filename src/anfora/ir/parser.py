"""Reads `.anf` text into a verified program."""

from __future__ import annotations

import difflib
import os
import re
from collections import ChainMap
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from anfora.errors import Position
from anfora.ir.attributes import check_attributes
from anfora.ir.builder import Builder
from anfora.ir.nodes import RETURN, Apply, Constant, Graph, Node, Program
from anfora.ir.op import OPS, Op
from anfora.ir.printer import VERSION
from anfora.ir.syntax import listed, read_constant, read_literal, read_type
from anfora.ir.tokens import ParseError, Token, Tokens
from anfora.ir.types import Function, InvalidIRError, Tensor, Tuple, Type
from anfora.ir.verifier import verify


def parse(text: str, file: str = "<anf>") -> Program:
    """The program that `text` spells, whose entry is its first graph. Raises `ParseError`."""
    with _reading(text, file) as tokens:
        return _Parser(tokens).program()


@contextmanager
def _reading(text: str, file: str) -> Iterator[Tokens]:
    tokens = Tokens(text, file)
    try:
        yield tokens
    except RecursionError:
        tokens.fail("this is nested too deeply", tokens.peek())


def load(path: str | os.PathLike[str]) -> Program:
    """Parse a UTF-8 file."""
    data = Path(path).read_bytes()
    try:
        return parse(data.decode("utf-8-sig"), os.fspath(path))
    except UnicodeDecodeError as error:
        *earlier, current = re.split(r"\r\n?|\n", error.object[: error.start].decode())
        cause = "this is not UTF-8 text; save the file as UTF-8"
        raise ParseError(cause, os.fspath(path), len(earlier) + 1, len(current) + 1) from None


def parse_type(text: str) -> Type:
    """The type that `text` spells, such as "f64[3,?]"."""
    with _reading(text, "<type>") as tokens:
        type_ = read_type(tokens)
        tokens.take("end", "the end of the type")
    return type_


@dataclass
class _Statement:
    """A statement as it was read, before its names are resolved."""

    start: Token
    op: Op
    name: Token | None = None
    declared: Type | None = None
    operands: list[Token | Constant] = field(default_factory=list)
    attrs: dict[str, Any] = field(default_factory=dict)


@dataclass
class _Body:
    """A graph as it was read. `declared` has the types after its `->`, if it has one."""

    name: Token
    graph: Graph
    parameters: list[Token]
    declared: tuple[Type, ...] | None
    items: list[_Statement | _Body] = field(default_factory=list)


class _Parser:
    """Reads all the text first, so that a graph can be named before it is defined."""

    def __init__(self, tokens: Tokens) -> None:
        self._tokens = tokens
        self._graphs: dict[str, Graph] = {}
        self._untyped: set[Graph] = set()
        self._starts: dict[Node | None, Token] = {}

    def program(self) -> Program:
        tokens = self._tokens
        inputs_overlap = self._header()
        bodies = [self._graph(None)]
        while tokens.peek().kind != "end":
            bodies.append(self._graph(None))
        # The entry is built last, so that the graphs that it calls have their types by then.
        for body in sorted(bodies, key=lambda body: body is bodies[0]):
            self._build(body, ChainMap())
        program = Program(bodies[0].graph, inputs_overlap)
        used = set(program.graphs())
        for body in bodies:
            if body.graph not in used:
                tokens.fail(f"{body.name} is never used; the entry is the first graph", body.name)
        for graph in set(self._graphs.values()) - used:
            graph.discard()
        try:
            verify(program)
        except InvalidIRError as fault:
            tokens.fail(str(fault).splitlines()[0], self._starts.get(fault.node, tokens.peek()))
        return program

    # Reading

    def _header(self) -> bool:
        """Read the optional first lines. Says whether they declare `inputs overlap`."""
        tokens = self._tokens
        tokens.skip_newlines()
        if tokens.accept("anf"):
            version = tokens.take("number", "a version")
            if version.text != str(VERSION):
                tokens.fail(f"this Anfora reads version {VERSION} of the format", version)
            self._end_line()
        if inputs_overlap := tokens.accept("inputs"):
            tokens.expect("overlap")
            self._end_line()
        return inputs_overlap

    def _end_line(self) -> None:
        if self._tokens.peek().kind != "end" and self._tokens.peek().text != "}":
            self._tokens.take("newline", "the end of the line")
        self._tokens.skip_newlines()

    def _graph(self, parent: Graph | None) -> _Body:
        tokens = self._tokens
        tokens.expect("graph")
        name = tokens.take("graph", "a graph's name, such as @main")
        if name.text in self._graphs:
            tokens.fail(f"{name} is defined twice", name)
        graph = self._graphs[name.text] = Graph(_stem(name), parent)

        def parameter(tokens: Tokens) -> Token:
            token = tokens.take("value", "a parameter, such as %x")
            tokens.expect(":")
            graph.add_parameter(read_type(tokens), _stem(token))
            return token

        parameters = list(listed(tokens, parameter))
        declared = listed(tokens, read_type) if tokens.accept("->") else None
        body = _Body(name, graph, parameters, declared)
        graph.type = Function(graph.type.parameters, body.declared or ())
        if body.declared is None:
            self._untyped.add(graph)
        tokens.expect("{")
        tokens.skip_newlines()
        while tokens.peek().text != "return":
            is_graph = tokens.peek().text == "graph"
            body.items.append(self._graph(graph) if is_graph else self._statement())
        body.items.append(self._return())
        tokens.expect("}")
        self._end_line()
        return body

    def _statement(self) -> _Statement:
        tokens, name, declared = self._tokens, None, None
        if tokens.peek().kind == "value":
            name = tokens.next()
            declared = read_type(tokens) if tokens.accept(":") else None
            tokens.expect("=")
        word = tokens.take("word", "an op" if name else "a statement or `return`")
        if word.text not in OPS or word.text == RETURN.name:
            close = difflib.get_close_matches(word.text, OPS.keys() - {RETURN.name}, 1)
            tokens.fail(f"unknown op {word}" + "".join(f"; is it `{c}`?" for c in close), word)
        statement = _Statement(word, OPS[word.text], name, declared)
        listed(tokens, lambda _: self._operand_or_attribute(statement))
        self._end_line()
        return statement

    def _operand_or_attribute(self, statement: _Statement) -> None:
        tokens = self._tokens
        if not (tokens.peek().kind == "word" and tokens.peek(1).text == "="):
            statement.operands.append(self._operand())
            return
        key, _, value = tokens.next(), tokens.next(), read_literal(tokens)
        if key.text in statement.attrs:
            tokens.fail(f"{key} is given twice", key)
        is_dtype = key.text == "dtype" and isinstance(value, Tensor) and not value.shape
        statement.attrs[key.text] = value = value.dtype if is_dtype else value
        try:
            check_attributes({key.text: value})
        except InvalidIRError as fault:
            tokens.fail(str(fault), key)

    def _operand(self) -> Token | Constant:
        tokens = self._tokens
        return tokens.next() if tokens.peek().kind in ("value", "graph") else read_constant(tokens)

    def _return(self) -> _Statement:
        tokens = self._tokens
        statement = _Statement(tokens.next(), RETURN)
        while tokens.peek().kind not in ("newline", "end") and tokens.peek().text != "}":
            if statement.operands:
                tokens.expect(",")
            statement.operands.append(self._operand())
        tokens.skip_newlines()
        return statement

    # Building

    def _build(self, body: _Body, outer: ChainMap[str, Node]) -> None:
        graph, scope = body.graph, outer.new_child()
        for token, parameter in zip(body.parameters, graph.parameters, strict=True):
            self._define(scope, token, parameter)
        for item in body.items:
            if isinstance(item, _Body):
                self._build(item, scope)
                continue
            args = [self._resolve(scope, operand) for operand in item.operands]
            position = Position(self._tokens.file, item.start.line, graph.name)
            if item.op is RETURN:
                node, graph.output.position = graph.output, position
                graph.set_results(args)
                self._untyped.discard(graph)
                declared = None if body.declared is None else Tuple(body.declared)
                self._require_type(Tuple(graph.type.results), declared, item.start)
            else:
                node = self._apply(Builder.at_end(graph, position), item, args)
                self._require_type(node.type, item.declared, item.start)
            self._starts[node] = item.start
            if item.name:
                self._define(scope, item.name, node)

    def _apply(self, builder: Builder, statement: _Statement, args: list[Node]) -> Apply:
        try:
            return builder.insert(statement.op, args, statement.attrs)
        except InvalidIRError as fault:
            self._tokens.fail(str(fault), statement.start)

    def _require_type(self, found: Type, declared: Type | None, token: Token) -> None:
        if declared is not None and found != declared:
            self._tokens.fail(f"this gives {found}, but {declared} is declared", token)

    def _define(self, scope: ChainMap[str, Node], name: Token, node: Node) -> None:
        if name.text in scope.maps[0]:
            self._tokens.fail(f"{name} is defined twice", name)
        scope[name.text] = node

    def _resolve(self, scope: ChainMap[str, Node], operand: Token | Constant) -> Node:
        if isinstance(operand, Constant):
            return operand
        node = (self._graphs if operand.kind == "graph" else scope).get(operand.text)
        if node is None:
            self._tokens.fail(f"{operand} is not defined here", operand)
        if node in self._untyped:
            self._tokens.fail(f"{operand} is used early, so it needs `-> (its results)`", operand)
        return node


def _stem(name: Token) -> str:
    """A name without its sigil and its number."""
    stem = name.text[1:].partition(".")[0]
    return "" if stem.isdecimal() else stem
