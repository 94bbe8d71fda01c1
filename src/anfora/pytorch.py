"""`to_torch`: a compiled function as a node of PyTorch's autograd graph.

Autograd knows only flat lists of tensors, so a tree is kept as an outline, with holes for them.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch

from anfora.dispatch import Compiled
from anfora.library import bridging
from anfora.mirror import Mirror
from anfora.pickling import Wrapper
from anfora.pullback import Recording
from anfora.transforms import Derived
from anfora.trees import is_numeric, leaves_of, map_leaves

_HOLE = object()


class TorchFunction(Wrapper):
    def __init__(self, fun: Callable[..., Any]) -> None:
        functools.update_wrapper(self, fun, updated=())
        # Code that is compiled under a recording reads its globals another way, so there are two.
        self._unrecorded, *self._by_order = (_derived(bridging.forward, fun) for _ in range(2))

    def _of_order(self, order: int) -> Compiled:
        if order == len(self._by_order):
            self._by_order[order:] = [_derived(bridging.backward, self._by_order[order - 1])]
        return self._by_order[order]

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        varied = {key: arg for key, arg in (*enumerate(args), *kwargs.items()) if _varies(arg)}
        fixed = (
            tuple(None if n in varied else arg for n, arg in enumerate(args)),
            {name: None if name in varied else arg for name, arg in kwargs.items()},
        )
        tensors = list(filter(torch.is_tensor, leaves_of((fixed, varied))))
        outline = Mirror(lambda x: _HOLE if torch.is_tensor(x) else x, (fixed, varied)).tree
        step = _Step(self, outline, Recording(outline) if varied else None, (fixed, varied))
        outputs = _Node.apply(step, *tensors)
        return _filled(step.result, outputs)

    def __repr__(self) -> str:
        return f"<{getattr(self, '__qualname__', 'function')}, for PyTorch>"


def _derived(transform: Callable[..., Any], fun: Any) -> Compiled:
    return Compiled(Derived(transform, fun, {}), fun, ())


def _varies(argument: Any) -> bool:
    tensors = filter(torch.is_tensor, leaves_of(argument))
    return torch.is_grad_enabled() and any(tensor.requires_grad for tensor in tensors)


@dataclass
class _Step:
    """A call, or one of its derivatives. Each order adds a cotangent to the inputs."""

    function: TorchFunction
    arguments: Any
    recording: Recording | None
    given: Any = None
    """The caller's own arguments, until the function has run."""
    cotangents: tuple[Any, ...] = ()
    result: Any = None
    """Its outline, once the step has run."""

    def inputs(self, arguments: Any) -> tuple[Any, Any]:
        fixed, varied = arguments
        for cotangent in self.cotangents:
            varied = varied, cotangent
        return fixed, varied

    def run(self, tensors: Sequence[Any]) -> tuple[Any, ...]:
        compiled, arrays = self.function._of_order(len(self.cotangents)), map(_as_numpy, tensors)
        if self.recording and self.cotangents:
            result = self.recording.replay(lambda x: compiled(*_filled(self.inputs(x), arrays)))
        else:
            mirror = Mirror(lambda x: next(arrays) if torch.is_tensor(x) else x, self.given)
            try:
                if self.recording:
                    result = self.recording.observe(lambda: compiled(*mirror.tree))
                else:
                    result = self.function._unrecorded(*mirror.tree)
            finally:
                self.given = None
                mirror.write_back()
        self.result = map_leaves(lambda x: _HOLE if is_numeric(x) else x, result)
        return tuple(map(_as_tensor, filter(is_numeric, leaves_of(result))))

    def pull_back(self, tensors: Sequence[Any], cotangents: Sequence[Any]) -> list[Any]:
        """A gradient, or None, for each of the tensors."""
        outline = _filled(self.result, (None if x is None else _HOLE for x in cotangents))
        step = replace(self, cotangents=(*self.cotangents, outline))
        outputs = _Node.apply(step, *tensors, *(x for x in cotangents if x is not None))
        fixed, varied = map(leaves_of, self.inputs(self.arguments))
        gradients = zip(varied, leaves_of(_filled(step.result, outputs)), strict=True)
        return [None for x in fixed if x is _HOLE] + [g for x, g in gradients if x is _HOLE]


class _Node(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(step: _Step, *tensors: Any) -> tuple[Any, ...]:
        return step.run(tensors)

    @staticmethod
    def setup_context(context: Any, inputs: tuple[Any, ...], outputs: tuple[Any, ...]) -> None:
        context.step, *tensors = inputs
        context.save_for_backward(*tensors)
        context.varies = [x.is_floating_point() or x.is_complex() for x in outputs]

    @staticmethod
    def backward(context: Any, *cotangents: Any) -> tuple[Any, ...]:
        pairs = zip(cotangents, context.varies, strict=True)
        given = [cotangent if varies else None for cotangent, varies in pairs]
        return None, *context.step.pull_back(context.saved_tensors, given)


def _filled(outline: Any, values: Iterable[Any]) -> Any:
    remaining = iter(values)
    return Mirror(lambda leaf: next(remaining) if leaf is _HOLE else leaf, outline).tree


def _as_numpy(tensor: Any) -> Any:
    """Read-only, since autograd would not see a write."""
    array = tensor.detach().resolve_conj().resolve_neg().numpy()
    array.flags.writeable = False
    return array if array.ndim else array[()]


def _as_tensor(value: Any) -> Any:
    return torch.from_numpy(np.asarray(value))
