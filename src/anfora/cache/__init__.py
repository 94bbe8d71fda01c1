"""The disk cache: compiled variants and the runtime, kept from one process to the next."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import astuple
from typing import Any

from anfora.boundary.signature import Translation
from anfora.cache import entries, environment
from anfora.cache.fingerprint import Fingerprint, UncacheableError
from anfora.cache.folder import Folder
from anfora.native.cpython.builtin import Binary
from anfora.native.jit import ObjectCode


class Cache:
    """Gives what `make` would, and calls it only on a miss. With no folder, it keeps nothing."""

    def __init__(self, folder: Folder | None) -> None:
        self._folder = folder

    def variant(self, translation: Translation, options: Any, make: Callable[[], Binary]) -> Binary:
        """The machine code of a translation. `options` is a dataclass of plain values."""
        return self._get((translation, astuple(options)), make)

    def runtime(self, name: str, make: Callable[[], ObjectCode]) -> ObjectCode:
        """The machine code of the part of the runtime that is called `name`."""
        return self._get(name, lambda: Binary(make(), (), ())).code

    def _get(self, subject: object, make: Callable[[], Binary]) -> Binary:
        if self._folder is None or (surroundings := environment.describe()) is None:
            return make()
        try:
            fingerprint = Fingerprint((surroundings, subject), entries.SUPPLIED)
        except UncacheableError:
            return make()
        if (data := self._folder.read(fingerprint.key)) is not None:
            return entries.decode(data, fingerprint)
        binary = make()
        if environment.is_source_as_imported():
            with suppress(UncacheableError):
                self._folder.write(fingerprint.key, entries.encode(binary, fingerprint))
        return binary
