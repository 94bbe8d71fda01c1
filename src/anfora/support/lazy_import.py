"""Lets a package offer names whose modules most programs never need to import."""

from __future__ import annotations

import importlib.util
import sys
from collections.abc import Callable
from typing import Any


def import_on_use(
    package: str, **offers: tuple[str, ...]
) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """The package's `__getattr__` and `__dir__`. `offers` are its modules, with their names."""
    homes = {name: module for module, names in offers.items() for name in (module, *names)}
    namespace = vars(sys.modules[package])

    def find(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        module = importlib.import_module(f"{package}.{homes[name]}")
        return namespace.setdefault(name, module if name in offers else getattr(module, name))

    return find, lambda: sorted({*namespace, *homes})


def require_extra(feature: str, package: str, extra: str) -> None:
    if importlib.util.find_spec(package) is None:
        message = f'{feature} needs {package}: pip install "anfora[{extra}]"'
        raise ModuleNotFoundError(message, name=package)
