"""Objects such as a `Series` or a masked array, whose numbers a derivative may pass through.

Note [Array-likes]

A real one is a host value, and CPython works on it. When it meets a compiled float within a
derivative, it is *adopted*: its numbers are copied into an instance of an `ArrayLike`, which lasts
for that one operation, or for a loop that only reads it. The result is such an instance too, and
compiled code keeps it.

Whatever an `ArrayLike` refuses or lacks runs in CPython, on a real object that is made for the
host op. That is right unless a derivative passes through it, and then it is refused like any other
host op. If the op changes or keeps the object, that object takes the place of the instance.

`frontend/python/array_likes.py` does the dispatch.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from anfora.library.core.by_name import is_member, stands_for
from anfora.library.core.intrinsics import as_array, is_known, refuse
from anfora.library.core.registry import Array, Function, folded

_ADOPTERS: dict[str, type[ArrayLike]] = {}
"""By `_name_of` a real class. An unlisted subclass may do anything, and so is not adopted."""
_MAKERS: dict[str, dict[str, Callable[..., Any]]] = {}
_READERS: list[Any] = []
_OF_BLANKS: list[Any] = []


class ArrayLike:
    """What the front end asks of the library's class. The public members are the real class's."""

    _is_read_only = False
    """Whether a real one runs none of the user's code, and a call leaves it as it is."""
    _priority = 0
    """Of the array-likes among an operator's operands, the first with the highest one does it."""
    _rebinds: tuple[np.ufunc, ...] = ()
    """The operators for which `x += y`, or its like, leaves the real object as it is."""
    _has_gradient = False
    """Whether one may be differentiated in. Its gradient is a copy with other floats."""

    def _is_like(self, other: Any) -> Any:
        """Whether another instance of the class may be a tangent of this one."""
        raise NotImplementedError

    @staticmethod
    def _adopt(real: Any) -> Any:
        """An instance with the present contents of a host value."""
        raise NotImplementedError

    @staticmethod
    def _real(fields: dict[str, Any]) -> Any:
        """The real object for an instance's fields. CPython runs it."""
        raise NotImplementedError

    @staticmethod
    def _state(real: Any) -> tuple[Any, ...]:
        """A value that differs if a host op has changed what `_real` gave. CPython runs it."""
        raise NotImplementedError

    def _plain(self) -> Array:
        """`np.asarray(self)`."""
        raise NotImplementedError

    def _operate(self, ufunc: Any, operands: Any) -> Any:
        """The operator that is `ufunc` on arrays. This is one of the operands."""
        raise NotImplementedError

    def _apply(self, ufunc: Any, operands: Any) -> Any:
        """A call of the ufunc itself."""
        raise NotImplementedError

    @staticmethod
    def _call(function: Any, /, *args: Any, **options: Any) -> Any:
        """A call of any other function of NumPy or SciPy."""
        raise NotImplementedError

    def _update(self, ufunc: Any, other: Any) -> Any:
        """`self += other`, and the like."""
        refuse(f"this {type(self).__name__} cannot be changed in compiled code")

    def _update_array(self, ufunc: Any, array: Array) -> Any:
        """`array += self`, and the like."""
        refuse(f"this {type(self).__name__} cannot update an array in compiled code")

    def _attribute(self, name: str) -> Any:
        """An attribute that the real class does not have either."""
        refuse(f"the attribute {name} is not supported here")


def _leave_to_host(name: str) -> None:
    def method(self: Any, *_: Any) -> Any:
        refuse(f"{type(self).__name__}.{name} cannot be compiled")

    setattr(ArrayLike, name, method)


# Without these, the front end would do what Python does for a class that lacks them.
for _name in (
    *("bool", "iter", "contains", "reversed", "float", "int", "complex", "round"),
    *("setitem", "delitem", "copy"),
):
    _leave_to_host(f"__{_name}__")


def _name_of(cls: type) -> str:
    return f"{cls.__module__.partition('.')[0]}.{cls.__name__}"


def adopts(path: str, *others: str) -> Callable[[Function], Function]:
    """Marks the `ArrayLike` for the real class at `path`, as in `stands_for`, and for others.

    Those are named within its package, or else with the module that they claim.
    """

    def register(cls: Any) -> Any:
        module, _, name = path.partition(":")
        package = module.partition(".")[0]
        _ADOPTERS.update({x if "." in x else f"{package}.{x}": cls for x in (name, *others)})
        return stands_for(path)(cls)

    return register


def adopter_of(real: type) -> type[ArrayLike] | None:
    return _ADOPTERS.get(_name_of(real))


def makes_array_likes(module: str, *names: str) -> Callable[[Function], Function]:
    """As `implements_in`, but only for calls within a derivative that are given compiled floats."""

    def register(function: Function) -> Function:
        _MAKERS.setdefault(module, {}).update(dict.fromkeys(names or [function.__name__], function))
        return function

    return register


def maker_for(callee: Any) -> Callable[..., Any] | None:
    """The function that `makes_array_likes` has registered for a real one, or None."""
    name = str(getattr(callee, "__name__", ""))
    found = (table[name] for m, table in _MAKERS.items() if name in table and is_member(callee, m))
    return next(found, None)


def is_filled_later(function: Function) -> Function:
    """Marks a maker or a method whose result is there to be assigned to.

    Within a derivative it is compiled even if it is given no compiled floats.
    """
    _OF_BLANKS.append(function)
    return function


def gives_blank(function: Any) -> bool:
    return any(function is x for x in _OF_BLANKS)


def only_reads(function: Function) -> Function:
    """Marks a function for `in_cpython` that cannot fail, and whose result is never changed.

    A loop may then share one call of it. See `frontend/host/hoisting.py`.
    """
    _READERS.append(function)
    return function


def is_only_reading(function: Any) -> bool:
    return any(function is x for x in _READERS)


@only_reads
def owner_and_name(method: Any) -> Any:
    """Of a builtin method of an object that can be adopted, or else None. CPython runs it."""
    return (method.__self__, method.__name__) if adopter_of(type(method.__self__)) else None


# Intrinsics


def adopted(value: Any) -> Any:
    """The `ArrayLike` for a host value that has one. Anything else is left as it is."""


def is_like(value: Any, cls: type[ArrayLike]) -> bool:  # type: ignore[empty-body]
    """Whether this is an instance of the library's class, or would be once `adopted`."""


def holds_array_likes(value: Any) -> bool:  # type: ignore[empty-body]
    """Whether this is a tuple or a list that has an array-like, at any depth."""


def is_computed(value: Any) -> bool:  # type: ignore[empty-body]
    """Whether this is or holds compiled floats."""


def each(function: Any, items: Any) -> Any:
    """`function` of each item. Unlike a loop, it keeps apart what CPython has given for each."""


def in_cpython(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    """A host op that calls a pure function. It may only give numbers that need no derivative."""


def expecting(model: Any, function: Any, /, *args: Any, **kwargs: Any) -> Any:
    """`in_cpython`, whose result is likely to fit `model`. Then no run is needed to learn that.

    A model is a class, an `Expected` array, or a tuple of models.
    """


class Expected(NamedTuple):
    """A new array. None is a size that may differ from call to call."""

    dtype: Any
    shape: tuple[int | None, ...] = (None,)


# For the library's classes


class Unfit(NamedTuple):
    """What a function that runs `in_cpython` gives for a case that cannot be compiled."""

    cause: str


def ask(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    """`in_cpython`, with a refusal if the answer is `Unfit`."""
    answer = in_cpython(function, *args, **kwargs)
    if isinstance(answer, Unfit):
        refuse(answer.cause if is_known(answer.cause) else "this case cannot be compiled")
    return answer


def plain(value: Any) -> Any:
    """`value`, with a plain array for each array-like that it is or lists."""
    if is_like(value, ArrayLike):
        return adopted(value)._plain()
    if not holds_array_likes(value):
        return value
    return each(plain, value) if isinstance(value, tuple) else list(each(plain, value))


def call_on_plain(function: Any, args: Any, options: Any) -> Any:
    values = plain(tuple(options.values()))
    return function(*plain(args), **dict(zip(options, values, strict=True)))


def operand(value: Any) -> Any:
    """A number or an array that meets an array-like. One of another family is refused."""
    if is_like(value, ArrayLike) or holds_array_likes(value):
        refuse(f"an object of class {type(value).__name__} is not supported here")
    return value if isinstance(value, (int, float, complex, np.generic)) else as_array(value)


@folded
def name_of(function: Any) -> str:
    """Such as "sum", "linalg.norm", or for SciPy "scipy.special.softmax"."""
    package, *parts = function.__module__.split(".")
    family = [part for part in parts[:1] if package != "numpy" or part in ("linalg", "fft")]
    return ".".join([*[package] * (package != "numpy"), *family, function.__name__])
