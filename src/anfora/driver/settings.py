"""`anfora.config`: the settings, which start from the environment."""

from __future__ import annotations

import operator
import os
import sys
from collections.abc import Iterable
from pathlib import Path

from anfora.native.jit import limit_threads
from anfora.native.runtime.platform import usable_cores
from anfora.ranks.launch import share_of

NATIVE, XLA = "native", "xla"
_DEFAULT_CACHE_BYTES = 256 * 2**20


class Config:
    """Settings. A change applies to what is compiled after it."""

    __slots__ = (
        "_backend",
        "_cache",
        "_cache_dir",
        "_cache_max_bytes",
        "_debug_nans",
        "_disable",
        "_disable_jit",
        "_num_threads",
    )

    def __init__(self) -> None:
        self._backend: str | None = None
        self._disable: frozenset[str] | None = None
        self._debug_nans: bool | None = None
        self._num_threads: int | None = None
        self._cache: bool | None = None
        self._cache_dir: Path | None = None
        self._cache_max_bytes: int | None = None
        self.disable_jit = None

    @property
    def backend(self) -> str:
        """For functions that name none: "native" or "xla". None goes back to `ANFORA_BACKEND`."""
        given = os.environ.get("ANFORA_BACKEND") or None
        return self._backend or checked_backend(given, "ANFORA_BACKEND") or NATIVE

    @backend.setter
    def backend(self, name: str | None) -> None:
        self._backend = checked_backend(name)

    @property
    def disable_jit(self) -> bool:
        """Whether `jit` functions run as plain Python, for a debugger. A change applies at once.

        Derivatives and `vmap` are still compiled. None goes back to `ANFORA_DISABLE_JIT`.
        """
        return self._disable_jit

    @disable_jit.setter
    def disable_jit(self, is_on: bool | None) -> None:
        # Every call reads this, so the environment is not asked each time.
        self._disable_jit = _flag("ANFORA_DISABLE_JIT", False) if is_on is None else bool(is_on)

    @property
    def num_threads(self) -> int:
        """How many threads a large loop may use. A change applies at once, and alters no result.

        None goes back to `ANFORA_NUM_THREADS`, or else to the cores that this process may use.
        MPI ranks on one machine share those.
        """
        if self._num_threads is not None:
            return self._num_threads
        text = os.environ.get("ANFORA_NUM_THREADS", "").strip() or str(share_of(usable_cores()))
        if not (text.isdecimal() and int(text)):
            raise ValueError(f"ANFORA_NUM_THREADS must be a positive integer, not {text!r}")
        return int(text)

    @num_threads.setter
    def num_threads(self, count: int | None) -> None:
        if count is not None and operator.index(count) < 1:
            raise ValueError(f"num_threads must be a positive integer, not {count!r}")
        self._num_threads = None if count is None else operator.index(count)
        limit_threads(self.num_threads)

    @property
    def debug_nans(self) -> bool:
        """Whether to raise `FloatingPointError` where a value or slope first is not finite.

        None goes back to `ANFORA_DEBUG_NANS`.
        """
        return _flag("ANFORA_DEBUG_NANS", False) if self._debug_nans is None else self._debug_nans

    @debug_nans.setter
    def debug_nans(self, is_on: bool | None) -> None:
        self._debug_nans = None if is_on is None else bool(is_on)

    @property
    def disable(self) -> frozenset[str]:
        """The optional passes and rules that are off. None goes back to `ANFORA_DISABLE`."""
        if self._disable is not None:
            return self._disable
        return _optional(os.environ.get("ANFORA_DISABLE", ""), "ANFORA_DISABLE")

    @disable.setter
    def disable(self, names: str | Iterable[str] | None) -> None:
        self._disable = None if names is None else _optional(names, "config.disable")

    @property
    def cache(self) -> bool:
        """Whether compiled code is kept on disk. None goes back to `ANFORA_CACHE`."""
        return _flag("ANFORA_CACHE", True) if self._cache is None else self._cache

    @cache.setter
    def cache(self, is_on: bool | None) -> None:
        self._cache = None if is_on is None else bool(is_on)

    @property
    def cache_dir(self) -> Path | None:
        """The cache's folder. None goes back to `ANFORA_CACHE_DIR`, or else to the user's own.

        It is None only for a user who has no home folder.
        """
        if self._cache_dir is not None:
            return self._cache_dir
        text = os.environ.get("ANFORA_CACHE_DIR")
        return _absolute(text) if text else _default_cache_dir()

    @cache_dir.setter
    def cache_dir(self, path: str | os.PathLike[str] | None) -> None:
        if path is not None and (not os.fspath(path) or "\0" in os.fspath(path)):
            raise ValueError(f"cache_dir must be a folder's path, not {path!r}")
        self._cache_dir = None if path is None else _absolute(path)

    @property
    def cache_max_bytes(self) -> int:
        """How large the cache may grow. None goes back to `ANFORA_CACHE_MAX_BYTES`."""
        if self._cache_max_bytes is not None:
            return self._cache_max_bytes
        text = os.environ.get("ANFORA_CACHE_MAX_BYTES", "").strip() or str(_DEFAULT_CACHE_BYTES)
        if not text.isdecimal():
            raise ValueError(f"ANFORA_CACHE_MAX_BYTES must be a number of bytes, not {text!r}")
        return int(text)

    @cache_max_bytes.setter
    def cache_max_bytes(self, size: int | None) -> None:
        if size is not None and operator.index(size) < 0:
            raise ValueError(f"cache_max_bytes must be a number of bytes, not {size!r}")
        self._cache_max_bytes = None if size is None else operator.index(size)

    def __repr__(self) -> str:
        names = [slot[1:] for slot in self.__slots__ if slot != "_disable"]
        values = {"disable": sorted(self.disable), **{name: getattr(self, name) for name in names}}
        return f"Config({', '.join(f'{name}={value!r}' for name, value in values.items())})"


def checked_backend(name: str | None, setting: str = "backend") -> str | None:
    if name not in (None, NATIVE, XLA):
        raise ValueError(f"{setting} must be {NATIVE!r} or {XLA!r}, not {name!r}")
    return name


def _flag(variable: str, default: bool) -> bool:
    text = os.environ.get(variable, "")
    if text not in ("", "0", "1"):
        raise ValueError(f"{variable} must be 0 or 1, not {text!r}")
    return text == "1" if text else default


def _absolute(path: str | os.PathLike[str]) -> Path:
    return Path(os.path.abspath(os.path.expanduser(path)))


def _default_cache_dir() -> Path | None:
    variable, usual = {
        "win32": ("LOCALAPPDATA", "~/AppData/Local"),
        "darwin": ("XDG_CACHE_HOME", "~/Library/Caches"),
    }.get(sys.platform, ("XDG_CACHE_HOME", "~/.cache"))
    bases = os.environ.get(variable, ""), os.path.expanduser(usual)
    return next((Path(base, "anfora") for base in bases if os.path.isabs(base)), None)


def split_names(text: str) -> list[str]:
    return text.replace(",", " ").split()


def _optional(names: str | Iterable[str], setting: str) -> frozenset[str]:
    chosen = frozenset(split_names(names) if isinstance(names, str) else names)
    if not chosen:
        return chosen
    from anfora.driver.pipeline import optional_names
    from anfora.optimizer.registry import passes, unknown_name  # The passes are slow to import.

    for name in sorted(chosen - optional_names()):
        if name in passes():
            raise ValueError(f"{setting}: {name} is required, so it cannot be turned off")
        raise ValueError(f"{setting}: {unknown_name(name, optional_names())}")
    return chosen


config = Config()
