"""Writes docs/supported.md from the compiler's own tables."""

from __future__ import annotations

import inspect
import pkgutil
import textwrap
from collections.abc import Callable, Hashable, Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from anfora.frontend.python import containers
from anfora.frontend.state.intrinsic_table import INTRINSICS
from anfora.ir.types import DTYPES
from anfora.library.core import registry, table_intrinsics
from anfora.library.core.array_likes import _MAKERS, maker_for
from anfora.library.core.by_name import BY_NAME, implementation_of
from anfora.library.ufuncs.lowerings import lowering_of

PAGE = Path(__file__).with_name("supported.md")
DISTRIBUTIONS = "scipy.stats:"
WITH_ARGUMENTS = (
    "numpy",
    "numpy.linalg",
    "numpy.fft",
    "numpy.lib.stride_tricks",
    "numpy.polynomial.polynomial",
    *(f"numpy.polynomial.{name}" for name in ("chebyshev", "hermite", "hermite_e")),
    *(f"numpy.polynomial.{name}" for name in ("laguerre", "legendre")),
    *sorted(
        name
        for name in {*BY_NAME, *_MAKERS, "scipy.special"}
        if name.startswith("scipy") and not name.startswith(DISTRIBUTIONS)
    ),
)
NAMES_ONLY = (
    "numpy.lib.scimath",
    *("math", "cmath", "builtins", "functools", "itertools", "operator", "collections"),
    *("heapq", "bisect", "dataclasses", "copy"),
)

INTRODUCTION = """\
# Supported functions

Compiled code can call what is listed here, with the arguments shown. A call of any other function,
or with another argument, [runs in CPython](cpython.md). On a derivative's path, or under `strict`,
it raises `anfora.CompileError`. The same goes for a few forms of the listed functions, such as
`np.pad` with odd reflection or `np.histogram` with `bins="auto"`.

- [SciPy](scipy.md) lists that library's distributions, and what its objects can do.
- An argument that decides the type of a result (`axis`, `dtype`, `keepdims`, `mode`, the number
  of parts in a split) must be known when compiling. A function shown with `(*constants)` takes
  nothing else.
- A ufunc takes `out`, `where`, `dtype` and `casting`. For any other function except `np.clip`,
  `out` must have the dtype of the result.
- Where NumPy leaves an order unspecified, the result is that of a stable sort: ties in `argsort`,
  the two sides of a `partition`, and `unique_values`. On unsorted points, `searchsorted` and
  `interp` may give other answers than NumPy's.
- Where NumPy may give a view and the compiled code has a copy (`broadcast_to`,
  `sliding_window_view`, some reshapes), a write or a return that could tell them apart is refused.
- Where values decide between a real and a complex result (`np.linalg.eig`, and `np.emath`, which
  is listed as `numpy.lib.scimath`), the code assumes a real one, and is compiled again for both
  if it meets the other.

`python docs/generate_supported.py` writes this page."""


def on_constants(*constants: Any) -> None:
    """Stands for a function that CPython runs while compiling."""


def implementation(member: Any) -> Callable[..., Any] | None:
    if not (callable(member) and isinstance(member, Hashable)):
        return None
    if member in registry.FOLDED:
        return on_constants
    return INTRINSICS.get(member) or implementation_of(member) or maker_for(member)


def is_ufunc(member: Any) -> bool:
    return isinstance(member, np.ufunc) and bool(member in INTRINSICS or lowering_of(member))


def members_of(module: str) -> dict[str, Any]:
    owner = pkgutil.resolve_name(module)
    members = sorted(vars(owner).items()) if inspect.ismodule(owner) else inspect.getmembers(owner)
    return {name: member for name, member in members if not name.startswith("_")}


def call_form(name: str, function: Callable[..., Any], skipped: int = 0) -> str:
    parameters = list(inspect.signature(function).parameters.values())[skipped:]
    signature = str(inspect.Signature([p.replace(annotation=p.empty) for p in parameters]))
    return f"- `{name}{signature}`".replace("<class '", "").replace("'>", "")


def names(items: Iterable[str]) -> str:
    return textwrap.fill(", ".join(f"`{name}`" for name in sorted(items)), 100)


def with_arguments(module: str) -> str:
    members = members_of(module)
    ufuncs = [name for name, member in members.items() if is_ufunc(member)]
    forms = [
        call_form(name, function)
        for name, member in members.items()
        if name not in ufuncs and (function := implementation(member))
    ]
    parts = ["\n".join(forms), ufuncs and f"Ufuncs:\n{names(ufuncs)}"]
    return "\n\n".join(part for part in parts if part)


def names_only(module: str) -> str:
    return names(name for name, member in members_of(module).items() if implementation(member))


def methods_in(table: Mapping[str, Callable[..., Any]]) -> str:
    return "\n".join(call_form(name, table[name], skipped=1) for name in sorted(table))


def container_methods() -> str:
    keys = [
        key
        for key in (*containers._METHODS, *table_intrinsics.METHODS)
        if not key[1].startswith("_")
    ]
    classes = sorted({cls for cls, _ in keys}, key=lambda cls: cls.__name__.lower())
    return "\n\n".join(
        f"`{cls.__name__}`:\n{names({name for owner, name in keys if owner is cls})}"
        for cls in classes
    )


def page() -> str:
    objects = {name: x for name, x in members_of("numpy").items() if not np.isscalar(x)}
    sections = {
        "Dtypes": names(dtype.name for dtype in DTYPES),
        "Array attributes": names(["dtype", "ndim", "shape", *registry.ARRAY_ATTRIBUTES]),
        "Array methods": methods_in(registry.ARRAY_METHODS),
        "Ufunc methods": methods_in(registry.UFUNC_METHODS),
        "Subscripted objects": names(
            f"np.{name}" for name, x in objects.items() if type(x) in registry.SUBSCRIPTS
        ),
        **{f"`{module.replace(':', '.')}`": with_arguments(module) for module in WITH_ARGUMENTS},
        **{f"`{module}`": names_only(module) for module in NAMES_ONLY},
        "Methods of containers": container_methods(),
    }
    parts = [f"## {title}\n\n{text}" for title, text in sections.items() if text]
    return "\n\n".join([INTRODUCTION, *parts]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page())
