"""The intrinsics that `library/transforms/` is built on. `frontend/transforms/` implements them.

A tree is a number, an array, or a container or object of trees.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np


class Place(NamedTuple):
    """Where a leaf lies in a vector of cotangents or gradients. A number has no shape."""

    start: int
    shape: tuple[int, ...] | None
    dtype: Any
    is_python: bool
    """Whether it is a Python number rather than one of NumPy's."""
    may_be_integer: bool
    """Whether its class may depend on the path, so that its cotangent may be None."""


def gradient_of(fun: Any, argnums: Any = 0, has_aux: bool = False) -> Any:
    """`anfora.grad`."""


def value_and_gradient_of(fun: Any) -> Any:
    """`anfora.value_and_grad`."""


def is_differentiating() -> bool:  # type: ignore[empty-body]
    """Whether this code lies within some derivative."""


def chosen_positions(argnums: Any, args: tuple[Any, ...]) -> Any:
    """`argnums` as a tuple, checked against the arguments."""


def with_array_likes(tree: Any) -> Any:
    """The tree, with each host value that may be differentiated in adopted."""


def push_forward(fun: Any, primals: Any, directions: tuple[Any, ...], has_aux: bool) -> Any:
    """The value of one call, and its tangent for each tuple of tangents in `directions`."""


def for_directions(count: int, trip: Any) -> None:
    """`trip(n)` for each `n`, in any order. The trips differ only in a derivative's direction."""


def dependencies(function: Any, x: Any, names: Any) -> Any:
    """Which items of the vector `x` each of `function(x)` depends on. See Note [Structure]."""


def recorded(fun: Any, primals: tuple[Any, ...], has_aux: bool, is_replayed: bool = False) -> Any:
    """The value of `fun(*primals)`, and a recording of the call for `replayed`.

    If it surely `is_replayed` at the same point, a first run that nobody could notice is left out.
    """


def replayed(recording: Any, primals: tuple[Any, ...]) -> Any:
    """`vector_of` the `real_parts` of what the recorded call would give for these arguments."""


def with_kept_pullback(fun: Any, primals: tuple[Any, ...], has_aux: bool) -> Any:
    """The value of `fun(*primals)`. Its reverse pass is kept, for Python to pull later."""


def with_kept_push_forward(fun: Any, primals: tuple[Any, ...], has_aux: bool) -> Any:
    """The value of `fun(*primals)`. A pass for its tangents is kept, for Python to pull later."""


def places_of(tree: Any) -> Any:
    """A tree with a `Place` for each float or complex leaf, else None; and the vector's length."""


def vector_of(tree: Any) -> Any:
    """The real floating-point leaves, one after another, in float64."""


def tree_of(vector: Any, model: Any) -> Any:
    """The inverse of `vector_of`, for a tree like `model`. The other leaves are the model's."""


def real_parts(tree: Any) -> Any:
    """A tuple of real arrays, with one for each floating-point leaf and two for a complex one."""


def from_real_parts(parts: tuple[Any, ...], model: Any) -> Any:
    """The inverse of `real_parts`, for a tree like `model`. The other leaves are None."""


def conformed(model: Any, tree: Any, role: str) -> Any:
    """A tangent or cotangent with the types of its model, which it is checked against."""


def map_numbers(function: Any, tree: Any) -> Any:
    """Maps the leaves that are numbers or arrays. The others stay."""


def map_floats(function: Any, tree: Any) -> Any:
    """Maps the leaves that are floating point, real or complex. The others become None."""


def stacked(count: int, function: Any) -> Any:
    """The trees `function(0)`, `function(1)`..., with each leaf stacked along a new first axis."""


def stop_gradient(tree: Any) -> Any:
    """A copy that is constant to every derivative."""


def with_jvp_rule(fun: Any, args: tuple[Any, ...], rule: Any) -> Any:
    """`fun(*args)`, unless a derivative uses `rule(primals, tangents)` instead."""


def with_vjp_rule(fun: Any, args: tuple[Any, ...], forward: Any, backward: Any) -> Any:
    """`fun(*args)`, unless a derivative uses `forward` and `backward` instead."""


def checkpointed(thunk: Any, memory: int | None) -> Any:
    """`thunk()`, under the op `checkpoint`."""


def call_back(fun: Any, like: Any, args: tuple[Any, ...]) -> Any:
    """`fun(*args)`, run by CPython. The result has the shapes and dtypes of `like`."""


def copied(tree: Any) -> Any:
    """The tree with a copy of each array."""
    return map_numbers(lambda leaf: np.array(leaf) if isinstance(leaf, np.ndarray) else leaf, tree)


def conjugated(tree: Any) -> Any:
    return map_numbers(lambda leaf: leaf.conjugate(), tree)
