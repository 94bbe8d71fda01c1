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
from anfora.cache.shortcuts import Call, Search, Shortcut
from anfora.native.cpython.builtin import Binary
from anfora.native.jit import ObjectCode


class Cache:
    """Gives what `make` would, and calls it only on a miss. With no folder, it keeps nothing."""

    def __init__(self, folder: Folder | None) -> None:
        self._folder = folder
        self._search: Search | None = None

    def shortcut(self, call: Call) -> Shortcut | None:
        """What was compiled for such a call, if that can be told without translating it."""
        if self._folder is None or (surroundings := environment.describe()) is None:
            return None
        with suppress(UncacheableError):
            self._search = Search(call, surroundings)
            found = (data := self._folder.read(self._search.key)) and self._search.decode(data)
            if found and (data := self._folder.read(found.code)):
                call.shapes.update(found.shapes)
                return found._replace(binary=found.binary._replace(code=entries.code_of(data)))
        return None

    def variant(self, translation: Translation, options: Any, make: Callable[[], Binary]) -> Binary:
        """The machine code of a translation. `options` is a dataclass of plain values.

        If a `shortcut` was looked for, there is one from now on.
        """
        binary, key = self._get((translation, astuple(options)), make)
        if key and self._search and translation.stands_alone:
            search = self._search
            self._write(search.key, lambda: search.encode(translation, binary, key))
        return binary

    def runtime(self, name: str, make: Callable[[], ObjectCode]) -> ObjectCode:
        """The machine code of the part of the runtime that is called `name`."""
        return self._get(name, lambda: Binary(make(), (), ()))[0].code

    def _get(self, subject: object, make: Callable[[], Binary]) -> tuple[Binary, str | None]:
        """With the key of its entry, if it has one."""
        if self._folder is None or (surroundings := environment.describe()) is None:
            return make(), None
        try:
            fingerprint = Fingerprint((surroundings, subject), entries.SUPPLIED)
        except UncacheableError:
            return make(), None
        if (data := self._folder.read(fingerprint.key)) is not None:
            return entries.decode(data, fingerprint), fingerprint.key
        binary = make()
        is_kept = self._write(fingerprint.key, lambda: entries.encode(binary, fingerprint))
        return binary, fingerprint.key if is_kept else None

    def _write(self, key: str, encode: Callable[[], bytes]) -> bool:
        if self._folder and environment.is_source_as_imported():
            with suppress(UncacheableError):
                self._folder.write(key, encode())
                return True
        return False
