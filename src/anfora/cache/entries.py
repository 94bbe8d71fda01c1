"""The format of a cache entry: lines of JSON for what the code refers to, then object code."""

from __future__ import annotations

import itertools
import json
import sys
from collections.abc import Mapping, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np

from anfora.boundary import kept_tape
from anfora.boundary.signature import (
    MISMATCH,
    MISSING,
    OVERLAP,
    Anything,
    Collection,
    Fixed,
    NDArray,
    Scalar,
)
from anfora.cache.fingerprint import Fingerprint, UncacheableError, is_plain_dtype, parts_of
from anfora.errors import CALL_SITE, CompileError, NoTapeError, Position, TrapError, WrongGuessError
from anfora.frontend.inputs.watching import owner_of
from anfora.ir.failure import Failure, Operand, Template
from anfora.ir.literals import known_error
from anfora.ir.types import Ref
from anfora.llvm import runtime
from anfora.native.cpython.builtin import DISPATCHER, SECOND_ENTRY, Binary
from anfora.native.jit import ObjectCode
from anfora.ops import callback, draws, host, output

SUPPLIED = (
    *(MISSING, MISMATCH, OVERLAP, DISPATCHER, np.ndarray, tuple.__new__, object.__new__),
    dict.__new__,
    *(bool, int, float, complex, str, tuple, list, dict, set),
    *(np.dtype(letter).type for letter in np.typecodes["All"]),
    *(type(np.dtype(letter)) for letter in np.typecodes["All"]),
    *(
        WrongGuessError,
        runtime.exception_at,
        runtime.with_callers,
        callback.call_on_copies,
        callback.call_on_memory,
    ),
    *(CompileError, output.print_.reference, output.warn.reference),
    *(
        callback.call_through_journal,
        callback.act_on_journal,
        host.run_on_memory,
        draws.fill,
        draws.publish,
    ),
    *(TrapError, NoTapeError, SECOND_ENTRY, kept_tape.copy_input, kept_tape.receive),
)
"""The objects that the back end adds to a translation's own. Code that needs others is not kept."""
_STRUCTURES: dict[str, Any] = {
    cls.__name__: cls
    for cls in (Failure, Operand, Template, Ref, Fixed, Scalar, NDArray, Collection, Anything)
}
_CONTAINERS: dict[str, Any] = {cls.__name__: cls for cls in (tuple, set, frozenset)}


class Speller:
    """Writes values as JSON's data. Objects go by their `numbers`, and so may `positions`."""

    def __init__(
        self, numbers: Mapping[int, int] = {}, positions: Mapping[Position, int] | None = None
    ) -> None:
        self._numbers, self._positions = numbers, positions

    def spell(self, value: Any) -> Any:
        """Raises `UncacheableError` for an unknown object."""
        cls, spell = type(value), self.spell
        if value is None or cls in (bool, str):
            return value
        if cls is int:
            return ["int", hex(value)]
        if is_plain_dtype(value):
            return ["dtype", value.char]
        # Each `vars` of a class is a new view of one dict.
        if (
            number := self._numbers.get(id(value), self._numbers.get(id(owner_of(value))))
        ) is not None:
            return ["object", number]
        if cls is Position:
            return self._position(value)
        if cls is type and known_error(name := value.__name__) is value:
            return ["error", name]
        if cls in (float, complex) or (issubclass(cls, np.generic) and is_plain_dtype(value.dtype)):
            return ["number", cls in (float, complex), spell(np.asarray(value))]
        if cls is np.ndarray and is_plain_dtype(value.dtype):
            return ["array", value.dtype.char, value.shape, value.tobytes().hex()]
        if cls in _CONTAINERS.values():
            return [cls.__name__, *map(spell, value)]
        if cls is partial:
            return ["partial", *map(spell, (value.func, value.args, (*value.keywords.items(),)))]
        for name, structure in _STRUCTURES.items():
            if isinstance(value, structure):
                return [name, *map(spell, parts_of(value))]
        raise UncacheableError

    def _position(self, position: Position) -> Any:
        if self._positions is None:
            return ["place", *map(self.spell, position)]
        if position in self._positions:
            return ["position", self._positions[position]]
        chain = list(position.chain())
        for count, site in enumerate(chain[1:], 1):  # It may be of a helper that was inlined.
            inner = reduce(
                lambda x, place: place._replace(caller=x), chain[count - 1 :: -1], CALL_SITE
            )
            if inner in self._positions:
                return ["inlined", self._position(inner), self._position(site)]
        raise UncacheableError


class Reader:
    """The inverse of a `Speller`, with the objects and positions of this process."""

    def __init__(self, objects: Sequence[Any] = (), positions: Sequence[Position] = ()) -> None:
        self._objects, self._positions = objects, positions

    def read(self, spelled: Any) -> Any:
        read = self.read
        match spelled:
            case str():
                return sys.intern(spelled)
            case ["int", digits]:
                return int(digits, 16)
            case ["dtype", letter]:
                return np.dtype(letter)
            case ["object", number]:
                return self._objects[number]
            case ["position", number]:
                return self._positions[number]
            case ["place", *parts]:
                return Position(*map(read, parts))
            case ["inlined", inner, site]:
                return read(inner).called_from(read(site))
            case ["error", name]:
                return known_error(name)
            case ["number", is_python, array]:
                return read(array).item() if is_python else read(array)[()]
            case ["array", letter, shape, digits]:
                array = np.frombuffer(bytes.fromhex(digits), letter).reshape(shape).copy()
                array.flags.writeable = False
                return array
            case ["partial", function, args, keywords]:
                return partial(read(function), *read(args), **dict(read(keywords)))
            case [name, *items] if name in _CONTAINERS:
                return _CONTAINERS[name](map(read, items))
            case [name, *parts]:
                return _STRUCTURES[name](*map(read, parts))
        return spelled


def dumps(spelled: Any) -> bytes:
    text = json.dumps(spelled, ensure_ascii=False, separators=(",", ":"))
    return text.encode(errors="surrogatepass")


def loads(data: bytes) -> Any:
    return json.loads(data.decode(errors="surrogatepass"))


def encode(binary: Binary, fingerprint: Fingerprint) -> bytes:
    """The bytes to store. Raises `UncacheableError` if the code refers to an unknown object."""
    files, needs = binary.code
    rest = Speller(fingerprint.numbers, fingerprint.positions).spell(binary[1:])
    return b"\n".join([dumps([[*map(len, files)], needs]), dumps(rest), b"".join(files)])


def decode(data: bytes, fingerprint: Fingerprint) -> Binary:
    """The inverse of `encode`, with the objects and positions of this process's `fingerprint`."""
    rest = loads(data.split(b"\n", 2)[1])
    return Binary(code_of(data), *Reader(fingerprint.objects, [*fingerprint.positions]).read(rest))


def code_of(data: bytes) -> ObjectCode:
    head, _, code = data.split(b"\n", 2)
    sizes, needs = loads(head)
    bounds = itertools.pairwise(itertools.accumulate(sizes, initial=0))
    return ObjectCode(tuple(code[start:end] for start, end in bounds), tuple(needs))
