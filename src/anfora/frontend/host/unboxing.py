"""Makes abstract values of what a host op gives, by the outlines that have been observed."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from types import MethodType
from typing import Any

import numpy as np

from anfora.frontend.host import outlines
from anfora.frontend.host.filling import Fill
from anfora.frontend.state.checks import fail
from anfora.frontend.state.hosting import EXISTING
from anfora.frontend.state.trace import current, new_cell
from anfora.frontend.state.values import (
    PYTHON_DTYPES,
    Array,
    Host,
    Method,
    Value,
    number,
    python_number,
)
from anfora.ir import Failure, Node, active_builder
from anfora.ir.types import DType, part_dtype
from anfora.ops.arrays.creation import empty, zeros_like
from anfora.ops.arrays.memory import ref
from anfora.ops.containers import items_of
from anfora.ops.elementwise.arithmetic import cast
from anfora.ops.elementwise.complex_numbers import make_complex
from anfora.ops.host import call_host


def contents_of(handle: Node, sizes: Sequence[Any], dtype: DType) -> Node:
    """The array that an op has left under a handle, as a tensor."""
    blanks = [zeros_like(empty(sizes, part_dtype(dtype)))] * (2 if dtype.kind == "c" else 1)
    fill = Fill(active_builder().position)
    counts = {"outputs": len(blanks), "given": (1, 0), "gives": (0, 0)}
    parts = items_of(call_host(*blanks, handle, function=fill, **counts))
    return make_complex(*parts) if dtype.kind == "c" else parts[0]


class Unboxer:
    """Reads one option of a result, from nodes in the order in which `take` adds their numbers."""

    def __init__(
        self, words: Iterator[Node], reals: Iterator[Node], tracked: Sequence[Value]
    ) -> None:
        self._words, self._reals, self._tracked = words, reals, tracked
        self.shared: list[Node] = []
        """The copies that have been made of arrays to which Python has another way."""
        self._cells = 0

    def value(self, outline: outlines.Outline) -> Value:
        return getattr(self, f"_{type(outline).__name__}")(outline)

    def _Constant(self, outline: outlines.Constant) -> Value:
        return outline.value

    def _Passed(self, outline: outlines.Passed) -> Value:
        return self._tracked[outline.number]

    def _Object(self, outline: outlines.Object) -> Value:
        return Host(outline.cls, None, False, python_number(next(self._words)))

    def _Raised(self, outline: outlines.Raised) -> Value:
        fail(Failure(outline.cls, (EXISTING,)), [next(self._words)])

    def _Scalar(self, outline: outlines.Scalar) -> Value:
        dtype = PYTHON_DTYPES.get(outline.cls) or np.dtype(outline.cls)
        node = next(self._reals if dtype.kind in "fc" else self._words)
        if dtype.kind == "c":
            node = make_complex(node, next(self._reals))
        return number(cast(node, dtype=dtype), is_python=outline.cls in PYTHON_DTYPES)

    def _Dense(self, outline: outlines.Dense) -> Value:
        handle = next(self._words)
        sizes = [next(self._words) if size is None else size for size in outline.shape]
        node = ref(contents_of(handle, sizes, outline.dtype))
        self.shared += [node] * outline.is_shared
        is_writable = None if outline.is_shared and outline.is_writable else outline.is_writable
        return Array(node, is_writable, outline.is_c_ordered)

    def _Group(self, outline: outlines.Group) -> Value:
        parts = list(map(self.value, outline.parts))
        if outline.cls is MethodType:
            return Method(*parts)
        if issubclass(outline.cls, tuple):
            return tuple.__new__(outline.cls, parts)
        content = (
            tuple(parts) if outline.keys is None else dict(zip(outline.keys, parts, strict=True))
        )
        self._cells += 1
        return current().settle(new_cell(content, outline.cls, str(self._cells)))
