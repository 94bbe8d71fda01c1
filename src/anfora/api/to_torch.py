"""`to_torch`: a compiled function as a node of PyTorch's autograd graph.

Autograd knows only flat lists of tensors, so a tree is kept as an outline, with holes for them.
The backward pass reads the call's tape. Higher derivatives run the call again, from a recording.
"""

from __future__ import annotations

import functools
import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from anfora.api.mirror import Mirror
from anfora.api.pullback import Recording, TapedPullback
from anfora.api.trees import is_numeric, leaves_of, map_leaves, parts_of
from anfora.boundary.targets import Derived
from anfora.driver.dispatch import Compiled, backend_of
from anfora.driver.settings import NATIVE, config
from anfora.errors import NoTapeError
from anfora.frontend.entry import position_of
from anfora.library.transforms import framework_derivatives
from anfora.support.pickling import Wrapper

_HOLE = object()


class TorchFunction(Wrapper):
    """What `to_torch` gives: a callable that adds a node to autograd's graph for each call."""

    def __init__(self, fun: Callable[..., Any]) -> None:
        functools.update_wrapper(self, fun, updated=())
        # Code that is compiled under a recording reads its globals another way, so there are two.
        self._unrecorded, *self._by_order = (
            _derived(framework_derivatives.forward, fun) for _ in range(2)
        )
        self._taping = _derived(framework_derivatives.taping, self._by_order[0])

    def _of_order(self, order: int) -> Compiled:
        """The compiled function for order 0, its backward pass for order 1, and so on."""
        while order >= len(self._by_order):
            self._by_order.append(_derived(framework_derivatives.backward, self._by_order[-1]))
        return self._by_order[order]

    def _run_for_backward(self, fixed: Any, varied: Any) -> tuple[Any, TapedPullback | None]:
        """The call's result, and a pullback if the call can keep a tape."""
        if (backend_of(self._taping) or config.backend) == NATIVE:
            pullback = TapedPullback(position_of(self._taping), conjugates=False)
            with suppress(NoTapeError):
                return pullback.run(self._taping, fixed, varied), pullback
        return self._of_order(0)(fixed, varied), None

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        varied = {key: arg for key, arg in (*enumerate(args), *kwargs.items()) if _varies(arg)}
        fixed = (
            tuple(None if n in varied else arg for n, arg in enumerate(args)),
            {name: None if name in varied else arg for name, arg in kwargs.items()},
        )
        step = _Forward(self, fixed, varied)
        outputs = _Node.apply(step, *_tensors_in((fixed, varied)))
        remaining = iter(outputs)
        return map_leaves(lambda leaf: next(remaining) if leaf is _HOLE else leaf, step.result)

    def __repr__(self) -> str:
        return f"<{getattr(self, '__qualname__', 'function')}, for PyTorch>"


def _derived(transform: Callable[..., Any], fun: Any) -> Compiled:
    return Compiled(Derived(transform, fun, {}), fun, ())


def _tensors_in(tree: Any) -> list[Any]:
    return list(filter(torch.is_tensor, leaves_of(tree)))


def _varies(argument: Any) -> bool:
    """Whether autograd wants a gradient in any tensor of this argument."""
    return torch.is_grad_enabled() and any(x.requires_grad for x in _tensors_in(argument))


@dataclass
class _Call:
    """What a call and its derivatives share."""

    function: TorchFunction
    arguments: Any
    """The outline of the arguments, as a pair: those that are fixed, and those that vary."""
    recording: Recording | None
    """What the call read, to run it again. None if no argument varies."""
    taped: Callable[[], TapedPullback | None] = lambda: None
    """A weak reference to the pullback. A saved tensor holds that, so autograd frees it."""


class _Step(ABC):
    """A call, or one of its derivatives. Each order adds a cotangent to the inputs."""

    result: Any
    """The outline of the result, once the step has run."""

    def __init__(self, call: _Call, cotangents: tuple[Any, ...]) -> None:
        self._call, self._cotangents = call, cotangents
        self.to_save: list[Any] = []

    @abstractmethod
    def _compute(self, arrays: list[Any]) -> Any: ...

    def _inputs(self, arguments: Any) -> tuple[Any, Any]:
        """The arguments for the compiled function of this order, with the cotangents nested in."""
        fixed, varied = arguments
        for cotangent in self._cotangents:
            varied = varied, cotangent
        return fixed, varied

    def run(self, tensors: Sequence[Any]) -> tuple[Any, ...]:
        result = self._compute(list(map(_as_numpy, tensors)))
        self.result = map_leaves(lambda x: _HOLE if is_numeric(x) else x, result)
        return tuple(torch.from_numpy(np.asarray(x)) for x in leaves_of(result) if is_numeric(x))

    def pull_back(self, tensors: Sequence[Any], cotangents: Sequence[Any]) -> list[Any]:
        """A gradient, or None, for each of the tensors."""
        # An integer result has no cotangent, but compiled code may hold it as a float.
        outline = _filled(self.result, (0.0 if x is None else _HOLE for x in cotangents))
        step = _Backward(self._call, (*self._cotangents, outline))
        outputs = _Node.apply(step, *tensors, *(x for x in cotangents if x is not None))
        fixed, varied = self._inputs(self._call.arguments)
        gradients = _at_holes(varied, _filled(step.result, outputs))
        return [*(None for x in leaves_of(fixed) if x is _HOLE), *gradients]


class _Forward(_Step):
    def __init__(self, function: TorchFunction, fixed: Any, varied: Any) -> None:
        self._given: Any = fixed, varied
        outline = Mirror(lambda x: _HOLE if torch.is_tensor(x) else x, self._given).tree
        recording = Recording(outline) if varied else None
        own_outline = map_leaves(lambda x: x if x is _HOLE else None, outline)
        super().__init__(_Call(function, own_outline, recording), ())

    def _compute(self, arrays: list[Any]) -> Any:
        remaining, function, recording = iter(arrays), self._call.function, self._call.recording
        mirror = Mirror(lambda x: next(remaining) if torch.is_tensor(x) else x, self._given)
        self._given = None
        try:
            if recording is None:
                return function._unrecorded(*mirror.tree)
            result, pullback = recording.observe(lambda: function._run_for_backward(*mirror.tree))
        finally:
            mirror.write_back()
        if pullback is not None:
            self._call.taped, self.to_save = weakref.ref(pullback), [_tensor_holding(pullback)]
        return result


class _Backward(_Step):
    def _compute(self, arrays: list[Any]) -> Any:
        call, order = self._call, len(self._cotangents)
        if order == 1 and (pullback := call.taped()):
            _, (_, cotangent) = _filled(self._inputs(call.arguments), arrays)
            return pullback(cotangent)[0]
        assert call.recording is not None
        compiled = call.function._of_order(order)
        return call.recording.replay(lambda x: compiled(*_filled(self._inputs(x), arrays)))


class _Node(torch.autograd.Function):  # type: ignore[misc]
    """Puts a step into autograd's graph. Its backward pass is another such node, so it nests."""

    @staticmethod
    def forward(step: _Step, *tensors: Any) -> tuple[Any, ...]:
        return step.run(tensors)

    @staticmethod
    def setup_context(context: Any, inputs: tuple[Any, ...], outputs: tuple[Any, ...]) -> None:
        step, *tensors = inputs
        context.save_for_backward(*tensors, *step.to_save)
        context.step, context.count, step.to_save = step, len(tensors), []
        context.varies = [x.is_floating_point() or x.is_complex() for x in outputs]

    @staticmethod
    def backward(context: Any, *cotangents: Any) -> tuple[Any, ...]:
        pairs = zip(cotangents, context.varies, strict=True)
        given = [cotangent if varies else None for cotangent, varies in pairs]
        return None, *context.step.pull_back(context.saved_tensors[: context.count], given)


class _Holder(np.ndarray):
    held: object


def _tensor_holding(value: object) -> Any:
    """A tensor that keeps `value` alive, since autograd can save only tensors."""
    (array := np.zeros(1).view(_Holder)).held = value
    return torch.from_numpy(array)


def _filled(outline: Any, values: Iterable[Any]) -> Any:
    """The outline with `values` in its holes, in order."""
    remaining = iter(values)
    return Mirror(lambda leaf: next(remaining) if leaf is _HOLE else leaf, outline).tree


def _at_holes(outline: Any, tree: Any) -> list[Any]:
    """The leaves of `tree` at the places where `outline` has holes."""
    if (parts := parts_of(outline)) is None:
        return [tree] if outline is _HOLE else []
    others = parts_of(tree) or {}
    return [x for key, part in parts.items() for x in _at_holes(part, others.get(key))]


def _as_numpy(tensor: Any) -> Any:
    """A tensor as an array or a scalar. It is read-only, since autograd would not see a write."""
    array = tensor.detach().resolve_conj().resolve_neg().numpy()
    array.flags.writeable = False
    return array if array.ndim else array[()]
