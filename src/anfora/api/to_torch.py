"""`to_torch`: a compiled function as a node of PyTorch's autograd, also under `torch.func`.

Each of the node's rules only applies more such nodes, so transforms nest in any order.
`torch_steps.py` has what they compute.
"""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch.autograd import forward_ad

from anfora.api.families import Family
from anfora.api.torch_steps import HOLE, Call, Derivative, Step, at_holes, filled, tensors_in
from anfora.library.transforms import framework_derivatives
from anfora.support.pickling import Wrapper


class TorchFunction(Wrapper):
    """What `to_torch` gives: a callable that adds a node to autograd's graph for each call."""

    def __init__(self, fun: Callable[..., Any]) -> None:
        functools.update_wrapper(self, fun, updated=())
        # Code that is compiled under a recording reads its globals another way, so it is apart.
        self._family = functools.cache(
            lambda names, records: Family(framework_derivatives.copying, fun, names=names)
        )

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        arguments = *args, *kwargs.values()
        tensors = list(map(tensors_in, arguments))
        wanted = (n for n, own in enumerate(tensors) if any(map(_requires_grad, own)))
        varied = tuple(wanted) if torch.is_grad_enabled() else ()
        records = bool(varied) or any(_may_have_tangent(x) for own in tensors for x in own)
        family = self._family(tuple(kwargs), records)
        return Call(family, arguments, tensors, varied, records).apply(_Node.apply)

    def __repr__(self) -> str:
        return f"<{getattr(self, '__qualname__', 'function')}, for PyTorch>"


def _layers(tensor: Any) -> Iterator[Any]:
    """A tensor as each of the transforms around the call sees it, from the innermost out."""
    yield tensor
    if (inner := torch.func.debug_unwrap(tensor, recurse=False)) is not tensor:
        yield from _layers(inner)


def _requires_grad(tensor: Any) -> bool:
    return any(x.requires_grad for x in _layers(tensor))


def _may_have_tangent(tensor: Any) -> bool:
    """Of a transform's layer, PyTorch tells only whether it is a batch, by its extra axis."""
    *wrappers, plain = layers = list(_layers(tensor))
    is_tracked = any(x.ndim == inner.ndim for x, inner in zip(wrappers, layers[1:], strict=True))
    return is_tracked or forward_ad.unpack_dual(plain).tangent is not None


def _is_inexact(dtype: Any) -> bool:
    return bool(dtype.is_floating_point or dtype.is_complex)


def _derivative(
    context: Any, transform: Any, chosen: tuple[int, ...], outline: Any, seeds: Sequence[Any]
) -> Any:
    """A derivative of a node's step, as a tree of tensors. `seeds` fill the holes of `outline`."""
    ticket, _, *tensors = context.saved_tensors
    # An integer has no seed, but compiled code may hold it as a float.
    outline = filled(outline, (0.0 if x is None else HOLE for x in seeds))
    step = Derivative(context.step, transform, chosen, outline)
    _, *outputs = _Node.apply(step, ticket, *tensors, *(x for x in seeds if x is not None))
    return filled(step.result, outputs)


def _seed(given: Any, shape: Any, dtype: Any) -> Any:
    """A tangent or cotangent, with explicit zeros if none is given. None for an integer."""
    if not _is_inexact(dtype):
        return None
    return torch.zeros(shape, dtype=dtype) if given is None else given


def _conjugate(tensor: Any) -> Any:
    return None if tensor is None else tensor.conj_physical()


class _Node(torch.autograd.Function):  # type: ignore[misc]
    """Puts a step into autograd's graph."""

    @staticmethod
    def forward(step: Step, handle: Any, *tensors: Any) -> tuple[Any, ...]:
        return step.run(handle, tensors)

    @staticmethod
    def setup_context(context: Any, inputs: tuple[Any, ...], outputs: tuple[Any, ...]) -> None:
        (context.step, *tensors), (ticket, *results) = inputs, outputs
        context.save_for_backward(ticket, *tensors)
        context.save_for_forward(ticket, *tensors)
        context.set_materialize_grads(False)
        context.results, context.types = context.step.result, [(x.shape, x.dtype) for x in results]

    @staticmethod
    def backward(context: Any, _: Any, *cotangents: Any) -> tuple[Any, ...]:
        step, needs = context.step, context.needs_input_grad[2:]
        taped = step.varied if isinstance(step, Call) else ()
        chosen = tuple(sorted({*step.positions_of(needs), *taped}))
        # PyTorch's cotangents of complex numbers are the conjugates of Anfora's.
        pairs = zip(map(_conjugate, cotangents), context.types, strict=True)
        seeds = [_seed(d, *type_) for d, type_ in pairs]
        pulled = _derivative(
            context, framework_derivatives.cotangent, chosen, context.results, seeds
        )
        gradients = at_holes(step.outlines, dict(zip(chosen, pulled, strict=True)))
        pairs = zip(gradients, needs, strict=True)
        return None, None, *(_conjugate(d) if is_needed else None for d, is_needed in pairs)

    @staticmethod
    def jvp(context: Any, _: Any, __: Any, *tangents: Any) -> tuple[Any, ...]:
        step, tensors = context.step, context.saved_tensors[2:]
        chosen = step.positions_of([t is not None for t in tangents])
        outline = tuple(step.outlines[n] for n in chosen)
        operands = zip(tangents, tensors, step.owners(), strict=True)
        seeds = [_seed(t, x.shape, x.dtype) for t, x, owner in operands if owner in chosen]
        pushed = _derivative(context, framework_derivatives.tangent, chosen, outline, seeds)
        pairs = zip(at_holes(context.results, pushed), context.types, strict=True)
        return None, *(_seed(t, *type_) for t, type_ in pairs)

    @staticmethod
    def vmap(info: Any, axes: Sequence[int | None], *inputs: Any) -> tuple[Any, Any]:
        """A node for each item, since each has effects, a path and a tape of its own."""
        if not info.batch_size:
            raise ValueError("a function from anfora.to_torch cannot be mapped over an empty batch")
        pairs = zip(inputs, axes, strict=True)
        columns = [[x] * info.batch_size if axis is None else x.unbind(axis) for x, axis in pairs]
        rows = [_Node.apply(*item) for item in zip(*columns, strict=True)]
        return tuple(map(torch.stack, zip(*rows, strict=True))), 0


# PyTorch asks for this at every call, and working it out costs more than a small function does.
_Node.forward.__signature__ = inspect.signature(_Node.forward)  # type: ignore[attr-defined]
