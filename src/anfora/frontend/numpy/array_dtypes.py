"""The dtype of an array that is made of numbers, which may be mixed.

A dtype is handled as a zero of it, so one that depends on data is just a mixed number.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial, reduce

import numpy as np

from anfora.frontend.flow.branches import branch
from anfora.frontend.flow.choices import with_options
from anfora.frontend.flow.storage import NumberColumns
from anfora.frontend.flow.usual_dtypes import assume
from anfora.frontend.state.intrinsic_table import intrinsic
from anfora.frontend.state.mixed_numbers import as_choice, by_class, dtypes_of, merged
from anfora.frontend.state.numbers import node_of, type_of
from anfora.frontend.state.trace import call, current
from anfora.frontend.state.values import (
    TAGS,
    Array,
    Mixed,
    Value,
    is_choice_of_arrays,
)
from anfora.ir import Constant, Node
from anfora.ir.types import FLOAT, DType
from anfora.library.core import intrinsics
from anfora.ops.arrays.reductions import all_true
from anfora.ops.arrays.sizes import dim
from anfora.ops.elementwise.logic import equal, not_equal


def _zero(array: Array) -> Value:
    return array.node.dtype.type(0)


def _promoted(zero: Value, item: Value) -> Value:
    return np.result_type(type_of(zero)[0], type_of(item)[0]).type(0)


def zero_like_items(items: Sequence[Value]) -> Value:
    """A zero of the dtype of an array of these items. It is mixed if that depends on data."""
    items = [with_options([x], _zero) if is_choice_of_arrays(x) else x for x in items]
    known = [type_of(item)[0] for item in items if not isinstance(item, Mixed)]
    zero = np.result_type(bool if items else FLOAT, *known).type(0)
    return reduce(partial(by_class, _promoted), (x for x in items if isinstance(x, Mixed)), zero)


def zero_like_rows(columns: NumberColumns) -> Value:
    """As `zero_like_items`, for a resizable list of numbers. An empty one gives a float."""
    present = {columns.wide.dtype: dim(columns.wide, axis=0) > 0}
    if columns.tags is not None and len(columns.dtypes) > 1:
        present = {dtype: Constant(False) for dtype, _ in columns.types}
        for type_ in columns.types:
            present[type_[0]] |= ~all_true(not_equal(columns.tags, TAGS[type_]))
    # Whether the dtypes so far promote to each dtype, or to None while there has been no item.
    promoted: dict[DType | None, Node] = {None: Constant(True)}
    for dtype, is_present in present.items():
        earlier, promoted = promoted, {x: flag & ~is_present for x, flag in promoted.items()}
        for so_far, flag in earlier.items():
            joint = dtype if so_far is None else np.result_type(so_far, dtype)
            promoted[joint] = promoted.get(joint, Constant(False)) | (flag & is_present)
    return merged([(flag, np.dtype(dtype).type(0)) for dtype, flag in promoted.items()])


def of_dtype(zero: Value, build: Callable[[DType], Value], usual: DType | None = None) -> Value:
    """`build(dtype)`, for the dtype of `zero`.

    If `zero` is mixed, the code assumes `usual`, by default the widest dtype, where the plan lets
    it. Otherwise it branches, with one call of `build` for each dtype.
    """
    if not isinstance(zero, Mixed):
        return build(type_of(zero)[0])
    usual = zero.node.dtype if usual is None else usual
    if usual in dtypes_of(zero) and assume(equal(zero.tag, TAGS[usual, False])):
        return build(usual)
    current().plan.has_varying_dtypes = True
    return with_options([as_choice(zero)], lambda option: build(option.dtype))


@intrinsic(intrinsics.usually)
def _usually(condition: Value, usual: Value, otherwise: Value) -> Value:
    if not isinstance(condition, bool) and assume(node_of(condition)):
        return call(usual)
    return branch(condition, partial(call, usual), partial(call, otherwise), chooses_dtypes=True)
