"""Finds the syntax tree of a function, and makes sure that it is the code that would run."""

from __future__ import annotations
import __future__

import ast
import bisect
import dis
import inspect
import linecache
import os
import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from importlib.machinery import SourceFileLoader
from importlib.util import cache_from_source
from itertools import pairwise
from types import CodeType, FunctionType
from weakref import WeakKeyDictionary

from anfora.errors import Position
from anfora.frontend.source.scopes import Definition, FunctionNode
from anfora.frontend.state.refusal_error import RefusalError
from anfora.ir import active_builder

_FUTURE_FLAGS = __future__.annotations.compiler_flag
_STATEMENT = re.compile(r"[\w@]")
_STALE_ADVICE = "If the file has been edited, import it again. If not, delete its __pycache__."
_DEFINITIONS: WeakKeyDictionary[CodeType, dict[str, Definition]] = WeakKeyDictionary()
"""The definitions found so far, by code and then by file, since two files may have equal code."""


def is_library(function: FunctionType) -> bool:
    """Whether a function is part of Anfora's library, and so not the user's."""
    return str(function.__globals__.get("__name__")).startswith("anfora.library.")


def definition_of(function: FunctionType) -> Definition:
    """The syntax of a function, from its file or else from its bytecode.

    It is refused if the file no longer has the code that Python loaded.
    """
    code, file = function.__code__, function.__code__.co_filename
    if file.startswith("<frozen "):  # Python has some of its own modules built in.
        file = function.__globals__.get("__file__", file)
    known = _DEFINITIONS.setdefault(code, {})
    if file in known:
        return known[file]
    for _ in range(2):  # The cached lines may be older than a reloaded module.
        text = "".join(linecache.getlines(file, function.__globals__))
        if found := _find(code, file, text, is_library(function)):
            return known.setdefault(file, found)
        linecache.checkcache(file)
    if _is_cached_from(code, file) and (found := _locate(code, file, text, is_trusted=False)):
        return known.setdefault(file, found)
    if not _is_file(file) and (found := _without_file(function, file)):
        return known.setdefault(file, found)
    position = Position(file, code.co_firstlineno, code.co_name, None, active_builder().position)
    if text and _is_file(file):
        cause = f"the source of {code.co_name} is not the code that Python loaded"
        raise RefusalError(cause, position, _STALE_ADVICE)
    cause = f"Python has kept no source for {code.co_name}, and its bytecode could not be read back"
    raise RefusalError(cause, position, "Define it in a file, or in IPython or a notebook.")


def _is_file(name: str) -> bool:
    """Whether a name is a real file's. Many unrelated texts go by `<stdin>` or `<string>`."""
    return not name.startswith("<") and os.path.exists(name)


def _without_file(function: FunctionType, file: str) -> Definition | None:
    """The definition from what was typed at the REPL or after `-c`, or else from the bytecode."""
    texts = [text for flag, text in pairwise(sys.orig_argv) if flag == "-c"]
    with suppress(OSError):  # Python keeps interactive source since 3.13.
        texts.insert(0, "".join(inspect.findsource(function)[0]))
    for text in texts:
        if found := _find(function.__code__, file, text, is_trusted=False):
            return found
    return _rebuilt(function.__code__, file)


def _rebuilt(code: CodeType, file: str) -> Definition | None:
    from anfora.frontend.source.decompile import decompile  # Few processes need it.

    tree = decompile(code)
    return Definition(tree, file, is_library=False) if tree else None


def _find(code: CodeType, file: str, text: str, is_trusted: bool) -> Definition | None:
    """The definition of `code` in a text. Unless trusted, the text must compile to that code."""
    if not is_trusted:
        compiled = _compiled(text, code.co_flags & _FUTURE_FLAGS)
        if not any(_is_same_code(code, other) for other in compiled.get(code.co_name, ())):
            return None
    return _locate(code, file, text, is_trusted)


def _is_cached_from(code: CodeType, file: str) -> bool:
    """Whether the code is in the file's `.pyc`, and the file is untouched since that was written.

    Patch releases of Python share those, though they compile some statements differently.
    """
    with suppress(Exception):  # Damaged bytecode can raise anything. The caller then refuses.
        # Python's own test misses an edit that keeps the size and the second.
        with open(file, "rb") as opened:  # On Windows, `stat` has the time of creation as `ctime`.
            source, cached = os.fstat(opened.fileno()), os.stat(cache_from_source(file))
        if max(source.st_mtime_ns, source.st_ctime_ns) < cached.st_mtime_ns:
            module = SourceFileLoader("", file).get_code("")
            return module is not None and code in _nested_code(module)
    return False


def _locate(code: CodeType, file: str, text: str, is_trusted: bool) -> Definition | None:
    """The definition that has the code's name and line, with no check that it is the same code."""
    candidates = _functions_at(code, _excerpt(code, text) if is_trusted else text)
    if len(candidates) > 1:
        # Python 3.12 keeps no columns for a lambda that only returns a constant.
        if not (candidates := _lambdas_holding(code, candidates)):
            return _rebuilt(code, file)
    return Definition(candidates[0], file, is_trusted) if candidates else None


def _lambdas_holding(code: CodeType, candidates: list[FunctionNode]) -> list[FunctionNode]:
    """Of several lambdas on one line, those whose body spans the instructions, innermost first."""
    spans = [
        ((line, start), (end_line, end))
        for line, end_line, start, end in code.co_positions()
        if line and end_line and start is not None and end
    ]

    def holds(node: FunctionNode) -> bool:
        body = node.body
        assert isinstance(body, ast.expr)
        first, last = (body.lineno, body.col_offset), (body.end_lineno, body.end_col_offset)
        return any(first <= start and end <= last for start, end in spans) and all(
            (node.lineno, node.col_offset) <= start for start, _ in spans
        )

    return sorted(filter(holds, candidates), key=lambda node: -node.col_offset)


@lru_cache(maxsize=64)
def _tree(text: str) -> ast.Module:
    with warnings.catch_warnings(action="ignore"):
        try:
            return ast.parse(text)
        except (SyntaxError, ValueError):
            return ast.Module([], [])


def _excerpt(code: CodeType, text: str) -> str:
    """A library file's text, cut to one top-level function so that it is quicker to parse."""
    if not code.co_qualname.isidentifier():
        return text
    lines, first = text.split("\n"), code.co_firstlineno - 1
    last = max(line or 0 for inner in _nested_code(code) for _, _, line in inner.co_lines())
    end = next((n for n in range(last, len(lines)) if _STATEMENT.match(lines[n])), len(lines))
    excerpt = "\n" * first + "\n".join(lines[first:end])
    return excerpt if _tree(excerpt).body else text


def _functions_at(code: CodeType, text: str) -> list[FunctionNode]:
    """The functions in a text that have the code's name, and start on its line."""
    line, found = code.co_firstlineno, list[FunctionNode]()
    pending: list[ast.AST] = [_tree(text)]
    for node in pending:
        if isinstance(node, ast.stmt) and not _first_line(node) <= line <= (node.end_lineno or 0):
            continue
        if isinstance(node, FunctionNode) and _first_line(node) == line:
            if getattr(node, "name", "<lambda>") == code.co_name:
                found.append(node)
        pending += ast.iter_child_nodes(node)
    return found


def _first_line(node: ast.stmt | ast.expr) -> int:
    return min([node.lineno, *(item.lineno for item in getattr(node, "decorator_list", ()))])


@lru_cache(maxsize=64)
def _compiled(text: str, flags: int) -> dict[str, list[CodeType]]:
    """All the code objects that a text compiles to, by name."""
    flags |= ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
    with warnings.catch_warnings(action="ignore"):
        # From the text, since Python 3.12 takes only shallow trees.
        module = compile(text if _tree(text).body else "", "", "exec", flags, dont_inherit=True)
    found: dict[str, list[CodeType]] = {}
    for code in _nested_code(module):
        found.setdefault(code.co_name, []).append(code)
    return found


def _nested_code(code: CodeType) -> Iterator[CodeType]:
    yield code
    for item in code.co_consts:
        if isinstance(item, CodeType):
            yield from _nested_code(item)


def _is_same_code(loaded: CodeType, read: CodeType) -> bool:
    if loaded.co_firstlineno != read.co_firstlineno:
        return False
    if loaded == read and _lines(loaded) == _lines(read):
        return True
    if any("@pytest_ar" in code.co_names for code in _nested_code(loaded)):
        return True  # pytest has rewritten its asserts, so there is nothing to compare with.
    return list(map(_behaviour, _nested_code(loaded))) == list(map(_behaviour, _nested_code(read)))


def _lines(code: CodeType) -> list[bytes]:
    return [inner.co_linetable for inner in _nested_code(code)]


def _behaviour(code: CodeType) -> object:
    """What a code object does, whichever way the compiler chose to call a module's functions."""
    instructions = list(dis.get_instructions(code))
    steps = [step for step in instructions if step.opname not in ("PUSH_NULL", "EXTENDED_ARG")]
    offsets = [step.offset for step in steps]

    def argument(step: dis.Instruction) -> object:
        if step.opcode in dis.hasjrel:  # A change of indentation may alter nothing else.
            return bisect.bisect_left(offsets, step.argval)
        if isinstance(step.argval, CodeType):
            return None
        return step.argval if isinstance(step.argval, frozenset) else repr(step.argval)

    stars = code.co_flags & (inspect.CO_VARARGS | inspect.CO_VARKEYWORDS)
    parameters = code.co_posonlyargcount, code.co_argcount, code.co_kwonlyargcount, stars
    names = [step.opname.replace("METHOD", "ATTR") for step in steps]
    lines = [step.positions and step.positions.lineno for step in steps]
    return code.co_varnames, parameters, names, list(map(argument, steps)), lines
