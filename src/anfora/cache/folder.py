"""The cache's files. Whatever goes wrong in reading or writing one is a miss.

A file appears whole, by a rename, and starts with a digest of its key and its content. So no
lock is needed, and a damaged file is never used.
"""

from __future__ import annotations

import hashlib
import os
import re
import stat
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

_ENTRY, _UNFINISHED = ".anfora", ".part"
_OWN_NAME = re.compile(rf"[0-9a-f]{{64}}\{_ENTRY}(\w+\{_UNFINISHED})?")
_DIGEST_BYTES = hashlib.sha256().digest_size
_SAFE_OPEN_FLAGS = getattr(os, "O_NOFOLLOW", 0) | getattr(os, "O_NONBLOCK", 0)
"""Opening a file neither follows a symbolic link nor waits on a named pipe."""


class Folder:
    """A private folder of files by key, of which those least recently used are removed to fit."""

    def __init__(self, path: Path, max_bytes: int) -> None:
        self.path, self.max_bytes = path, max_bytes

    def read(self, key: str) -> bytes | None:
        """The data for `key`, or None if the file is missing, damaged or unsafe."""
        path = self.path / (key + _ENTRY)
        with suppress(OSError):
            self.require_private()
            with open(path, "rb", opener=lambda x, how: os.open(x, how | _SAFE_OPEN_FLAGS)) as file:
                status = os.fstat(file.fileno())
                if not stat.S_ISREG(status.st_mode) or _why_unsafe(path, status):
                    return None
                digest, data = file.read(_DIGEST_BYTES), file.read()
            if digest == _digest(key, data):
                with suppress(OSError):
                    os.utime(path)  # Marks it as recently used.
                return data
        return None

    def write(self, key: str, data: bytes) -> None:
        """Store `data` if that can be done, and trim the folder to `max_bytes`."""
        with suppress(OSError):
            self.prepare()
            try:
                if _DIGEST_BYTES + len(data) <= self.max_bytes:
                    self._replace(key + _ENTRY, _digest(key, data) + data)
            finally:
                self._trim()

    def _replace(self, name: str, content: bytes) -> None:
        descriptor, unfinished = tempfile.mkstemp(_UNFINISHED, name, self.path)
        try:
            with open(descriptor, "wb") as file:
                file.write(content)
            os.replace(unfinished, self.path / name)
        except BaseException:
            os.unlink(unfinished)
            raise

    def _trim(self) -> None:
        files = self.files()
        excess = sum(status.st_size for status in files.values()) - self.max_bytes
        for name in sorted(files, key=lambda name: files[name].st_mtime_ns):
            if excess <= 0:
                break
            (self.path / name).unlink(missing_ok=True)
            excess -= files[name].st_size

    def prepare(self) -> None:
        """Make the folder if it is missing, and require it to be private."""
        _make_folder(self.path)
        self.require_private()

    def state(self) -> str:
        """Whether the folder is used, in words for the user."""
        try:
            self.require_private()
        except FileNotFoundError:
            return "on"
        except PermissionError as reason:
            return f"not used, since {reason}"
        return "on" if os.access(self.path, os.W_OK) else "read-only"

    def require_private(self) -> None:
        """Raise `PermissionError` if others could write to the folder.

        Its files are machine code: whoever can write them can act as this user.
        """
        if reason := _why_unsafe(self.path, self.path.stat()):
            raise PermissionError(reason)

    def files(self) -> dict[str, os.stat_result]:
        """The status of each cache file by name, with any that a killed writer has left."""
        found = {}
        with suppress(FileNotFoundError), os.scandir(self.path) as items:
            for item in items:
                if _OWN_NAME.fullmatch(item.name) and not item.is_dir(follow_symlinks=False):
                    with suppress(FileNotFoundError):
                        found[item.name] = item.stat(follow_symlinks=False)
        return found

    def clear(self) -> int:
        """Remove the cache's files, and give their number."""
        names = self.files()
        for name in names:
            (self.path / name).unlink(missing_ok=True)
        return len(names)


def _digest(key: str, data: bytes) -> bytes:
    return hashlib.sha256(key.encode() + data).digest()


def _make_folder(path: Path) -> None:
    """Unlike `Path.mkdir`, this makes the missing parents private too."""
    if not path.is_dir():
        if path.parent != path:
            _make_folder(path.parent)
        path.mkdir(0o700, exist_ok=True)


def _why_unsafe(path: Path, status: os.stat_result) -> str | None:
    """Why someone else may have written this file or folder, or None if nobody else can have."""
    if sys.platform == "win32":  # Modes mean nothing there, but a user's profile is private.
        is_private = path.resolve().is_relative_to(os.path.expanduser("~"))
        return None if is_private else "it is outside your profile"
    if status.st_uid != os.geteuid():
        return "it belongs to another user"
    return "others can write to it" if status.st_mode & (stat.S_IWGRP | stat.S_IWOTH) else None
