"""`anfora.config`: the settings, which start from the environment."""

from __future__ import annotations

import operator
import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, Generic, TypeVar

from anfora.native.jit import limit_threads
from anfora.native.runtime.platform import usable_cores
from anfora.ranks.launch import share_of

NATIVE, XLA = "native", "xla"
T = TypeVar("T")


class _Setting(Generic[T]):
    """The value that was assigned, or else that of the variable `ANFORA_<NAME>`, or the default.

    `check` takes an assigned value and `parse` a variable's text, each with the name to put in an
    error. Assigning None forgets the value.
    """

    def __init__(
        self,
        doc: str,
        default: Callable[[], T],
        check: Callable[[Any, str], T],
        parse: Callable[[str, str], T | None] | None = None,
    ) -> None:
        self._doc, self._default, self._check, self._parse = doc, default, check, parse or check

    def __set_name__(self, owner: type, name: str) -> None:
        self._name, self._variable = name, f"ANFORA_{name.upper()}"
        self.__doc__ = f"{self._doc}\n\nNone goes back to `{self._variable}`."

    def __get__(self, config: Config | None, owner: type | None = None) -> T:
        if config is None:
            return self  # type: ignore[return-value]
        if self._name in config._assigned:
            return config._assigned[self._name]  # type: ignore[no-any-return]
        text = os.environ.get(self._variable)
        value = self._parse(text, self._variable) if text else None
        return self._default() if value is None else value

    def __set__(self, config: Config, value: Any) -> None:
        if value is None:
            config._assigned.pop(self._name, None)
        else:
            config._assigned[self._name] = self._check(value, self._name)
        config._apply(self._name)


def _switch(doc: str, default: bool) -> _Setting[bool]:
    def parse(text: str, variable: str) -> bool:
        if text not in ("0", "1"):
            raise ValueError(f"{variable} must be 0 or 1, not {text!r}")
        return text == "1"

    return _Setting(doc, lambda: default, lambda value, _: bool(value), parse)


def _count(doc: str, default: Callable[[], int], least: int, wanted: str) -> _Setting[int]:
    def check(value: Any, name: str) -> int:
        if operator.index(value) < least:
            raise ValueError(f"{name} must be {wanted}, not {value!r}")
        return operator.index(value)

    def parse(text: str, variable: str) -> int | None:
        if (text := text.strip()) and not (text.isdecimal() and int(text) >= least):
            raise ValueError(f"{variable} must be {wanted}, not {text!r}")
        return int(text) if text else None

    return _Setting(doc, default, check, parse)


def checked_backend(name: Any, setting: str = "backend") -> Any:
    """Gives its argument, which must be a back end's name or None."""
    if name not in (None, NATIVE, XLA):
        raise ValueError(f"{setting} must be {NATIVE!r} or {XLA!r}, not {name!r}")
    return name


def _folder(path: str | os.PathLike[str], setting: str) -> Path | None:
    if not os.fspath(path) or "\0" in os.fspath(path):
        raise ValueError(f"{setting} must be a folder's path, not {path!r}")
    return Path(os.path.abspath(os.path.expanduser(path)))


def _default_cache_dir() -> Path | None:
    import platformdirs  # Late, to keep `import anfora` quick.

    try:
        return platformdirs.user_cache_path("anfora", appauthor=False, opinion=False)
    except RuntimeError:  # The user has no home folder.
        return None


def split_names(text: str) -> list[str]:
    return text.replace(",", " ").split()


def _optional_rewrites(names: str | Iterable[str], setting: str) -> frozenset[str]:
    chosen = frozenset(split_names(names) if isinstance(names, str) else names)
    if not chosen:
        return chosen
    from anfora.driver import pipeline  # The passes are slow to import.

    for name in sorted(chosen - pipeline.optional_names()):
        if name in pipeline.all_names():
            raise ValueError(f"{setting}: {name} is required, so it cannot be turned off")
        raise ValueError(f"{setting}: {pipeline.unknown_name(name, pipeline.optional_names())}")
    return chosen


class Config:
    """Settings. A change applies to what is compiled after it, unless the setting says more."""

    __slots__ = ("_assigned", "_disable_jit")

    disable = _Setting[frozenset[str]](
        "The optional passes and rules that are off.",
        frozenset,
        lambda names, _: _optional_rewrites(names, "config.disable"),
        _optional_rewrites,
    )
    backend = _Setting[str](
        'The back end of functions that name none: "native" or "xla".',
        lambda: NATIVE,
        checked_backend,
    )
    cache = _switch("Whether compiled code is kept on disk.", True)
    cache_dir = _Setting[Path | None](
        "The cache's folder. It is None only for a user who has no home folder.",
        _default_cache_dir,
        _folder,
    )
    cache_max_bytes = _count(
        "How large the cache may grow.", lambda: 256 * 2**20, 0, "a number of bytes"
    )
    debug_nans = _switch(
        "Whether to raise `FloatingPointError` where a value or slope first is not finite.", False
    )
    disable_jit = _switch(
        "Whether `jit` functions run as plain Python, for a debugger. A change applies at once. "
        "Derivatives and `vmap` are still compiled.",
        False,
    )
    num_threads = _count(
        "How many threads a large loop may use. A change applies at once, and alters no result. "
        "By default they are the cores that this process may use, shared among MPI's ranks.",
        lambda: share_of(usable_cores()),
        1,
        "a positive integer",
    )
    progress = _switch(
        "Whether a compilation of over three seconds says so, on a terminal or in a notebook.", True
    )
    strict = _switch(
        "Whether to refuse code that cannot be compiled, and run none in CPython.", False
    )

    def __init__(self) -> None:
        self._assigned: dict[str, Any] = {}
        self.disable_jit = None

    def _apply(self, name: str) -> None:
        """Hand on a change that applies at once."""
        if name == "num_threads":
            limit_threads(self.num_threads)
        elif name == "disable_jit":
            # Every call reads this, so the environment is not asked each time.
            self._disable_jit = self._assigned[name] = self.disable_jit

    def __repr__(self) -> str:
        names = [name for name, member in vars(Config).items() if isinstance(member, _Setting)]
        values = {name: getattr(self, name) for name in names} | {"disable": sorted(self.disable)}
        return f"Config({', '.join(f'{name}={value!r}' for name, value in values.items())})"


config = Config()
