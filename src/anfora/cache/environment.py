"""What all generated code depends on: Anfora's source, LLVM, the CPU, Python, NumPy and SciPy."""

from __future__ import annotations

import hashlib
import importlib.util
import os
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import numpy as np

from anfora.llvm.externals import lapack_integer
from anfora.native import jit
from anfora.support.gil import HAS_GIL

_PACKAGE = os.path.dirname(os.path.dirname(__file__))


def _sources(folder: str) -> Iterator[os.DirEntry[str]]:
    with os.scandir(folder) as items:
        for item in items:
            if item.name.endswith((".py", ".ll")) and item.is_file():
                yield item
            elif item.name != "__pycache__" and item.is_dir():
                yield from _sources(item.path)


def _stamps() -> dict[str, int]:
    """When each source file last changed. Empty if they cannot be read, as in a zip file."""
    try:
        return {source.path: source.stat().st_mtime_ns for source in _sources(_PACKAGE)}
    except OSError:
        return {}


_IMPORTED = _stamps()


def is_source_as_imported() -> bool:
    """Whether Anfora's files are unchanged since they were imported.

    After an upgrade, a process that is still running is not what the files say it is.
    """
    return bool(_IMPORTED) and _stamps() == _IMPORTED


@cache
def _source_digest() -> str | None:
    """A hash of Anfora's source. None if a file has changed since import, or cannot be read."""
    digest = hashlib.sha256()
    try:
        for path in sorted(_IMPORTED):
            with open(path, "rb", buffering=0) as file:
                if os.fstat(file.fileno()).st_mtime_ns != _IMPORTED[path]:
                    return None
                digest.update(b"%a\0%b\0" % (path.removeprefix(_PACKAGE), file.readall()))
    except OSError:
        return None
    return digest.hexdigest() if _IMPORTED else None


@cache
def _scipy_stamp() -> str:
    """The text that has SciPy's version. Importing SciPy would take longer than a cached call."""
    spec = importlib.util.find_spec("scipy")
    return (
        Path(spec.origin).with_name("version.py").read_text("utf-8") if spec and spec.origin else ""
    )


def describe() -> tuple[object, ...] | None:
    """The part of a key that all code shares, or None if Anfora's source is not known."""
    if (source := _source_digest()) is None:
        return None
    python = sys.implementation.name, sys.hexversion, getattr(sys, "abiflags", ""), HAS_GIL
    packages = np.__version__, _scipy_stamp(), lapack_integer()
    return source, jit.llvm_version(), jit.host(), python, *packages
