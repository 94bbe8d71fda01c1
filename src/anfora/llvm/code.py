"""Builds LLVM IR as text, which is some thirty times faster than through `llvmlite.ir`."""

from __future__ import annotations

import ctypes
import itertools
import re
import struct
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeAlias

from anfora.ir.types import BOOL, DType

I1, I8, I32, I64 = "i1", "i8", "i32", "i64"
FLOAT, DOUBLE, POINTER, VOID = "float", "double", "ptr", "void"
LANES = 8
"""The length of a vector in a register. LLVM divides it where the processor's are shorter."""

_METADATA = re.compile(r"!#(\d+)")
"""A metadata node, by its number within one function."""

Integer: TypeAlias = "Value | int"
"""An integer in a register, or a Python int if it is known while compiling."""


def register_type(dtype: DType) -> str:
    """The LLVM type of a scalar in a register."""
    if dtype.kind == "f":
        return FLOAT if dtype.itemsize == 4 else DOUBLE
    return I1 if dtype == BOOL else f"i{8 * dtype.itemsize}"


def vector_of(type_: str, width: int = LANES) -> str:
    return f"<{width} x {type_}>"


def width_of(type_: str) -> int:
    """The lanes of a vector, or 1 for a scalar."""
    return int(type_[1:].partition(" ")[0]) if type_.startswith("<") else 1


def offsets_of(registers: Iterable[str]) -> list[int]:
    """Where each register of a row begins, and then where the row ends.

    Each takes a word, or a word for each lane. A mask is a single word.
    """
    words = (1 if x.endswith(f" {I1}>") else width_of(x) for x in registers)
    return [8 * count for count in itertools.accumulate(words, initial=0)]


def memory_type(dtype: DType) -> str:
    """The LLVM type of a scalar in memory, where a bool takes a byte."""
    return I8 if dtype == BOOL else register_type(dtype)


def _operator(on_floats: str, on_integers: str, *, reflected: bool = False) -> Callable[..., Value]:
    def apply(self: Value, other: Any) -> Value:
        instruction = on_floats if self.is_float else on_integers
        pair = (self, self.like(other))
        return self.code.binary(instruction, *(pair[::-1] if reflected else pair))

    return apply


class Value:
    """A register or constant. Operators emit instructions; integers count as signed."""

    __slots__ = ("code", "text", "type")

    def __init__(self, code: Code, type_: str, text: str) -> None:
        self.code, self.type, self.text = code, type_, text

    def __str__(self) -> str:
        return f"{self.type} {self.text}"

    @property
    def is_float(self) -> bool:
        return self.type in (FLOAT, DOUBLE)

    def like(self, other: Any) -> Value:
        """`other` as a value. A Python number becomes a constant of this value's type."""
        return other if isinstance(other, Value) else self.code.constant(self.type, other)

    def to(self, instruction: str, type_: str) -> Value:
        """Convert by a cast instruction, such as "zext"."""
        return self.code.emit(type_, f"{instruction} {self} to {type_}")

    __add__, __radd__ = _operator("fadd", "add"), _operator("fadd", "add", reflected=True)
    __sub__, __rsub__ = _operator("fsub", "sub"), _operator("fsub", "sub", reflected=True)
    __mul__, __rmul__ = _operator("fmul", "mul"), _operator("fmul", "mul", reflected=True)
    __truediv__ = _operator("fdiv", "sdiv")
    __and__, __or__, __xor__ = _operator("", "and"), _operator("", "or"), _operator("", "xor")
    __lshift__, __rshift__ = _operator("", "shl"), _operator("", "ashr")
    __lt__, __le__ = _operator("fcmp olt", "icmp slt"), _operator("fcmp ole", "icmp sle")
    __gt__, __ge__ = _operator("fcmp ogt", "icmp sgt"), _operator("fcmp oge", "icmp sge")
    equals, differs = _operator("fcmp oeq", "icmp eq"), _operator("fcmp une", "icmp ne")

    def __neg__(self) -> Value:
        return self.code.emit(self.type, f"fneg {self}") if self.is_float else 0 - self

    def __invert__(self) -> Value:
        return self ^ -1


def in_double(compute: Callable[..., Value], *args: Value) -> Value:
    """`compute(*args)` in double precision, with the result in the type of the arguments."""
    if args[0].type == DOUBLE:
        return compute(*args)
    return compute(*(x.to("fpext", DOUBLE) for x in args)).to("fptrunc", FLOAT)


class Module:
    """Functions, and what they refer to. No address of this process is ever written into it."""

    def __init__(self) -> None:
        self.functions: dict[str, Code] = {}
        self.externals: dict[str, str] = {}
        """The text of each declaration and global variable, by name."""
        self.callbacks: list[tuple[Callable[..., object], tuple[DType, ...] | None]] = []
        """Python functions that the code calls by number, with the dtypes that each takes."""
        self.tables: dict[str, str] = {}
        """The names of the constant variables, by their contents."""
        self.serial_numbers = itertools.count()
        """For the names of functions."""

    def __str__(self) -> str:
        return self.text_of(self.functions.values())

    def text_of(self, functions: Iterable[Code], *, is_part: bool = False) -> str:
        """A module with some of the functions. If it `is_part` of several, they link together."""
        own, metadata = {code.name: code for code in functions}, list[str]()
        named = {name: None for code in own.values() for name in code.mentions}
        lines = [text for name, text in self.externals.items() if name in named or not is_part]
        lines += (
            self.functions[x].declaration for x in named if x in self.functions and x not in own
        )
        for code in own.values():
            lines.append(code.definition(metadata, is_exported=is_part and code.is_apart))
        return "\n".join([*lines, *metadata])


class Code:
    """One LLVM function being written.

    `traits` are its attributes. Among them, the word "exported" gives it external linkage, and
    "apart" keeps it out of its callers.
    """

    def __init__(
        self, module: Module, name: str, result: str, parameters: Sequence[str], traits: str = ""
    ) -> None:
        self.module, self.name, self.result = module, name, result
        self.parameters = [Value(self, type_, f"%p{n}") for n, type_ in enumerate(parameters)]
        self.access_group: str | None = None
        """The `llvm.access.group` of loads and stores, inside a loop with independent trips."""
        self.alias_class: Hashable = None
        """That of loads and stores. Those of two classes never overlap, and None overlaps all."""
        self.is_serial = False
        """Set inside a loop that cannot be vectorised."""
        self.is_cold = False
        """Whether it runs so seldom that it is not worth optimising."""
        self.constants: list[Value] | None = None
        """Those that are `adjustable`, or None if none may be."""
        self.mentions: dict[str, None] = {}
        """The functions and variables that it refers to."""
        self.prologue: list[str] = []
        self._traits = traits
        self._metadata: list[str] = []
        self._alias_tags: dict[Hashable, str] = {}
        self._lines: list[str] = []
        self._count = 0
        self._exit: tuple[Value, str] | None = None
        module.functions[name] = self

    @property
    def is_apart(self) -> bool:
        """Whether it may be compiled without its callers."""
        return "apart" in self._traits

    @property
    def length(self) -> int:
        return len(self._lines)

    @property
    def body(self) -> str:
        """Equal for functions that do the same."""
        return "\n".join([*self.prologue, *self._lines, "unreachable\n}", *self._metadata])

    @property
    def declaration(self) -> str:
        return f"declare {self.result} @{self.name}({', '.join(x.type for x in self.parameters)})"

    def definition(self, metadata: list[str], *, is_exported: bool) -> str:
        """Its text. Its metadata nodes are numbered after those in `metadata`, and added to it."""
        linkage = "" if is_exported or "exported" in self._traits else "internal "
        traits = self._traits.replace("exported", "").replace("apart", "noinline")
        parameters = ", ".join(map(str, self.parameters))
        head = f"define {linkage}{self.result} @{self.name}({parameters}) nounwind {traits} {{"
        first = len(metadata)
        body = _METADATA.sub(lambda found: f"!{first + int(found[1])}", self.body)
        body, _, own = body.partition("unreachable\n}")
        metadata += own.splitlines()[1:]
        return f"{head}\n{body}unreachable\n}}"

    def metadata(self, content: str) -> str:
        """A distinct metadata node. `$self` in `content` stands for the node itself."""
        name = f"!#{len(self._metadata)}"
        self._metadata.append(f"{name} = distinct !{{{content.replace('$self', name)}}}")
        return name

    def adjustable(self, constant: Value) -> Value:
        """A constant that may differ between this code's users: see `native/routines.py`."""
        if self.constants is None:
            return constant
        self.constants.append(constant)
        return Value(self, constant.type, f"%k{len(self.constants) - 1}")

    def _fresh(self, prefix: str) -> str:
        self._count += 1
        return f"{prefix}{self._count}"

    def emit(self, type_: str, instruction: str) -> Value:
        """Append an instruction, and give its result."""
        name = self._fresh("%v")
        self._lines.append(instruction if type_ == VOID else f"{name} = {instruction}")
        return Value(self, type_, name)

    def constant(self, type_: str, value: Any) -> Value:
        """A constant of an LLVM type. The only constant pointer is null."""
        if type_ == FLOAT:  # LLVM writes it as a double, but refuses one that it would round.
            value = ctypes.c_float(value).value
        if type_ in (FLOAT, DOUBLE):
            return Value(self, type_, "0x" + struct.pack(">d", value).hex())
        if type_ == POINTER:
            return Value(self, type_, "null")
        return Value(self, type_, str(int(value) & 1 if type_ == I1 else int(value)))

    def integer(self, value: Integer) -> Value:
        """A value as it is, or a Python int as an i64."""
        return value if isinstance(value, Value) else self.constant(I64, value)

    @property
    def null(self) -> Value:
        return self.constant(POINTER, None)

    def binary(self, instruction: str, left: Value, right: Value) -> Value:
        result = I1 if "cmp" in instruction else left.type
        return self.emit(result, f"{instruction} {left}, {right.text}")

    def select(self, condition: Value, if_true: Any, if_false: Any) -> Value:
        model = if_true if isinstance(if_true, Value) else if_false
        return self.emit(
            model.type, f"select {condition}, {model.like(if_true)}, {model.like(if_false)}"
        )

    # Calls

    def call(self, result: str, name: str, *args: Integer, tail: str = "") -> Value:
        """Call a function of this module, or else an external one, declaring it."""
        values = [self.integer(arg) for arg in args]
        self.mentions[name] = None
        if name not in self.module.functions:
            types = ", ".join(value.type for value in values)
            self.module.externals.setdefault(name, f"declare {result} @{name}({types}) nounwind")
        return self.emit(result, f"{tail}call {result} @{name}({', '.join(map(str, values))})")

    def call_pointer(self, result: str, function: Value, *args: Value) -> Value:
        return self.emit(result, f"call {result} {function.text}({', '.join(map(str, args))})")

    def address_of(self, name: str) -> Value:
        """The address of a function. An external one is declared, though not with its true type."""
        self.mentions[name] = None
        if name not in self.module.functions:
            self.module.externals.setdefault(name, f"declare void @{name}()")
        return Value(self, POINTER, f"@{name}")

    def intrinsic(self, name: str, *args: Value) -> Value:
        """Call `llvm.<name>`, in its overload for the type of the first argument."""
        type_ = args[0].type
        suffix = {FLOAT: "f32", DOUBLE: "f64"}.get(type_, type_)
        return self.call(type_, f"llvm.{name}.{suffix}", *args)

    def pure_call(self, name: str, *args: Value) -> Value:
        """Call a C math function. `errno` is never read, so LLVM may move or drop the call."""
        result = self.call(args[0].type, name, *args)
        if not (declaration := self.module.externals[name]).endswith("willreturn"):
            self.module.externals[name] = f"{declaration} memory(none) willreturn"
        return result

    def inline(self, write: Callable[..., Value], *args: Value) -> Value:
        """The value of `write(*args)`, whose text is written once per module."""
        name = f"{write.__name__}.{args[0].type}"
        if name not in self.module.functions:
            types = [arg.type for arg in args]
            helper = Code(self.module, name, args[0].type, types, "alwaysinline")
            helper.finish(write(*helper.parameters))
        return self.call(args[0].type, name, *args)

    def outline(self, name: str, result: str, write: Callable[..., Value], *args: Value) -> Value:
        """As `inline`, for a long pure function. It stays a call, which LLVM may merge or drop."""
        if name not in self.module.functions:
            types = [arg.type for arg in args]
            helper = Code(self.module, name, result, types, "noinline memory(none) willreturn")
            helper.finish(write(*helper.parameters))
        return self.call(result, name, *args)

    # Memory

    def slot(self, type_: str, alignment: int = 8) -> Value:
        """Stack space that lasts for the whole call."""
        name = self._fresh("%s")
        self.prologue.append(f"{name} = alloca {type_}, align {alignment}")
        return Value(self, POINTER, name)

    def spill(self, value: Value) -> Value:
        """Store a value in new stack space, and give the address."""
        slot = self.slot(value.type)
        self.store(slot, value)
        return slot

    def offset(self, pointer: Value, count: Integer, unit: str = I8) -> Value:
        """The address `count` items of the type `unit` after `pointer`."""
        if isinstance(count, int) and count == 0:
            return pointer
        return self.emit(POINTER, f"getelementptr {unit}, {pointer}, {self.integer(count)}")

    def load(self, type_: str, pointer: Value, offset: int = 0) -> Value:
        """Load from `offset` bytes after `pointer`."""
        place = self.offset(pointer, offset)
        return self.emit(type_, f"load {type_}, {place}{self._access(type_)}")

    def store(self, pointer: Value, value: Integer, offset: int = 0) -> None:
        """Store at `offset` bytes after `pointer`."""
        value, place = self.integer(value), self.offset(pointer, offset)
        self.emit(VOID, f"store {value}, {place}{self._access(value.type)}")

    def _access(self, type_: str) -> str:
        group = f", !llvm.access.group {self.access_group}" if self.access_group else ""
        tag = f", !tbaa {self._alias_tag(self.alias_class)}" if self.alias_class else ""
        return f"{', align 8' * type_.startswith('<')}{group}{tag}"

    def _alias_tag(self, alias_class: Hashable) -> str:
        if not (tags := self._alias_tags):
            tags[None] = self.metadata('!"memory"')
        if alias_class not in tags:
            kind = self.metadata(f'!"class", {tags[None]}, i64 0')
            tags[alias_class] = self.metadata(f"{kind}, {kind}, i64 0")
        return tags[alias_class]

    @contextmanager
    def accessing(self, alias_class: Hashable) -> Iterator[None]:
        """Give this `alias_class` to the loads and stores within."""
        outer, self.alias_class = self.alias_class, None if self.is_cold else alias_class
        yield
        self.alias_class = outer

    # Control flow

    def label(self) -> str:
        """A fresh name for a basic block."""
        return self._fresh("b")

    def start(self, label: str) -> None:
        """Begin a block, falling into it from the current one."""
        self._lines += [f"br label %{label}", f"{label}:"]

    def jump(self, label: str, suffix: str = "") -> None:
        self._terminate(f"br label %{label}{suffix}")

    def jump_if(self, condition: Value, label: str) -> None:
        rest = self.label()
        self._lines += [f"br {condition}, label %{label}, label %{rest}", f"{rest}:"]

    def finish(self, result: Value) -> None:
        """Return from the function."""
        if self._exit:
            self.store(self._exit[0], result)
            self.jump(self._exit[1])
        else:
            self._terminate(f"ret {result}")

    @contextmanager
    def ending_with(self, clean_up: Callable[[], None]) -> Iterator[None]:
        """Each return within the body goes by way of the code that `clean_up` writes after it."""
        self._exit = result, label = self.slot(self.result), self.label()
        yield
        self._exit = None
        self.start(label)
        clean_up()
        self.finish(self.load(self.result, result))

    def _terminate(self, instruction: str) -> None:
        """End the block, and begin an unreachable one, so that code may always be appended."""
        self._lines += [instruction, f"{self.label()}:"]

    @contextmanager
    def when(self, condition: Value, *, rarely: bool = False) -> Iterator[None]:
        """Run the body only if the condition holds. `rarely` tells LLVM that it seldom does."""
        inside, rest = self.label(), self.label()
        odds = ', !prof !{!"branch_weights", i32 1, i32 2000}' if rarely else ""
        self._lines += [f"br {condition}, label %{inside}, label %{rest}{odds}", f"{inside}:"]
        yield
        self.start(rest)

    @contextmanager
    def loop(self, count: Integer, hints: Sequence[str] = ()) -> Iterator[tuple[Value, str]]:
        """Repeat the body `count` times. Gives the index, and the label after the loop."""
        head, done = self.label(), self.label()
        counter = self.spill(self.integer(0))
        self.start(head)
        index = self.load(I64, counter)
        self.jump_if(index >= count, done)
        yield index, done
        self.store(counter, self.binary("add nuw nsw", index, self.integer(1)))
        identity = hints and self.metadata(", ".join(["$self", *hints]))
        self.jump(head, f", !llvm.loop {identity}" if identity else "")
        self.start(done)
