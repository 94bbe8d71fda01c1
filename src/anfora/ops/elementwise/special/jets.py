"""Ops that are any derivative of an iterative algorithm.

Note [Jets]

The slope of `gammainc` in its shape has no formula in other ops, but the function has a continued
fraction. Run on *jets*, which are truncated Taylor series, that algorithm gives its derivatives. It
stops when those have converged, which may be long after the value has.

The op's attribute `derivatives` says how often it is differentiated in each operand. Its slope is
thus the same op with one count raised, so that every order and mix of modes follows. A jet has only
the terms that this derivative needs.

An algorithm is written once. A `_Machine` runs it on NumPy's arrays, which is the op's reference,
or writes it as LLVM code.
"""

from __future__ import annotations

import functools
import itertools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from anfora.ir import Apply, Node, Op
from anfora.ir.op import COSTLY
from anfora.ir.types import FLOAT
from anfora.llvm.code import DOUBLE, Code, Value
from anfora.ops.derivative_rules import Slopes
from anfora.ops.elementwise.common import elementwise, math_routine
from anfora.ops.elementwise.special.routines import UnknownSlope
from anfora.ops.samples import sample

_MOST_STEPS = 1_000_000
"""An algorithm that needs more gives NaN."""
_ROUNDING = 2.0**-54

Powers: TypeAlias = tuple[int, ...]
"""The exponent of each variable in one term."""
_Step: TypeAlias = Callable[[Any, list[Any]], tuple[Any, list[Any]]]


class _Machine:
    """Arithmetic on doubles, for jets whose last term has the powers `highest`."""

    def __init__(self, highest: Powers) -> None:
        self.highest, self.origin = highest, (0,) * len(highest)
        self.powers = list(itertools.product(*(range(n + 1) for n in highest)))
        pairs = itertools.product(self.powers, repeat=2)
        sums = {(i, j): tuple(map(operator.add, i, j)) for i, j in pairs}
        self.products = {pair: k for pair, k in sums.items() if k in self.powers}
        """The powers of the product of two terms, unless it is truncated."""

    def number(self, value: float) -> Any:
        raise NotImplementedError

    def apply(self, function: str, x: Any) -> Any:
        """A function that has this name in both C and NumPy."""
        raise NotImplementedError

    def where(self, condition: Any, x: Any, y: Any) -> Any:
        raise NotImplementedError

    def repeat(self, step: _Step, state: list[Any]) -> list[Any]:
        """`repeated`, for plain numbers."""
        raise NotImplementedError

    def derivative(self, algorithm: Callable[..., Jet], operands: Sequence[Any]) -> Any:
        jets = [Jet(self, {self.origin: x}) for x in operands]
        for n, jet in enumerate(jets):
            if self.highest[n]:
                jet.terms[tuple(int(k == n) for k in range(len(jets)))] = self.number(1)
        factor = math.prod(map(math.factorial, self.highest))
        return algorithm(*jets).term(self.highest) * factor


class _NumPyMachine(_Machine):
    def number(self, value: float) -> Any:
        return np.float64(value)

    def apply(self, function: str, x: Any) -> Any:
        return getattr(np, function)(x)

    def where(self, condition: Any, x: Any, y: Any) -> Any:
        return np.where(condition, x, y)

    def repeat(self, step: _Step, state: list[Any]) -> list[Any]:
        is_running = np.True_
        for count in range(1, _MOST_STEPS + 1):
            goes_on, new = step(self.number(count), state)
            state = [np.where(is_running, *pair) for pair in zip(new, state, strict=True)]
            if not (is_running := is_running & goes_on).any():
                break
        return [np.where(is_running, np.nan, x) for x in state]


class _NativeMachine(_Machine):
    def __init__(self, highest: Powers, code: Code) -> None:
        super().__init__(highest)
        self._code = code

    def number(self, value: float) -> Any:
        return self._code.constant(DOUBLE, value)

    def apply(self, function: str, x: Any) -> Any:
        return self._code.intrinsic(function, x)

    def where(self, condition: Any, x: Any, y: Any) -> Any:
        return self._code.select(condition, x, y)

    def repeat(self, step: _Step, state: list[Any]) -> list[Any]:
        code = self._code
        slots, finished = [code.spill(x) for x in state], code.label()
        with code.loop(_MOST_STEPS) as (trip, _):
            count = (trip + 1).to("sitofp", DOUBLE)
            goes_on, new = step(count, [code.load(DOUBLE, slot) for slot in slots])
            for slot, x in zip(slots, new, strict=True):
                code.store(slot, x)
            code.jump_if(~goes_on, finished)
        for slot in slots:
            code.store(slot, self.number(math.nan))
        code.start(finished)
        return [code.load(DOUBLE, slot) for slot in slots]


class Jet:
    """A truncated Taylor series in several variables. Comparisons are of its value."""

    __slots__ = ("machine", "terms")

    def __init__(self, machine: _Machine, terms: dict[Powers, Any]) -> None:
        self.machine, self.terms = machine, terms

    def like(self, other: Jet | float) -> Jet:
        return other if isinstance(other, Jet) else self._constant(self.machine.number(other))

    def _constant(self, value: Any) -> Jet:
        return Jet(self.machine, {self.machine.origin: value})

    def term(self, powers: Powers) -> Any:
        return self.terms[powers] if powers in self.terms else self.machine.number(0)

    @property
    def _value(self) -> Any:
        return self.term(self.machine.origin)

    @property
    def held(self) -> Jet:
        """The same value, as a constant."""
        return self._constant(self._value)

    def __lt__(self, other: Jet | float) -> Any:
        return self._value < self.like(other)._value

    def __gt__(self, other: Jet | float) -> Any:
        return self._value > self.like(other)._value

    def matters_to(self, total: Jet) -> Any:
        """Whether adding this would change some term of `total`. A NaN does not."""
        size = functools.partial(self.machine.apply, "fabs")
        changes = (size(x) > size(total.term(k)) * _ROUNDING for k, x in self.terms.items())
        return functools.reduce(operator.or_, changes)

    def __add__(self, other: Jet | float) -> Jet:
        terms = dict(self.terms)
        for k, x in self.like(other).terms.items():
            terms[k] = terms[k] + x if k in terms else x
        return Jet(self.machine, terms)

    def __neg__(self) -> Jet:
        return Jet(self.machine, {k: -x for k, x in self.terms.items()})

    def __sub__(self, other: Jet | float) -> Jet:
        return self + -other

    def __rsub__(self, other: float) -> Jet:
        return -self + other

    def __mul__(self, other: Jet | float) -> Jet:
        terms: dict[Powers, Any] = {}
        for (i, x), (j, y) in itertools.product(self.terms.items(), self.like(other).terms.items()):
            if k := self.machine.products.get((i, j)):
                terms[k] = terms[k] + x * y if k in terms else x * y
        return Jet(self.machine, terms)

    __radd__, __rmul__ = __add__, __mul__

    def __truediv__(self, other: Jet | float) -> Jet:
        divisor, products = self.like(other), self.machine.products
        rest, terms = dict(self.terms), {}
        for i in self.machine.powers:  # Long division, from the lowest term up.
            if i in rest:
                terms[i] = rest[i] / divisor._value
                for j, y in divisor.terms.items():
                    if (k := products.get((i, j))) and k != i:
                        rest[k] = rest[k] - terms[i] * y if k in rest else -(terms[i] * y)
        return Jet(self.machine, terms)

    def __rtruediv__(self, other: float) -> Jet:
        return self.like(other) / self

    def _series(self, coefficient: Callable[[int], float], *, is_relative: bool) -> Jet:
        """A power series, from its first power on, in the jet's change from its value."""
        terms = {k: x for k, x in self.terms.items() if k != self.machine.origin}
        if is_relative:
            terms = {k: x / self._value for k, x in terms.items()}
        change, total = Jet(self.machine, terms), Jet(self.machine, {})
        for n in range(sum(self.machine.highest), 0, -1):
            total = (total + coefficient(n)) * change
        return total

    def sqrt(self) -> Jet:
        def binomial(n: int) -> float:
            return math.prod((0.5 - k) / (k + 1) for k in range(n))

        growth = self._series(binomial, is_relative=True)
        return (1 + growth) * self._constant(self.machine.apply("sqrt", self._value))

    def exp(self) -> Jet:
        growth = self._series(lambda n: 1 / math.factorial(n), is_relative=False)
        return (1 + growth) * self._constant(self.machine.apply("exp", self._value))

    def log(self) -> Jet:
        growth = self._series(lambda n: (-1) ** (n + 1) / n, is_relative=True)
        return growth + self._constant(self.machine.apply("log", self._value))


def choose(condition: Any, if_true: Jet, if_false: Jet | float) -> Jet:
    machine, other = if_true.machine, if_true.like(if_false)
    powers = {**if_true.terms, **other.terms}
    return Jet(
        machine, {k: machine.where(condition, if_true.term(k), other.term(k)) for k in powers}
    )


def repeated(step: Callable[..., tuple[Any, ...]], first: Jet, *others: Jet | float) -> list[Jet]:
    """The state after `goes_on, *state = step(count, *state)` has run for the counts 1, 2..."""
    machine, size = first.machine, len(first.machine.powers)

    def flat(jets: Sequence[Jet | float]) -> list[Any]:
        return [first.like(jet).term(k) for jet in jets for k in machine.powers]

    def jets(numbers: list[Any]) -> list[Jet]:
        rows = (numbers[start : start + size] for start in range(0, len(numbers), size))
        return [Jet(machine, dict(zip(machine.powers, row, strict=True))) for row in rows]

    def on_numbers(count: Any, numbers: list[Any]) -> tuple[Any, list[Any]]:
        goes_on, *state = step(Jet(machine, {machine.origin: count}), *jets(numbers))
        return goes_on, flat(state)

    return jets(machine.repeat(on_numbers, flat([first, *others])))


def continued_fraction(first: Jet, terms: Callable[[Jet], tuple[Jet, Jet]]) -> Jet:
    """`first + a(1) / (b(1) + a(2) / (b(2) + ...))`, by Steed's method. `terms` gives a and b."""

    def step(count: Jet, total: Jet, ratio: Jet, carried: Jet) -> tuple[Any, ...]:
        numerator, denominator = terms(count)
        ratio = 1 / (denominator + numerator * ratio)
        change = numerator * ratio * carried
        return change.matters_to(total), total + change, ratio, -ratio * change

    return repeated(step, first, 0, 1)[0]


class Algorithm:
    """Declares the op for a function of jets. Its first `settings` operands are constants to it.

    Each of `examples` is the operands of a sample.
    """

    def __init__(
        self,
        name: str,
        function: Callable[..., Jet],
        examples: Sequence[tuple[Any, ...]],
        *,
        settings: int = 0,
    ) -> None:
        self._function, self._arity = function, len(examples[0])
        rising = (functools.partial(self._slope, n) for n in range(settings, self._arity))
        plain = (0,) * self._arity
        self._op: Op = elementwise(
            name,
            self._reference,
            Slopes(*[UnknownSlope("its settings")] * settings, *rising),
            self._emit,
            arity=self._arity,
            cost=10 * COSTLY,
            takes=lambda derivatives: len(derivatives) == self._arity,
            samples=lambda: [sample(*x, derivatives=(*plain[1:], 1)) for x in examples],
        )

    def __call__(self, *operands: Any, slope_in: int | None = None) -> Node:
        """The function's value, or its slope in the operand of this number."""
        return self._op(
            *operands, derivatives=tuple(int(n == slope_in) for n in range(self._arity))
        )

    def _slope(self, operand: int, *nodes: Any) -> Node:
        counts = enumerate(nodes[-1].attrs["derivatives"])
        return self._op(*nodes[:-1], derivatives=tuple(k + (n == operand) for n, k in counts))

    def _reference(self, *operands: Any, derivatives: Powers) -> Any:
        with np.errstate(all="ignore"):
            doubles = np.broadcast_arrays(*(x.astype(FLOAT) for x in operands))
            result = _NumPyMachine(derivatives).derivative(self._function, doubles)
            return np.broadcast_to(result, doubles[0].shape).astype(operands[0].dtype)[()]

    def _emit(self, code: Code, node: Apply, *args: Value) -> Value:
        derivatives = node.attrs["derivatives"]
        name = ".".join([node.op.name, *map(str, derivatives)])

        def write(*doubles: Value) -> Any:
            return _NativeMachine(derivatives, doubles[0].code).derivative(self._function, doubles)

        def call(*doubles: Value) -> Value:
            return doubles[0].code.outline(name, DOUBLE, write, *doubles)

        return math_routine(name, call)(code, node, *args)
