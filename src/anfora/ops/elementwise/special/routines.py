"""Ops whose values are those of SciPy's compiled routines. SciPy is imported only when needed."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np

from anfora.errors import CompileError
from anfora.ir import Apply, Node, Op
from anfora.ir.op import COSTLY
from anfora.ir.types import FLOAT, DType
from anfora.llvm.code import DOUBLE, Code, Value, in_double, register_type
from anfora.llvm.externals import call_loop, find_ufunc, ufunc_with_loops
from anfora.ops.arrays.gufuncs import in_python
from anfora.ops.arrays.sizes import sizes_of
from anfora.ops.derivative_rules import ZERO, Slopes
from anfora.ops.differentiation.transforms import stop_gradient, with_slopes_of
from anfora.ops.elementwise.arithmetic import cast, sign
from anfora.ops.elementwise.common import Emit, elementwise, math_routine
from anfora.ops.elementwise.complex_numbers import make_complex
from anfora.ops.elementwise.complex_pairs import Complex
from anfora.ops.samples import Sample, reals, sample

POSITIVE, PROBABILITY, BOTH_SIGNS = (0.1, 3.0), (0.1, 0.9), (-2.0, 2.0)
"""Domains for samples."""
_LARGEST_INTEGER = 2.0**62


class UnknownSlope:
    """Stands for a slope that has no closed form, and refuses when it is asked for."""

    def __init__(self, parameter: str) -> None:
        self._parameter = parameter

    def __call__(self, *nodes: Node) -> Any:
        result = nodes[-1]
        assert isinstance(result, Apply)
        cause = f"the derivative of {result.op.name} in {self._parameter} is not known"
        raise CompileError(cause, result.position)


def in_doubles(formula: Callable[..., Node]) -> Callable[..., Node]:
    """The same formula, for one that cancels too much for float32."""

    def widened(*nodes: Node) -> Node:
        return cast(formula(*(cast(x, dtype=FLOAT) for x in nodes)), dtype=nodes[-1].dtype)

    return widened


def samples_at(
    *leading: float, domain: tuple[float, float] = POSITIVE
) -> Callable[[], list[Sample]]:
    """Samples whose last operand is spread over `domain`, after these numbers."""
    return lambda: [sample(*leading, reals(5, low=domain[0], high=domain[1]))]


def _width(types: str) -> int:
    return len(types) + types.count("D")


class Loop(NamedTuple):
    """One loop of a ufunc of `scipy.special`, as a function from floats to floats, its *parts*.

    A complex number is two of them, and an integer is one that is whole.
    """

    ufunc: str
    types: str
    """Such as "dD->D"."""
    options: tuple[float, ...] = ()
    """The ufunc's last inputs, where those are always the same."""

    @property
    def _path(self) -> str:
        return f"scipy.special.{'_ufuncs.' * self.ufunc.startswith('_')}{self.ufunc}"

    def is_installed(self) -> bool:
        return ufunc_with_loops(self._path, self._own_types) is not None

    def _function(self) -> Any:
        """The ufunc, or else the public function that a private one is behind."""
        if self.is_installed():
            return find_ufunc(self._path)
        name = self.ufunc.removeprefix("_").removeprefix("riemann_")
        public = find_ufunc(f"scipy.special.{name.removesuffix('_d')}")
        return partial(public, derivative=True) if name.endswith("_d") else public

    def declare(self, name: str, *rules: Any, **facts: Any) -> Op:
        """`elementwise`, for an op that calls this loop. Without the loop, it calls CPython."""

        def expand(*operands: Node, **attrs: Any) -> Node | None:
            if self.is_installed():
                return None
            model = reduce(operator.add, operands)
            return in_python(op, [(model.dtype, sizes_of(model))], *operands, **attrs)[0]

        op = elementwise(name, *rules, arity=self.arity, cost=COSTLY, expand=expand, **facts)
        return op

    @property
    def _inputs(self) -> str:
        return self.types.partition("->")[0]

    @property
    def _integer(self) -> DType:
        """What "l" stands for. On Windows, where C's `long` is short, most loops take "q"."""
        wider = self.types.replace("l", "q")
        return np.dtype("q" if wider != self.types and ufunc_with_loops(self._path, wider) else "l")

    @property
    def _own_types(self) -> str:
        """`types`, as this platform's ufunc has them."""
        return self.types.replace("l", self._integer.char)

    @property
    def arity(self) -> int:
        return _width(self._inputs) - len(self.options)

    @property
    def parts(self) -> int:
        return _width(self.types.partition("->")[2])

    def reference(self, *operands: Any, part: int = 0) -> Any:
        numbers, inputs = (np.asarray(x, FLOAT) for x in (*operands, *self.options)), []
        for type_ in self._inputs:
            number = next(numbers)
            if type_ == "D":
                number = make_complex.reference(number, next(numbers))
            elif type_ == "l":
                largest = min(np.iinfo(self._integer).max, _LARGEST_INTEGER)
                number, type_ = np.nan_to_num(number).clip(-largest, largest), self._integer.char
            inputs.append(number.astype(type_))
        outputs = self._function()(*inputs)
        outputs = outputs if isinstance(outputs, tuple) else (outputs,)
        if self.types.endswith("D"):
            outputs = [x for z in outputs for x in (z.real, z.imag)]
        return outputs[part].astype(operands[0].dtype)

    def _call(self, *args: Value) -> Value:
        """Gives the address of the parts."""
        code, places = args[0].code, []
        numbers = iter((*args, *map(args[0].like, self.options)))
        for type_ in self._inputs:
            places.append(place := code.slot(f"[{_width(type_)} x {DOUBLE}]"))
            for n in range(_width(type_)):
                number = next(numbers)
                if type_ == "l":
                    whole = register_type(self._integer)
                    number = code.call(whole, f"llvm.fptosi.sat.{whole}.f64", number)
                code.store(place, number, 8 * n)
        results = code.slot(f"[{self.parts} x {DOUBLE}]")
        places += (
            code.offset(results, 8 * n) for n in range(0, self.parts, _width(self.types[-1]))
        )
        call_loop(code, self._path, self._own_types, places, [1], [0] * len(places))
        return results

    def value(self, *args: Value) -> Value:
        """The only part, of doubles."""
        return args[0].code.load(DOUBLE, self._call(*args))

    def part(self, *args: Value, part: int) -> Value:
        """One of several parts. They come from one pure function, so LLVM merges their calls."""
        type_ = f"[{self.parts} x {DOUBLE}]"

        def write(*parameters: Value) -> Value:
            return parameters[0].code.load(type_, self._call(*parameters))

        def pick(*doubles: Value) -> Value:
            name = f"scipy.{self.ufunc}.{self._inputs}"
            parts = doubles[0].code.outline(name, type_, write, *doubles)
            return parts.code.emit(DOUBLE, f"extractvalue {parts}, {part}")

        return in_double(pick, *args)


def scalar_routine(name: str, evaluate: Callable[..., Value]) -> Emit:
    """The `emit` rule for a function of doubles that calls SciPy."""

    def write(*args: Value) -> Value:
        return evaluate(*args)

    write.__name__ = f"scipy.{name}"  # Names the LLVM function, which a module defines once.
    return math_routine(name, lambda *args: args[0].code.inline(write, *args))


def scipy_op(
    name: str,
    *slopes: Callable[..., Node] | None,
    ufunc: str | None = None,
    types: str | None = None,
    emit: Emit | None = None,
    flat: tuple[int, ...] = (),
    **facts: Any,
) -> Op:
    """Declares the op for a real function. Unless given, the `ufunc` has the op's name."""
    loop = Loop(ufunc or name, types or "d" * (len(slopes) or 1) + "->d")
    declare = partial(elementwise, arity=loop.arity, cost=COSTLY) if emit else loop.declare
    return declare(
        name,
        lambda *operands: loop.reference(*operands),
        Slopes(*slopes, flat=flat) if slopes else ZERO,
        emit or scalar_routine(name, loop.value),
        **{"domain": POSITIVE, **facts},
    )


def with_slopes_from(formula: Callable[..., Node], ufunc: str, arity: int) -> Callable[..., Node]:
    """Declares the op for a ufunc's value alone. The result adds the derivatives of `formula`."""
    op = scipy_op(f"{ufunc}_value", ufunc=ufunc, types="d" * arity + "->d")

    def build(*operands: Node) -> Node:
        return with_slopes_of(in_doubles(formula)(*operands), op(*map(stop_gradient, operands)))

    return build


def op_of_part(name: str, loop: Loop, part: int, *slopes: Callable[..., Node], **facts: Any) -> Op:
    """Declares an op that is always the same part of a loop."""
    return loop.declare(
        name,
        lambda *operands: loop.reference(*operands, part=part),
        Slopes(*slopes),
        lambda code, node, *args: loop.part(*args, part=part),
        **facts,
    )


class SeveralOutputs:
    """Declares an op whose attribute `part` picks a result of `loop`. A call gives them all.

    Each slope takes the operands, and gives the slopes of all the parts.
    """

    def __init__(
        self,
        name: str,
        loop: Loop,
        *slopes: Callable[..., Sequence[Node]],
        operands: Callable[[], list[Sample]],
    ) -> None:
        def picked(slope: Callable[..., Sequence[Node]]) -> Callable[..., Node]:
            if isinstance(slope, UnknownSlope):
                return slope
            return lambda *nodes: slope(*nodes[:-1])[nodes[-1].attrs["part"]]

        def emit(_: Code, node: Apply, *args: Value) -> Value:
            return loop.part(*args, part=node.attrs["part"])

        self._parts = range(loop.parts)
        self._op = loop.declare(
            name,
            loop.reference,
            Slopes(*map(picked, slopes)),
            emit,
            takes=lambda part: part in self._parts,
            samples=lambda: [sample(*x, part=n) for x, _ in operands() for n in self._parts],
        )

    def __call__(self, *operands: Any) -> tuple[Node, ...]:
        return tuple(self._op(*operands, part=n) for n in self._parts)


class ComplexFunction:
    """Declares the op for a function of some real `parameters` and then a `Complex`.

    `derivative` takes the same arguments. If the function has several `outputs`, both give tuples.
    A function that is `damped_by` "x" or "y" is an analytic one times `exp(-abs(that part))`, and
    `derivative` is that of the analytic one, damped alike. `scale` is that of the samples.
    """

    def __init__(
        self,
        ufunc: str,
        derivative: Callable[..., Any],
        *,
        parameters: str = "",
        outputs: int = 1,
        damped_by: str | None = None,
        scale: float = 1,
    ) -> None:
        self._derivative, self._damped_by = derivative, damped_by
        self._parts = SeveralOutputs(
            f"complex_{ufunc.lstrip('_')}",
            Loop(ufunc, f"{parameters}D->{'D' * outputs}"),
            *[UnknownSlope("its order or its parameters")] * len(parameters),
            *(partial(self._slopes, axis) for axis in "xy"),
            operands=lambda: [
                sample(
                    *(2.0, 1.0, 3.5)[: len(parameters)], reals(5) * scale, reals(5, seed=1) * scale
                )
            ],
        )

    def __call__(self, *args: Any) -> Any:
        parts = self._parts(*args[:-1], *args[-1])
        outputs = tuple(map(Complex, parts[::2], parts[1::2]))
        return outputs if len(outputs) > 1 else outputs[0]

    def _slopes(self, axis: str, *operands: Node) -> list[Node]:
        args = *operands[:-2], Complex(*operands[-2:])
        slopes = self._derivative(*args)
        slopes = [slopes] if isinstance(slopes, Complex) else slopes
        slopes = [slope.times_i if axis == "y" else slope for slope in slopes]
        if axis == self._damped_by:
            slopes = [slopes[0] - self(*args) * sign(getattr(args[-1], axis))]
        return [part for slope in slopes for part in slope]
