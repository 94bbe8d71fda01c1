"""The format of a cache entry: a line of JSON for what the code refers to, then object code."""

from __future__ import annotations

import itertools
import json
import sys
from functools import partial
from typing import Any

import numpy as np

from anfora.boundary import kept_tape
from anfora.boundary.signature import MISMATCH, MISSING, OVERLAP
from anfora.cache.fingerprint import Fingerprint, UncacheableError, is_plain_dtype, parts_of
from anfora.errors import CompileError, NoTapeError, Position, TrapError, WrongGuessError
from anfora.ir.failure import Failure, Operand, Template
from anfora.ir.literals import known_error
from anfora.ir.types import Ref
from anfora.llvm import runtime
from anfora.native.cpython.builtin import DISPATCHER, SECOND_ENTRY, Binary
from anfora.native.jit import ObjectCode
from anfora.ops import callback, draws, host, output

SUPPLIED = (
    *(MISSING, MISMATCH, OVERLAP, DISPATCHER, np.ndarray, tuple.__new__, object.__new__),
    *(bool, int, str, tuple, *(type(np.dtype(letter)) for letter in np.typecodes["All"])),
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
_STRUCTURES = {cls.__name__: cls for cls in (Failure, Operand, Template, Ref)}


def encode(binary: Binary, fingerprint: Fingerprint) -> bytes:
    """The bytes to store. Raises `UncacheableError` if the code refers to an unknown object."""

    def spell(value: Any) -> Any:
        cls = type(value)
        if value is None or cls in (bool, str):
            return value
        if cls is int:
            return ["int", hex(value)]
        if is_plain_dtype(value):
            return ["dtype", value.char]
        if id(value) in fingerprint.numbers:
            return ["object", fingerprint.numbers[id(value)]]
        if cls is Position and value in fingerprint.positions:
            return ["position", fingerprint.positions[value]]
        if cls is type and known_error(name := value.__name__) is value:
            return ["error", name]
        if cls is tuple:
            return ["tuple", *map(spell, value)]
        if cls is partial:
            return ["partial", *map(spell, (value.func, value.args, (*value.keywords.items(),)))]
        for name, structure in _STRUCTURES.items():
            if isinstance(value, structure):
                return [name, *map(spell, parts_of(value))]
        raise UncacheableError

    files, needs = binary.code
    head = spell(
        (tuple(map(len, files)), needs, binary.objects, binary.callbacks, binary.step_functions)
    )
    text = json.dumps(head, ensure_ascii=False, separators=(",", ":"))
    return text.encode(errors="surrogatepass") + b"\n" + b"".join(files)


def decode(data: bytes, fingerprint: Fingerprint) -> Binary:
    """The inverse of `encode`, with the objects and positions of this process's `fingerprint`."""
    positions = list(fingerprint.positions)

    def read(spelled: Any) -> Any:
        match spelled:
            case str():
                return sys.intern(spelled)
            case ["int", digits]:
                return int(digits, 16)
            case ["dtype", letter]:
                return np.dtype(letter)
            case ["object", number]:
                return fingerprint.objects[number]
            case ["position", number]:
                return positions[number]
            case ["error", name]:
                return known_error(name)
            case ["tuple", *items]:
                return tuple(map(read, items))
            case ["partial", function, args, keywords]:
                return partial(read(function), *read(args), **dict(read(keywords)))
            case [name, *parts]:
                return _STRUCTURES[name](*map(read, parts))
        return spelled

    head, _, code = data.partition(b"\n")
    sizes, needs, *rest = read(json.loads(head.decode(errors="surrogatepass")))
    bounds = itertools.pairwise(itertools.accumulate(sizes, initial=0))
    return Binary(ObjectCode(tuple(code[a:b] for a, b in bounds), needs), *rest)
