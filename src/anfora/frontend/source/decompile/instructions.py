"""Bytecode as a graph of steps, which hides its order and most changes between versions."""

from __future__ import annotations

import ast
import dis
import inspect
import re
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from types import CodeType
from typing import Any


class UnreadableError(Exception):
    """The bytecode has a pattern that the decompiler does not know."""


@dataclass(eq=False)
class Step:
    """An instruction, or a part of one, as a node of the control-flow graph."""

    op: str
    arg: Any
    place: dis.Positions
    offset: int
    next: Step | None = None
    other: Step | None = None
    """Where a test that is false leads, or an iterator that has ended."""
    handler: Step | None = None
    """Where an exception leads."""

    @property
    def successors(self) -> list[Step]:
        return [step for step in (self.next, self.other) if step]

    def after(self, *ops: str) -> Step | None:
        """What follows, if this step starts a run of `ops`."""
        step: Step | None = self
        for op in ops:
            step = step.next if step and step.op == op else None
        return step


_IDLE = {
    *("NOP", "NOT_TAKEN", "RESUME", "PRECALL", "EXTENDED_ARG"),
    *("MAKE_CELL", "COPY_FREE_VARS", "TO_BOOL"),
}
_FOR_YIELD_FROM = (2, 3)
"""The arguments with which `GET_ITER` starts a `yield from`, since Python 3.15."""
_JUMPS = {"JUMP_FORWARD", "JUMP_BACKWARD", "JUMP_BACKWARD_NO_INTERRUPT"}
_ENDS = {"RETURN_VALUE", "RAISE_VARARGS", "RERAISE"}
_CANNOT_RAISE = {"LOAD_CONST", "RETURN_VALUE", "POP_TOP", "SWAP", "COPY", "POP_EXCEPT"}
_FLAGS = inspect.CO_VARARGS | inspect.CO_VARKEYWORDS | inspect.CO_GENERATOR | inspect.CO_COROUTINE


def read(code: CodeType) -> Step:
    """Build the graph of a code object's steps, and give the first."""
    bytecode = dis.Bytecode(code)
    instructions = list(bytecode)
    runs = {
        x.offset: [
            Step(*part, x.positions or dis.Positions(), x.offset) for part in _parts(x, code)
        ]
        for x in instructions
    }
    for step, following in pairwise(step for run in runs.values() for step in run):
        step.next = None if step.op in _ENDS else following
    for instruction in instructions:
        if instruction.opcode in dis.hasjrel:
            _link_jump(instruction, runs)
    for entry in bytecode.exception_entries:  # type: ignore[attr-defined]
        for offset in range(entry.start, entry.end, 2):
            for step in runs.get(offset, ()):
                step.handler = runs[entry.target][0]
    return rewritten(rewritten(runs[0][0], _past_idle), _without_negation)


def _parts(instruction: dis.Instruction, code: CodeType) -> list[tuple[str, Any]]:
    """The ops and arguments of an instruction's steps, in terms that all versions share."""
    op, arg = instruction.opname.replace("_BORROW", ""), instruction.argval
    is_flagged, null = (instruction.arg or 0) & 1, ("PUSH_NULL", None)
    if op in _IDLE | _JUMPS | {"END_FOR", "END_SEND"}:
        return [("END_FOR" if op == "END_FOR" and sys.version_info >= (3, 13) else "NOP", None)]
    if re.fullmatch("(LOAD_FAST|STORE_FAST)_(LOAD_FAST|STORE_FAST)", op):
        return list(zip(re.findall("[A-Z]+_FAST", op), arg, strict=True))
    if op.startswith("POP_JUMP"):
        return [("LOAD_CONST", None), ("IS_OP", 0)] * op.endswith("NONE") + [("BRANCH", None)]
    match op:
        case "JUMP_IF_TRUE_OR_POP" | "JUMP_IF_FALSE_OR_POP":
            return [("COPY", 1), ("BRANCH", None), ("POP_TOP", None)]
        case "RETURN_CONST":
            return [("LOAD_CONST", arg), ("RETURN_VALUE", None)]
        case "LOAD_SMALL_INT":
            return [("LOAD_CONST", arg)]
        case "LOAD_COMMON_CONSTANT":
            return [_common_constant(instruction.argrepr)]
        case "POP_ITER":
            return [("POP_TOP", None)]
        case "GET_ITER" if arg in _FOR_YIELD_FROM:
            return [("GET_YIELD_FROM_ITER", None)]
        case "CALL_FUNCTION_EX" if sys.version_info >= (3, 14):
            return [(op, 1)]  # The keywords always have a place on the stack.
        case "LOAD_FAST_CHECK":
            return [("LOAD_FAST", arg)]
        case "LOAD_METHOD":
            return [("LOAD_ATTR", arg), null]
        case "LOAD_GLOBAL" | "LOAD_ATTR" if op == "LOAD_GLOBAL" or sys.version_info >= (3, 12):
            if op == "LOAD_GLOBAL" and sys.version_info < (3, 13):
                return [null] * is_flagged + [(op, arg)]
            return [(op, arg)] + [null] * is_flagged
        case "LOAD_SUPER_ATTR":
            return [(op, (arg, bool((instruction.arg or 0) & 2)))] + [null] * is_flagged
        case "KW_NAMES":
            return [(op, code.co_consts[instruction.arg or 0])]
        case "BINARY_OP" if instruction.argrepr == "[]":
            return [("BINARY_SUBSCR", None)]
        case "BINARY_OP":
            return [(op, instruction.argrepr)]
        case "CALL_INTRINSIC_1":
            return [(instruction.argrepr.removeprefix("INTRINSIC_"), None)]
        case "FORMAT_VALUE" | "CONVERT_VALUE":
            return [(op, instruction.arg)]
    return [(op, None if instruction.opcode in dis.hasjrel else arg)]


def _common_constant(text: str) -> tuple[str, Any]:
    """The step that loads a literal or a builtin, given what `dis` shows of it."""
    if text == "AssertionError":
        return "LOAD_ASSERTION_ERROR", None
    try:
        return "LOAD_CONST", ast.literal_eval(text)
    except (SyntaxError, ValueError):
        return "LOAD_BUILTIN", text


def _link_jump(instruction: dis.Instruction, runs: dict[int, list[Step]]) -> None:
    op, run, target = instruction.opname, runs[instruction.offset], runs[instruction.argval][0]
    step = next((step for step in run if step.op == "BRANCH"), run[0])
    if op in _JUMPS:
        step.next = target
    elif "IF_TRUE" in op or "IF_NONE" in op:
        step.next, step.other = target, step.next
    else:
        step.other = target


def _past_idle(start: Step) -> Step:
    step, seen = start, set()
    while (following := step.after("NOP") or step.after("END_FOR", "POP_TOP")) is not None:
        if step in seen:
            raise UnreadableError("an empty loop")
        seen.add(step)
        step = following
    return step


def _without_negation(step: Step) -> Step:
    """Turn `is not` or `not in` before a jump into `is` or `in` before the opposite jump.

    CPython may emit either.
    """
    jump = step.next
    if step.op in ("IS_OP", "CONTAINS_OP") and step.arg and jump and jump.op == "BRANCH":
        step.arg, step.next = 0, replace(jump, next=jump.other, other=jump.next)
    return step


def rewritten(first: Step, change: Callable[[Step], Step]) -> Step:
    """Redirect each edge from a step to its `change`, in place. Gives the new first step."""
    changed: dict[Step, Step] = {}
    pending: list[Step] = []

    def target(step: Step) -> Step:
        if step not in changed:
            changed[step] = change(step)
            pending.append(changed[step])
        return changed[step]

    first, done = target(first), set()
    while pending:
        if (step := pending.pop()) not in done:
            done.add(step)
            edges = step.next, step.other, step.handler
            step.next, step.other, step.handler = (edge and target(edge) for edge in edges)
    return first


def reachable(first: Step) -> Iterator[Step]:
    found, seen = [first], {first}
    for step in found:
        yield step
        for edge in (step.next, step.other, step.handler):
            if edge and edge not in seen:
                seen.add(edge)
                found.append(edge)


def is_same_code(one: CodeType, other: CodeType) -> bool:
    """Whether every path runs the same instructions, however the blocks are laid out or copied."""
    if _signature(one) != _signature(other):
        return False
    pairs = [(read(one), read(other))]
    seen = set(pairs)
    for pair in pairs:
        a, b = map(_past_nulls, pair)
        if a.op != b.op or not _is_same_argument(a.arg, b.arg):
            return False
        edges = [(a.next, b.next), (a.other, b.other)]
        for x, y in edges + [(a.handler, b.handler)] * (a.op not in _CANNOT_RAISE):
            if not (x and y):
                if x or y:
                    return False
            elif (x, y) not in seen:
                seen.add((x, y))
                pairs.append((x, y))
    return True


def _signature(code: CodeType) -> object:
    stars = (code.co_flags & (inspect.CO_VARARGS | inspect.CO_VARKEYWORDS)).bit_count()
    names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount + stars]
    return names, code.co_posonlyargcount, code.co_argcount, code.co_flags & _FLAGS


def _past_nulls(step: Step) -> Step:
    """Skip `PUSH_NULL`s, whose place depends on whether the module imported the callee's name."""
    while following := step.after("PUSH_NULL"):
        step = following
    return step


def _is_same_argument(one: Any, other: Any) -> bool:
    if isinstance(one, CodeType) and isinstance(other, CodeType):
        return one.co_freevars == other.co_freevars and is_same_code(one, other)
    if isinstance(one, frozenset) and isinstance(other, frozenset):
        return set(map(repr, one)) == set(map(repr, other))
    return repr(one) == repr(other)  # Python holds 1, 1.0 and True equal, and 0.0 and -0.0.
