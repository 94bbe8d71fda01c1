"""`jacobian` and `hessian` with `sparse=True`.

Note [Sparse Jacobians]

A structural run finds the pattern (Note [Structure]). Columns that share no row then get one
colour, and one direction gives all the entries of a colour. That *plan* serves later calls too.

The pattern may depend on the path, so each call takes one more direction, the *probe*. Unless the
entries give the same product with it, the call is run again from its recording to find the pattern.
Rounding can raise that alarm, which costs only the structural run, so the bound can be tight.
"""

from __future__ import annotations

import copy
import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

from anfora.api.pullback import Recording
from anfora.api.trees import map_leaves
from anfora.boundary.journal import digest_of
from anfora.boundary.targets import Derived, title_of
from anfora.driver.dispatch import Compiled
from anfora.driver.settings import NATIVE
from anfora.library.core.derivative_intrinsics import Place
from anfora.library.core.registry import implements
from anfora.library.transforms import sparse_jacobians
from anfora.sparsity.patterns import pattern_of
from anfora.sparsity.plans import Plan, plan_for
from anfora.support.pickling import Wrapper

_ROUNDING, _ASYMMETRY = 2.0**-42, 1e-5
_MOST_PLANS, _MOST_GROWTH = 8, 3


class _Known(NamedTuple):
    plan: Plan
    pattern: Any
    digest: int
    """That of the last structural run."""
    is_symmetric: bool


class SparseJacobian(Wrapper):
    """A function that gives `csr_array`s, and keeps their patterns from call to call."""

    def __init__(
        self,
        fun: Any,
        argnums: Any,
        has_aux: bool,
        mode: str | None,
        is_hessian: bool,
        strict: bool | None,
    ) -> None:
        """For a Hessian, `fun` is the gradient."""
        functools.update_wrapper(self, fun, updated=())
        self._options = argnums, has_aux, mode, is_hessian, strict
        self._is_transposed, self._is_hessian = mode == "reverse", is_hessian
        self._may_transpose, self._has_aux = mode is None, has_aux
        self._known: dict[Any, _Known] = {}

        def compiled(half: Callable[..., Any], **more: Any) -> Compiled:
            target = Derived(half, fun, {"argnums": argnums, "has_aux": has_aux, **more})
            return Compiled(target, fun, (), NATIVE, strict)

        self._structure = compiled(sparse_jacobians.structure)
        self._entries = compiled(sparse_jacobians.entries, is_forward=not self._is_transposed)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        recording = Recording((args, kwargs))
        key = tuple(getattr(x, "shape", None) for x in args)
        if known := self._known.get(key):
            (parts, misfit), outline = recording.observe(
                lambda: self._entries(known.plan, args, kwargs)
            )
            if misfit[0] <= _ROUNDING:
                return self._result(known, parts, *outline)
            names, _ = recording.replay(lambda given: self._structure(*given))
        else:
            names, outline = recording.observe(lambda: self._structure(args, kwargs))
        new = self._updated(known, names[0], names[1], width=outline[1][1])

        def run(plan: Plan) -> Any:
            return recording.replay(lambda given: self._entries(plan, *given))[0]

        if not known or new.plan is not known.plan:
            parts, misfit = run(new.plan)
        # With a custom rule, the Hessian need not be symmetric.
        if new.is_symmetric and misfit[1] > _ASYMMETRY:
            plan = plan_for(new.pattern, is_symmetric=False, may_transpose=False)
            new, (parts, _) = new._replace(plan=plan, is_symmetric=False), run(plan)
        self._known = dict([*self._known.items(), (key, new)][-_MOST_PLANS:])
        return self._result(new, parts, *outline)

    def _updated(self, old: _Known | None, unions: Any, rows: Any, width: int) -> _Known:
        """What is known after a structural run. It keeps the old entries, so that paths settle."""
        digest = hash((digest_of([unions, rows]), width))
        if old and old.digest == digest:
            return old
        pattern = pattern_of(unions, rows, width)
        is_symmetric = self._is_hessian and (old is None or old.is_symmetric)
        if self._is_hessian:
            pattern = pattern + pattern.T
        elif self._is_transposed:
            pattern = pattern.T.tocsr()
        if old and old.pattern.shape == pattern.shape:
            both = pattern + old.pattern
            if both.nnz == old.pattern.nnz:
                return old._replace(digest=digest)
            pattern = both if both.nnz <= _MOST_GROWTH * pattern.nnz else pattern
        plan = plan_for(pattern, is_symmetric=is_symmetric, may_transpose=self._may_transpose)
        return _Known(plan, pattern, digest, is_symmetric)

    def _result(self, known: _Known, parts: Any, outputs: Any, inputs: Any, aux: Any) -> Any:
        whole = copy.copy(known.pattern)  # The constructor would check every index again.
        whole.data, whole.indices, whole.indptr = parts
        whole = whole.T.tocsr() if self._is_transposed else whole

        def block(output: Place, leaf: Place) -> Any:
            rows, columns = (
                slice(x.start, x.start + math.prod(x.shape or ())) for x in (output, leaf)
            )
            is_all = (rows.stop - rows.start, columns.stop - columns.start) == whole.shape
            return (whole if is_all else whole[rows, columns]).astype(leaf.dtype, copy=False)

        def each(use: Callable[[Place], Any], places: Any) -> Any:
            return map_leaves(lambda x: x and use(x), places, leaves=Place)

        blocks = each(lambda output: each(functools.partial(block, output), inputs[0]), outputs[0])
        return (blocks, aux) if self._has_aux else blocks

    def _arguments(self) -> tuple[Any, ...]:
        return self.__wrapped__, *self._options

    def __repr__(self) -> str:
        return f"<sparse Jacobian of {title_of(self.__wrapped__)}>"


implements(SparseJacobian.__call__)(sparse_jacobians.left_to_cpython)
