"""The files that observers write to, so that a number which is read back from one is tainted."""

from __future__ import annotations

import io
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, TypeAlias

from anfora.frontend.host.loggers import handlers_of

File: TypeAlias = tuple[int, int]
"""A device and an inode."""


def files_written_by(callee: Any, _: Sequence[Any], kwargs: Mapping[str, Any]) -> Iterator[File]:
    """Of a call of `print` or of logging."""
    streams = (getattr(handler, "stream", None) for handler in handlers_of(callee))
    return _files([kwargs.get("file"), *streams])


def files_read_by(callee: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Iterator[File]:
    """Those that a call is given, by name or open for reading. Opening one reads nothing yet."""
    given = () if callee is open else (getattr(callee, "__self__", None), *args, *kwargs.values())
    return _files(x for x in given if not _is_only_for_writing(x))


def _is_only_for_writing(value: Any) -> bool:
    return isinstance(value, io.IOBase) and not {"r", "+"} & {*str(getattr(value, "mode", ""))}


def _files(values: Iterable[Any]) -> Iterator[File]:
    for value in values:
        # An open file goes by its name, as it may be closed by the time that a run is repeated.
        name = getattr(value, "name", None) if isinstance(value, io.IOBase) else value
        if isinstance(name, (str, os.PathLike)):
            with suppress(OSError, ValueError):
                status = os.stat(name)
                yield status.st_dev, status.st_ino
