"""A linear map that CPython applies, such as the solution of a system by iteration."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from anfora.ir import Apply, Node, Op
from anfora.ir.op import COSTLY
from anfora.ir.types import Tensor, Type, expect
from anfora.ops.arrays.memory import load, ref
from anfora.ops.arrays.sizes import same_extent
from anfora.ops.callback import call_python
from anfora.ops.derivative_rules import Linear
from anfora.ops.samples import reals, sample


def _infer(x: Type, *constants: Type, function: Callable[..., Any], is_transposed: bool) -> Type:
    expect(all(isinstance(each, Tensor) for each in (x, *constants)), "needs tensors")
    return x


def _in_place(x: Any, *constants: Any, function: Callable[..., Any], is_transposed: bool) -> None:
    x[...] = function(x, *constants, is_transposed=is_transposed)


def _reference(x: Any, *constants: Any, **attrs: Any) -> Any:
    _in_place(result := np.array(x), *constants, **attrs)
    return result


def _expand(*operands: Node, **attrs: Any) -> Node:
    arrays = list(map(ref, operands))
    call_python(*arrays, function=partial(_in_place, **attrs))
    return load(arrays[0])


def _transpose(d: Node, node: Apply, _: int) -> Node:
    attrs = {**node.attrs, "is_transposed": not node.attrs["is_transposed"]}
    return external_map(d, *node.args[1:], **attrs)


def _rolled(x: Any, steps: Any, *, is_transposed: bool) -> Any:
    return np.roll(x, -steps[0] if is_transposed else steps[0])


external_map: Op = Op(
    "external_map",
    _infer,
    _reference,
    derivative=Linear(_transpose, in_each=True),
    cost=COSTLY,
    needs_checks=lambda node: True,
    extent=same_extent,
    expand=_expand,
    samples=lambda: [sample(reals(5), [2], function=_rolled, is_transposed=False)],
)
"""(x, *constants) -> `function(x, *constants, is_transposed=...)`, which is like `x`.

The function is pure, and linear in `x`. No derivative may pass through the constants.
"""
