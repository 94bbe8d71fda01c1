"""Assigned numbers in the caller's objects, such as counters, cross in cells of their own.

The rest of such an object still enters item by item, and so needs no table.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from anfora.boundary.fields import read_field, write_field
from anfora.boundary.signature import MISMATCH
from anfora.errors import TrapError
from anfora.frontend.inputs.encoding import MismatchError
from anfora.frontend.inputs.marshal import Route
from anfora.frontend.inputs.sharing import store_of
from anfora.ir.types import DType


class NumberField(NamedTuple):
    route: Route
    """The way to the object."""
    rivals: Sequence[Route]
    """The ways to the other inputs that it might be, which would not see the writes."""
    name: str
    cls: type
    dtype: DType

    def find(self, arguments: Sequence[Any]) -> tuple[Any, Any]:
        """The object, and its number."""
        holder = self.route.follow(arguments)
        try:
            number = read_field(holder, self.name)
        except AttributeError:
            raise MismatchError from None
        stores = (store_of(x.follow(arguments)) for x in self.rivals)
        if type(number) is not self.cls or store_of(holder) in stores:
            raise MismatchError
        return holder, number


def with_cells(entry: Callable[..., Any], fields: Sequence[NumberField]) -> Callable[..., Any]:
    """Wrap an entry whose last arguments are the cells, and write back those that it changes."""

    def variant(*arguments: Any) -> Any:
        try:
            found = [field.find(arguments) for field in fields]
            cells = [np.array(x, field.dtype) for field, (_, x) in zip(fields, found, strict=True)]
        except (MismatchError, OverflowError):
            return MISMATCH
        before = [cell.tobytes() for cell in cells]
        try:
            return entry(*arguments, *cells)
        except TrapError:
            before = [cell.tobytes() for cell in cells]
            raise
        finally:
            for field, (holder, _), cell, old in zip(fields, found, cells, before, strict=True):
                if cell.tobytes() != old:
                    write_field(holder, field.name, field.cls(cell[()]))

    return variant if fields else entry
