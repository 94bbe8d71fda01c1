"""The two compiled halves of a sparse Jacobian. `api/sparse_jacobians.py` puts them together."""

from __future__ import annotations

from typing import Any

import numpy as np

from anfora.library.core import derivative_intrinsics as core
from anfora.library.core.intrinsics import constant, refuse
from anfora.library.transforms.jacobians import (
    SPARSE_IN_COMPILED_CODE,
    Recorded,
    multiply,
    recorded_call,
)
from anfora.ops.arrays.gather import gather
from anfora.ops.arrays.views import index


def left_to_cpython(*args: Any, **kwargs: Any) -> Any:
    """What a call of a sparse Jacobian is in compiled code, since Python keeps its plan."""
    refuse(SPARSE_IN_COMPILED_CODE, "Take a dense one.")


def _outline(call: Recorded, has_aux: bool) -> Any:
    """The places of the value and of the inputs, and the auxiliary result."""
    aux = call.result[1] if constant(has_aux, "has_aux") else None
    return core.places_of(call.value), core.places_of(call.inputs), aux


def structure(fun: Any, argnums: Any, has_aux: bool) -> Any:
    def run(args: Any, kwargs: Any) -> Any:
        call = recorded_call(fun, argnums, has_aux, args, kwargs)
        core.vector_of((call.inputs, call.value))  # Refuses complex leaves.
        names = np.arange(1.0, len(call.x) + 1)
        return core.dependencies(call.function, call.x, names), _outline(call, has_aux)

    return run


def entries(fun: Any, argnums: Any, has_aux: bool, is_forward: bool) -> Any:
    """Unless `is_forward`, a plan is for the Jacobian's transpose."""

    def run(plan: Any, args: Any, kwargs: Any) -> Any:
        call = recorded_call(fun, argnums, has_aux, args, kwargs)
        height, width = (call.height, len(call.x)) if is_forward else (len(call.x), call.height)
        if height != len(plan.row_colours) or width != len(plan.column_colours):
            return (
                (np.empty(0), plan.columns.copy(), plan.starts.copy()),
                (np.inf, np.inf),
            ), _outline(call, has_aux)
        last = len(plan.column_seeds) - 1

        def of_columns(n: int) -> Any:
            return np.where(n == last, plan.probe, np.where(plan.column_colours == n, 1.0, 0.0))

        def of_rows(n: int) -> Any:
            return np.where(plan.row_colours == n, 1.0, 0.0)

        middle = len(plan.column_seeds) * height
        found = np.empty(middle + len(plan.row_seeds) * width)
        ahead = found[:middle].reshape(last + 1, height)
        multiply(call.function, call.x, of_columns, ahead, is_forward)
        if len(plan.row_seeds):
            behind = found[middle:].reshape(len(plan.row_seeds), width)
            multiply(call.function, call.x, of_rows, behind, not is_forward)
        data = _taken(found, plan.sources)
        parts = data, plan.columns.copy(), plan.starts.copy()
        return (parts, _misfit(plan, data, ahead[last])), _outline(call, has_aux)

    return run


def _taken(vector: Any, positions: Any) -> Any:
    """`vector[positions]`, without the checks that a plan does not need."""
    return gather(vector, positions.astype(np.int64))


def _item(vector: Any, position: int) -> Any:
    return index(vector, np.int64(position), axes=(0,))[()]  # type: ignore[index]


def _misfit(plan: Any, data: Any, expected: Any) -> tuple[float, float]:
    """How far the matrix times the probe is from what it should be.

    That is relative to each row's own terms, and then to those of the largest row.
    """
    errors, sizes = np.empty(len(expected)), np.empty(len(expected))
    for row in range(len(expected)):
        error, size = expected[row], abs(expected[row])
        for n in range(_item(plan.starts, row), _item(plan.starts, row + 1)):
            term = _item(data, n) * _item(plan.probe, _item(plan.columns, n))
            error, size = error - term, size + abs(term)
        errors[row], sizes[row] = abs(error), size + 1e-300
    overall = np.max(errors, initial=0.0) / np.max(sizes, initial=1e-300)
    return float(np.max(errors / sizes, initial=0.0)), float(overall)
