"""Calls of scalar routines from a loop that is vectorised all the same.

LLVM's vectoriser replaces a call by the callee's vector version for the loop's width, which the
attribute `vector-function-abi-variant` names. Unlike the loop's body, that version may branch, so
it can skip the routine when no lane needs it.
"""

from __future__ import annotations

from collections.abc import Callable

from anfora.llvm.code import I1, I32, I64, POINTER, Code, Value, in_double

_WIDTHS = (4, 8)
_PURE = "exported memory(none) willreturn"
"""Exported, or LLVM would drop the versions and change the parameters before it vectorises."""


def fill_gaps(label: str, routine: Callable[..., Value], *operands: Value) -> Value:
    """The first operand, but where that is NaN, `routine` of the others as doubles."""
    code, type_, count = operands[0].code, operands[0].type, len(operands)
    name = f"fill_{label}.{type_}"
    if name not in code.module.functions:
        versions = ",".join(f"_ZGV_LLVM_N{n}{'v' * count}_{name}({name}.{n})" for n in _WIDTHS)
        traits = f'{_PURE} noinline "vector-function-abi-variant"="{versions}"'
        scalar = Code(code.module, name, type_, [type_] * count, traits)
        value, *args = scalar.parameters
        with scalar.when(value.differs(value)):
            scalar.finish(in_double(routine, *args))
        scalar.finish(value)
        lane_loop = _write_lane_loop(scalar, routine)
        for width in _WIDTHS:
            _write_vector_version(scalar, lane_loop, width)
            scalar.mentions[f"{name}.{width}"] = None
    return code.call(type_, name, *operands)


def _write_lane_loop(scalar: Code, routine: Callable[..., Value]) -> Code:
    """A function of (width, an array for each operand) that fills the first array's gaps.

    It must not call `scalar`: LLVM would vectorise that into a vector version's call, without end.
    """
    type_, parameters = scalar.result, [I64, *[POINTER] * len(scalar.parameters)]
    code = Code(scalar.module, f"{scalar.name}.lanes", I32, parameters, "noinline optsize")
    width, *arrays = code.parameters
    with code.loop(width) as (lane, _):
        places = [code.offset(array, lane, type_) for array in arrays]
        value, *args = (code.load(type_, place) for place in places)
        with code.when(value.differs(value)):
            code.store(places[0], in_double(routine, *args))
    code.finish(code.constant(I32, 0))
    return code


def _write_vector_version(scalar: Code, lane_loop: Code, width: int) -> None:
    vector = f"<{width} x {scalar.result}>"
    parameters = [vector] * len(scalar.parameters)
    code = Code(
        scalar.module, f"{scalar.name}.{width}", vector, parameters, f"{_PURE} alwaysinline"
    )
    values = code.parameters[0]
    is_gap = code.emit(f"<{width} x {I1}>", f"fcmp uno {values}, zeroinitializer")
    with code.when(is_gap.to("bitcast", f"i{width}").differs(0), rarely=True):
        arrays = [code.slot(vector, alignment=8 * width) for _ in parameters]
        for array, parameter in zip(arrays, code.parameters, strict=True):
            code.store(array, parameter)
        code.call(I32, lane_loop.name, width, *arrays)
        code.finish(code.load(vector, arrays[0]))
    code.finish(values)
