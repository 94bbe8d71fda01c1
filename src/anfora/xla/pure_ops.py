"""Each pure op in JAX: (*operands, **attributes) -> value."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax.lax import optimization_barrier

from anfora.analysis.nesting import with_nested
from anfora.ir import OPS, Apply, Builder, Op, Program
from anfora.ops.arrays.creation import is_zero
from anfora.ops.arrays.reductions import reduce_sum
from anfora.ops.elementwise.arithmetic import add, cast, divide, multiply, subtract
from anfora.ops.elementwise.transcendental import exp, exp2, power, sqrt
from anfora.xla import arrays, elementwise, matrices
from anfora.xla.refusals import is_known

RULES: dict[Op, Callable[..., Any]] = {
    OPS[name]: rule
    for family in (elementwise, arrays, matrices)
    for name, rule in family.RULES.items()
}

_EXPANDED = """
    cofactors det det_sign exprel is_regular log_det logistic lu_factors minmax_grad observed pinv
"""
EXPANDED = {OPS[name] for name in _EXPANDED.split()}
"""The ops that have no JAX function here, and are replaced by their expansions."""


def applied(node: Apply, operands: Sequence[Any]) -> Any:
    """Run a node's JAX function, and keep XLA from merging it inexactly with its neighbours."""
    value = RULES[node.op](*_shielded(node, operands), **node.attrs)
    if node.op is cast and node.args[0].dtype == np.float64 and node.dtype == np.float32:
        return _rounded(value)  # On a GPU, XLA would drop this together with a cast back.
    if node.op not in (multiply, exp, exp2, power, sqrt) or node.dtype.kind != "f":
        return value
    if node.op is not multiply:  # XLA would take `log(exp(x))` for `x`, and so on.
        value = optimization_barrier(value)
    if node.op in (multiply, power) and any(user.op is not reduce_sum for user in node.uses):
        # The product is rounded before anything is added to it, and no factors are regrouped.
        value = _rounded(value)
    return value


def _rounded(value: Any) -> Any:
    """The same numbers, behind a step that, unlike a barrier, lasts into the machine code."""
    return jnp.where(jnp.isnan(value), jnp.nan, value)


def _shielded(node: Apply, operands: Sequence[Any]) -> Sequence[Any]:
    """Hides from XLA what it would simplify inexactly.

    It would take `(x + c) - c` and `x + 0.0` for `x`, and divide by multiplying by a reciprocal.
    """
    if node.op not in (add, subtract, divide) or node.dtype.kind != "f":
        return operands
    if node.op is divide:
        shape = jnp.broadcast_shapes(*(x.shape for x in operands))
        return [optimization_barrier(jnp.broadcast_to(x, shape)) for x in operands]
    pairs = zip(node.args, operands, strict=True)
    return [optimization_barrier(x) if is_known(x) or is_zero(arg) else x for arg, x in pairs]


def expand_for_xla(program: Program) -> int:
    """Replace the ops that JAX lacks by their expansions."""
    pending = [node for node in program.nodes() if node.op in EXPANDED]
    for node in pending:
        assert node.op.expand
        with Builder(node) as builder:
            expansion = node.op.expand(*node.args, **node.attrs)
        assert expansion is not None
        node.replace_with(expansion)
        pending += (new for new in with_nested(builder.built) if new.op in EXPANDED)
    return len(pending)
