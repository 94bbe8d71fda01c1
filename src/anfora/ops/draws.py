"""Random draws, by the samplers of NumPy and of Python. See Note [Draws].

Machine code finds a sampler in a table that the call's `Draws` owns, by the source's handle and the
sampler's number. It calls Python only if the slot holds another key, so no address is in the code.
"""

from __future__ import annotations

import ctypes
import importlib
import math
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from anfora.boundary.draws import SLOT_WORDS, SLOTS, Draws
from anfora.boundary.journal import JOURNAL
from anfora.boundary.random_sources import GENERATOR, RANDOM, RANDOM_STATE, core_of
from anfora.errors import CompileError, Position
from anfora.ir import Apply, Effect, Node, Op, active_builder
from anfora.ir.op import COSTLY
from anfora.ir.types import FLOAT, INT, DType, Tensor, Type, expect, scalar
from anfora.llvm import runtime
from anfora.llvm.code import DOUBLE, I1, I32, I64, POINTER, VOID, Code, Value, register_type
from anfora.ops.arrays.memory import load, ref, store
from anfora.ops.arrays.sizes import same_extent, sizes_of
from anfora.ops.arrays.views import index
from anfora.ops.callback import call_python
from anfora.ops.control import counted_loop
from anfora.ops.derivative_rules import LATE, UNKNOWN, Slopes
from anfora.ops.elementwise.common import elementwise, formula


class Sampler(NamedTuple):
    """A method of a source, whose arguments are the `fixed` ones and then the op's parameters."""

    method: str
    symbol: str | None = None
    """The function of NumPy's C API that gives the same numbers from the bit generator."""
    fixed: tuple[float, ...] = ()
    dtype: DType = FLOAT
    c_arguments: Callable[..., Sequence[Any]] | None = None
    """What that function takes, given the parameters, if it is not what the method does."""


_OF_NUMPY = {
    "random": Sampler("random", "random_standard_uniform"),
    "laplace": Sampler("laplace", "random_laplace", (0.0, 1.0)),
    "gumbel": Sampler("gumbel", "random_gumbel", (0.0, 1.0)),
    "logistic": Sampler("logistic", "random_logistic", (0.0, 1.0)),
    "poisson": Sampler("poisson", "random_poisson", dtype=INT),
}
_BY_FAMILY = {
    GENERATOR: {
        **_OF_NUMPY,
        "normal": Sampler("standard_normal", "random_standard_normal"),
        "exponential": Sampler("standard_exponential", "random_standard_exponential"),
        "gamma": Sampler("standard_gamma", "random_standard_gamma"),
        "rayleigh": Sampler("rayleigh", "random_rayleigh", (1.0,)),
        "below": Sampler(
            "integers", "random_bounded_uint64", (0,), INT, lambda n: (0, n - 1, 0, False)
        ),
    },
    RANDOM_STATE: {  # NumPy does not export the legacy samplers.
        **_OF_NUMPY,
        "normal": Sampler("standard_normal"),
        "exponential": Sampler("standard_exponential"),
        "gamma": Sampler("standard_gamma"),
        "rayleigh": Sampler("rayleigh", fixed=(1.0,)),
        "below": Sampler("randint", "random_interval", (0,), INT, lambda n: (n - 1,)),
    },
    RANDOM: {
        "random": Sampler("random"),
        "gauss": Sampler("gauss"),
        "normal": Sampler("normalvariate"),
        "exponential": Sampler("expovariate", fixed=(1.0,)),
        "below": Sampler("randrange", dtype=INT),
    },
}
SAMPLERS = {f"{family}.{name}": x for family, own in _BY_FAMILY.items() for name, x in own.items()}
_NUMBERS = {name: n for n, name in enumerate(SAMPLERS, 1)}
_KEYS_PER_HANDLE = len(SAMPLERS) + 1 | 1
"""No key is zero, as an empty slot's is. Being odd, this spreads the handles over all the slots."""


def _lent(handle: Any, sampler: str, position: Position | None) -> tuple[Draws, Any, Any]:
    """The call's draws, what they lend for a handle, and that source's method for the sampler."""
    journal, chosen = JOURNAL.get(), SAMPLERS[sampler]
    assert journal is not None
    if position and journal.owes_effects_at(position):
        cause = "this draw has been made in CPython, and would be made again by compiled code"
        raise CompileError(cause, position, "Give it numbers or arrays as parameters.")
    source = journal.draws.lend(journal.host.object_of(int(handle)), position)
    method = journal.draws.method_of(source, chosen.method)
    return journal.draws, source, partial(method, *chosen.fixed) if chosen.fixed else method


def fill(
    target: Any, handle: Any, *parameters: Any, sampler: str, position: Position | None = None
) -> None:
    """Draw into an array, in Python."""
    method = _lent(handle, sampler, position)[2]
    values = [x if x.ndim else x.item() for x in parameters]
    target[...] = method(*values, size=target.shape) if target.ndim else method(*values)


def _reference(model: Any, *operands: Any, sampler: str) -> Any:
    fill(target := np.empty_like(model), *map(np.asarray, operands), sampler=sampler)
    return target[()]


def _infer(model: Any, handle: Type, *parameters: Type, sampler: str) -> Type:
    expect(sampler in SAMPLERS, "there is no such sampler")
    expect(all(isinstance(x, Tensor) for x in (model, *parameters)), "needs tensors")
    expect(model.dtype == SAMPLERS[sampler].dtype and handle == scalar(INT), "has a wrong dtype")
    return model  # type: ignore[no-any-return]


def _expand(model: Node, handle: Node, *parameters: Node, sampler: str) -> Node:
    has_symbol = _c_function(sampler) is not None
    one = partial(draw_one, handle, *parameters, sampler=sampler)
    if not model.shape and (has_symbol or not parameters):
        return one()
    target = ref(model)
    if has_symbol and not any(x.shape for x in parameters):
        _store_each(target, one)
    else:
        function = partial(fill, sampler=sampler, position=active_builder().position)
        call_python(target, *map(ref, (handle, *parameters)), function=function, borrows=True)
    return load(target)


def _store_each(target: Node, element: Callable[[], Node]) -> list[Node]:
    if target.shape:
        counted_loop(
            sizes_of(target)[0], [], lambda i: _store_each(index(target, i, axes=(0,)), element)
        )
    else:
        store(target, element())
    return []


draw = Op(
    "draw",
    _infer,
    _reference,
    derivative=UNKNOWN,
    effects=Effect.FAIL | Effect.OUTSIDE,
    cost=COSTLY,
    extent=same_extent,
    expand=_expand,
)
"""(model, handle, *parameters) -> a tensor of the model's type, drawn in C order by `sampler`.

The handle is that of a source. The parameters are valid, and broadcast to the model's shape.
"""


@cache
def _c_function(sampler: str) -> int | None:
    """The address of a sampler's C function, if it has one and NumPy's extension exports that."""
    if (symbol := SAMPLERS[sampler].symbol) is None:
        return None
    extension = importlib.import_module("numpy.random._generator")
    function: Any = getattr(ctypes.CDLL(extension.__file__), symbol, None)
    return ctypes.cast(function, ctypes.c_void_p).value


def publish(handle: int, field: int, *, sampler: str, position: Position | None) -> None:
    """Fill a sampler's slot, and write the address of the table at the address `field`."""
    draws, source, method = _lent(handle, sampler, position)
    if address := _c_function(sampler):
        owner = core_of(source)
        entry = address, owner.ctypes.bit_generator.value, owner
    else:
        entry = 0, id(method), method
    key = handle * _KEYS_PER_HANDLE + _NUMBERS[sampler]
    ctypes.c_int64.from_address(field).value = draws.publish(key, *entry)


def _slot_of(code: Code, node: Apply, handle: Value) -> Value:
    """The address of a slot: the key, a C function, and its bit generator or else a callable."""
    sampler, field = (
        node.attrs["sampler"],
        code.offset(runtime.context(code), runtime.CONTEXT_DRAWS),
    )
    key = handle * _KEYS_PER_HANDLE + _NUMBERS[sampler]

    def slot() -> Value:
        return code.offset(code.load(POINTER, field), (key & SLOTS - 1) * SLOT_WORDS, I64)

    is_missing = code.spill(code.constant(I1, True))
    with code.when(code.load(POINTER, field).differs(None)):
        code.store(is_missing, code.load(I64, slot()).differs(key))
    with code.when(code.load(I1, is_missing), rarely=True):
        words = [(handle, INT), (field.to("ptrtoint", I64), INT)]
        function = partial(publish, sampler=sampler, position=node.position)
        runtime.call_python(code, function, words, as_ints=True)
    return slot()


def _call_method(code: Code, method: Value) -> Value:
    """The float that a Python callable gives."""
    runtime.hold_gil(runtime.context(code))
    boxed = code.call(POINTER, "PyObject_CallNoArgs", method)
    runtime.pass_on(boxed.equals(None).to("zext", I32))
    number = code.call(DOUBLE, "PyFloat_AsDouble", boxed)
    code.call(VOID, "Py_DecRef", boxed)
    return number


def _emit(code: Code, node: Apply, handle: Value, *parameters: Value) -> Value:
    sampler, slot = SAMPLERS[node.attrs["sampler"]], _slot_of(code, node, handle)
    function, argument = (code.load(POINTER, slot, offset) for offset in (8, 16))
    if _c_function(node.attrs["sampler"]) is None:
        return _call_method(code, argument)
    given = sampler.c_arguments(*parameters) if sampler.c_arguments else sampler.fixed + parameters
    types = {float: DOUBLE, int: I64, bool: I32}
    values = [x if isinstance(x, Value) else code.constant(types[type(x)], x) for x in given]
    return code.call_pointer(register_type(sampler.dtype), function, argument, *values)


draw_one = Op(
    "draw_one",
    lambda handle, *parameters, sampler: scalar(SAMPLERS[sampler].dtype),
    lambda *operands, sampler: _reference(
        SAMPLERS[sampler].dtype.type(), *operands, sampler=sampler
    ),
    derivative=LATE,
    effects=Effect.FAIL | Effect.OUTSIDE,
    cost=COSTLY,
    emit=_emit,
)
"""(handle, *parameters) -> one number. A sampler that has no C function takes no parameters."""


def _exp(x: float) -> float:
    try:
        return math.exp(x)
    except OverflowError:
        return math.inf


exp_of_libm = elementwise(
    "exp_of_libm",
    lambda x: np.vectorize(_exp, otypes=[x.dtype])(x)[()],
    Slopes(lambda x, y: y, flat=(0,), is_steep=True),
    formula(lambda x: x.code.pure_call("exp" if x.type == DOUBLE else "expf", x)),
    cost=COSTLY,
)
"""`exp`, with the last bit that NumPy's samplers get. A vector loop's `exp` may differ there."""
