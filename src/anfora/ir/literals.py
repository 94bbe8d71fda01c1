"""How constants, keys and attributes are spelled in the text form."""

from __future__ import annotations

import builtins
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from anfora.ir.failure import Failure, Operand, Template


@dataclass(frozen=True)
class Opaque:
    """Stands for a Python object that text cannot rebuild, such as an enum used as a key."""

    description: str


NUMPY_ERRORS: dict[str, type[BaseException]] = {
    "LinAlgError": np.linalg.LinAlgError,
    "AxisError": np.exceptions.AxisError,
}


def known_error(name: str) -> type[BaseException] | None:
    """The built-in or NumPy exception of this name, if there is one."""
    found = NUMPY_ERRORS.get(name) or getattr(builtins, name, None)
    return found if isinstance(found, type) and issubclass(found, BaseException) else None


def dtype_text(dtype: np.dtype[Any]) -> str:
    return "bool" if dtype.kind == "b" else f"{dtype.kind}{8 * dtype.itemsize}"


def _real_text(value: Any) -> str:
    return "-nan" if value != value and math.copysign(1, value) < 0 else str(value)


def number_text(value: Any) -> str:
    """A bare integer is an i64 and a bare float an f64. Other dtypes follow a colon."""
    if value.dtype.kind == "b":
        return str(value).lower()
    text = _real_text(value.real)
    if value.dtype.kind == "c":
        text += f"+{_real_text(value.imag)}j".replace("+-", "-")
    return (
        text if dtype_text(value.dtype) in ("i64", "f64") else f"{text}:{dtype_text(value.dtype)}"
    )


def literal_text(value: Any) -> str:
    """The text form of an attribute or a key."""
    if value is None or type(value) is bool:
        return str(value).lower()
    if type(value) in (str, int, float):
        return repr(value)
    if type(value) is tuple:
        return f"[{', '.join(map(literal_text, value))}]"
    if isinstance(value, np.dtype):
        return dtype_text(value)
    if isinstance(value, Template):
        return f"format({value.text!r})"
    if isinstance(value, Operand):
        return f"operand({value.index})"
    if isinstance(value, Failure):
        kind = value.kind
        base = next(base for base in kind.__mro__ if known_error(base.__name__) is base)
        name = kind.__name__ if base is kind else f"{base.__name__} as {kind.__name__!r}"
        return f"raise {name}({', '.join(map(literal_text, value.arguments))})"
    if isinstance(value, Spelled):
        return str(value)
    return f"object({value.description if isinstance(value, Opaque) else repr(value)!r})"


class Spelled:
    """Something whose `str` is its text form."""

    __slots__ = ()
