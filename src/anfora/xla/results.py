"""A program's results: the arrays that leave the device, and the objects that are made of them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from jax import lax

from anfora.boundary.signature import Collection, Layout, NDArray, OneOf, Scalar
from anfora.ir import Apply
from anfora.ir.types import INT
from anfora.xla.arguments import Leaf, as_objects
from anfora.xla.arrays import as_complex
from anfora.xla.memory import Heap, HeapBuffer, Pointer


def _leaves(value: Any, layout: Layout) -> Iterator[tuple[Any, Leaf]]:
    if isinstance(layout, Collection):
        for pair in zip(value, layout.items, strict=True):
            yield from _leaves(*pair)
    elif isinstance(layout, OneOf):
        yield from zip(value, (Scalar(int, INT), *layout.items), strict=True)
    elif isinstance(layout, Leaf):
        yield value, layout


def contents(value: Any, layout: Leaf, heap: Heap) -> Any:
    """A leaf of the IR as one JAX array: a reference is loaded, and pairs become complex."""
    if isinstance(layout, Scalar):
        return lax.complex(*value) if layout.dtype.kind == "c" else value
    return as_complex(value.load(heap)) if layout.type.dtype.kind == "c" else value.load(heap)


class Results:
    """Takes a program's result apart into `arrays` while tracing, and rebuilds it after each run.

    `inputs` has the positions of the buffers that stand for NumPy's arrays, if the results are to
    be NumPy's too. Then a view of an input, or of another result, is made again on the host.
    """

    def __init__(
        self, value: Any, layout: Layout, heap: Heap, inputs: Mapping[HeapBuffer, int] | None
    ) -> None:
        leaves = list(_leaves(value, layout))
        self._layout, self._leaves, self._inputs = layout, [x for _, x in leaves], inputs or {}
        # A shared buffer leaves the device once, and each result in it as the steps of its view.
        pointers = [x for x, _ in leaves if isinstance(x, Pointer) and inputs is not None]
        uses = Counter(b for x in pointers for b in {view.buffer for view in x.views})
        aliased = [
            x
            for x in pointers
            if any(uses[v.buffer] > 1 or v.buffer in self._inputs for v in x.views)
        ]
        buffers = dict.fromkeys(view.buffer for x in aliased for view in x.views)
        self._fresh = [buffer for buffer in buffers if buffer not in self._inputs]
        self._views: dict[int, list[tuple[HeapBuffer, list[Apply]]]] = {}
        items = []
        for n, (leaf, leaf_layout) in enumerate(leaves):
            if any(leaf is x for x in aliased):
                self._views[n] = [(v.buffer, [s.node for s in v.steps]) for v in leaf.views]
                items.append((leaf.which, [[s.operands for s in v.steps] for v in leaf.views]))
            else:
                items.append(contents(leaf, leaf_layout, heap))
        self.arrays = items, [heap[buffer] for buffer in self._fresh]

    def on_device(self, arrays: Any) -> Any:
        """The result of a run, made of JAX's arrays."""
        return as_objects(self._layout, iter(arrays[0]))

    def on_host(self, arrays: Any, inputs: Sequence[Any]) -> Any:
        """The result of a run, made of NumPy's arrays. `inputs` are the call's leaves."""
        items, fresh = arrays
        memory = {buffer: inputs[n] for buffer, n in self._inputs.items()}
        memory |= zip(self._fresh, map(np.array, fresh), strict=True)

        def made(n: int, layout: Leaf) -> Any:
            if isinstance(layout, Scalar):
                return layout.cls(np.asarray(items[n])[()])
            if n not in self._views:
                return _with_flags(np.array(items[n], order="C"), layout)
            which, operands = items[n]
            buffer, steps = self._views[n][int(which)]
            return _with_flags(_view(memory[buffer], steps, operands[int(which)], layout), layout)

        return as_objects(self._layout, (made(*pair) for pair in enumerate(self._leaves)))


def _view(array: Any, steps: list[Apply], operands: Any, layout: NDArray) -> Any:
    if not steps and array.dtype == layout.type.dtype:
        return array
    if array.dtype.kind == "c":
        array = array[..., None].view(array.real.dtype)
    for node, values in zip(steps, operands, strict=True):
        array = node.op.reference(array, *(np.asarray(x)[()] for x in values), **node.attrs)
    return array.view(layout.type.dtype)[..., 0] if layout.type.dtype.kind == "c" else array


def _with_flags(array: Any, layout: NDArray) -> Any:
    if array.flags.writeable and not layout.writable:
        (array := array.view()).flags.writeable = False
    return array
