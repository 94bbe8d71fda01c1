"""What the nodes of `to_torch` compute: a call of a compiled function, or one of its derivatives.

Autograd knows only flat lists of tensors, so a tree is kept as an *outline*, with holes for them.

Under `torch.vmap` a call has a *run* for each item of the batch. Every step's first result is a
*ticket*, the number of its run, which PyTorch batches along with the other tensors. So in any nest
of transforms, a derivative that is given the ticket finds the run that it belongs to.

The first derivative in reverse mode reads the run's tape. Any other runs the call again, from a
recording.
"""

from __future__ import annotations

import itertools
import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch

from anfora.api.families import Family
from anfora.api.mirror import Mirror
from anfora.api.pullback import PULLBACK, Recording, TapedMap
from anfora.api.trees import is_numeric, leaves_of, map_leaves, parts_of
from anfora.driver.dispatch import backend_of
from anfora.driver.settings import NATIVE, config
from anfora.errors import NoTapeError
from anfora.frontend.entry import position_of
from anfora.library.transforms import framework_derivatives

HOLE = object()


class Step(ABC):
    """A function from tensors to tensors, which is run once for each item of a batch."""

    result: Any = None
    """The outline of the result, once the step has run."""
    _has_run = False

    def __init__(self, family: Family, outlines: tuple[Any, ...]) -> None:
        """`outlines` has one for each argument, with a zero at each other floating-point leaf."""
        self.family, self.outlines = family, outlines

    @property
    @abstractmethod
    def call(self) -> Call:
        """The call of which this is a derivative, of order zero or more."""

    @abstractmethod
    def _compute(self, handle: Any, tensors: Sequence[Any]) -> tuple[int, Any]:
        """The number of the run, and the result."""

    def run(self, handle: Any, tensors: Sequence[Any]) -> tuple[Any, ...]:
        """A ticket, then the results. `handle` is a call's keeper, or a derivative's ticket."""
        number, result = self._compute(handle, tensors)
        found = [number]
        outline = map_leaves(lambda x: _hole_for(x, found) if is_numeric(x) else x, result)
        if self._has_run and not _are_alike(outline, self.result):
            raise ValueError("the results of a batch's items differ in more than their numbers")
        self.result, self._has_run = outline, True
        return tuple(torch.from_numpy(np.asarray(x)) for x in found)

    def owners(self) -> list[int]:
        """For each tensor, the position of the argument that holds it."""
        return [n for n, x in enumerate(self.outlines) for leaf in leaves_of(x) if leaf is HOLE]

    def positions_of(self, is_marked: Sequence[bool]) -> tuple[int, ...]:
        """The arguments that hold any of the marked tensors."""
        return tuple(dict.fromkeys(itertools.compress(self.owners(), is_marked)))


class _Run(NamedTuple):
    recording: Recording
    addresses: list[int]
    """Where the tensors lay. A tape reads them there, and has no copies of them."""


class _Keeper(np.ndarray):
    """An array that holds tapes. As a saved tensor, it has autograd free them."""

    tapes: dict[int, TapedMap]


class Call(Step):
    """The user's call.

    `found` has the tensors of each argument, and `varied` the arguments in which a reverse pass is
    expected. Unless it `records`, no derivative can be asked for.
    """

    def __init__(
        self,
        family: Family,
        arguments: tuple[Any, ...],
        found: list[list[Any]],
        varied: tuple[int, ...],
        records: bool,
    ) -> None:
        pairs = zip(arguments, found, strict=True)
        super().__init__(
            family, tuple(map_leaves(_blank, x) if own and records else None for x, own in pairs)
        )
        self.varied, self._records = varied, records
        self._arguments, self._tensors = arguments, [x for own in found for x in own]
        self.runs: list[_Run] = []
        self._keeper: Callable[[], _Keeper | None] = lambda: None

    @property
    def call(self) -> Call:
        return self

    def apply(self, node: Callable[..., tuple[Any, ...]]) -> Any:
        """Make the call through autograd, and then let go of its arguments."""
        (keeper := np.zeros(1, np.int8).view(_Keeper)).tapes = {}
        self._keeper = weakref.ref(keeper)
        _, *outputs = node(self, torch.from_numpy(keeper), *self._tensors)
        self._arguments, self._tensors = (), []
        return filled(self.result, outputs)

    def _compute(self, handle: Any, tensors: Sequence[Any]) -> tuple[int, Any]:
        arrays = dict(zip(map(id, self._tensors), map(_as_numpy, tensors), strict=True))
        mirror, number = Mirror(lambda x: arrays.get(id(x), x), self._arguments), len(self.runs)
        try:
            if not self._records:
                return 0, self.family.compiled(*mirror.tree)
            outline = Mirror(lambda x: HOLE if id(x) in arrays else x, self._arguments).tree
            self.runs.append(run := _Run(Recording(outline), _addresses(tensors)))
            taped = partial(self._taped, number, mirror.tree, arrays.values())
            return number, run.recording.observe(taped)
        finally:
            mirror.write_back()

    def _taped(self, number: int, arguments: tuple[Any, ...], arrays: Iterable[Any]) -> Any:
        """The result of a run, which keeps a tape if it can."""
        compiled, keeper = self.family.compiled, self._keeper()
        is_native = (backend_of(compiled) or config.backend) == NATIVE
        if self.varied and is_native and keeper is not None:
            taping = self.family.derivative(framework_derivatives.taping, self.varied).compiled
            # Autograd raises if a saved tensor is written, so the tape can do without copies.
            pullback = TapedMap(PULLBACK, position_of(taping), unchanging=arrays)
            with suppress(NoTapeError):
                result, keeper.tapes[number] = pullback.run(taping, *arguments), pullback
                return result
        return compiled(*arguments)

    def pullback(self, number: int, tensors: Sequence[Any]) -> TapedMap | None:
        """A run's tape, unless a hook on saved tensors has dropped it or has moved those."""
        keeper = self._keeper()
        if keeper is None or _addresses(tensors) != self.runs[number].addresses:
            return None
        return keeper.tapes.get(number)


class Derivative(Step):
    """A derivative of `step` in the arguments at `chosen`. `seeds` outlines its extra one."""

    def __init__(self, step: Step, transform: Any, chosen: tuple[int, ...], seeds: Any) -> None:
        super().__init__(step.family.derivative(transform, chosen), (*step.outlines, seeds))
        self._call = step.call
        is_reverse = transform is framework_derivatives.cotangent
        self._is_taped = is_reverse and step is step.call and chosen == step.call.varied

    @property
    def call(self) -> Call:
        return self._call

    def _compute(self, handle: Any, tensors: Sequence[Any]) -> tuple[int, Any]:
        call, number = self._call, int(handle)
        run, seeds = call.runs[number], self.outlines[len(call.outlines) :]
        count = len(run.addresses)
        if self._is_taped and (pullback := call.pullback(number, tensors[:count])):
            return number, pullback(*filled(seeds, map(_as_numpy, tensors[count:])))
        return number, run.recording.replay(
            lambda given: self.family.compiled(*filled((*given, *seeds), map(_as_numpy, tensors)))
        )


def tensors_in(tree: Any) -> list[Any]:
    return [x for x in leaves_of(tree) if isinstance(x, torch.Tensor)]


def filled(outline: Any, values: Iterable[Any]) -> Any:
    """The outline with `values` in its holes, in order."""
    remaining = iter(values)
    return Mirror(lambda leaf: next(remaining) if leaf is HOLE else leaf, outline).tree


def at_holes(outline: Any, tree: Any) -> list[Any]:
    """The leaves of `tree` at the places where `outline` has holes."""
    if (parts := parts_of(outline)) is None:
        return [tree] if outline is HOLE else []
    others = parts_of(tree) or {}
    return [x for key, part in parts.items() for x in at_holes(part, others.get(key))]


def _are_alike(first: Any, second: Any) -> bool:
    own, other = parts_of(first), parts_of(second)
    if own is None or other is None:
        return first is second or bool(first == second)
    are_twins = type(first) is type(second) and list(own) == list(other)
    return are_twins and all(map(_are_alike, own.values(), other.values()))


def _hole_for(leaf: Any, found: list[Any]) -> object:
    found.append(leaf)
    return HOLE


def _blank(leaf: Any) -> Any:
    """A hole for a tensor. For any other leaf, its tangent, in a form that takes no memory."""
    if isinstance(leaf, torch.Tensor):
        return HOLE
    if isinstance(leaf, np.ndarray):
        return np.broadcast_to(leaf.dtype.type(0), leaf.shape) if leaf.dtype.kind in "fc" else None
    return 0.0 if is_numeric(leaf) else None


def _addresses(tensors: Sequence[Any]) -> list[int]:
    return [x.data_ptr() for x in tensors]


def _as_numpy(tensor: Any) -> Any:
    """A tensor as an array or a scalar. It is read-only, since autograd would not see a write."""
    array = tensor.detach().resolve_conj().resolve_neg().numpy()
    array.flags.writeable = False
    return array if array.ndim else array[()]
