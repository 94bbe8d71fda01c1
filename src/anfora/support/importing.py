"""Importing modules late, or all at once."""

from __future__ import annotations

import importlib.util
import pkgutil
import sys
from collections.abc import Callable
from typing import Any


def import_on_use(
    package: str, **offers: tuple[str, ...]
) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """A `__getattr__` and a `__dir__` for a package that imports its modules when first used.

    `offers` maps each module to the names that the package exports from it.
    """
    homes = {name: module for module, names in offers.items() for name in (module, *names)}
    namespace = vars(sys.modules[package])

    def find(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        module = importlib.import_module(f"{package}.{homes[name]}")
        return namespace.setdefault(name, module if name in offers else getattr(module, name))

    return find, lambda: sorted({*namespace, *homes})


def import_all(package: str) -> None:
    """Import every module below a package, for the registries that they fill."""
    for module in pkgutil.walk_packages(sys.modules[package].__path__, f"{package}."):
        importlib.import_module(module.name)


def require_extra(feature: str, package: str, extra: str) -> None:
    """Raise an error that names the extra to install, unless `package` can be imported."""
    if importlib.util.find_spec(package) is None:
        message = f'{feature} needs {package}: pip install "anfora[{extra}]"'
        raise ModuleNotFoundError(message, name=package)
