"""What is known of the functions that run in CPython, by the packages that they come from.

Anything that is not listed here may do anything, which is safe but costs more: the caller's state
is watched around it, and once it has seen an active value, no later float from the host is trusted.
"""

from __future__ import annotations

import builtins
import contextlib
import inspect
import io
import operator
import re
import sys
import warnings
from collections.abc import Collection, Mapping, Sequence
from types import FunctionType
from typing import Any

import numpy as np

from anfora.boundary.random_sources import family_of
from anfora.frontend.flow.fallbacks import has_need
from anfora.frontend.host.loggers import LEVELS, users_handlers
from anfora.frontend.python.array_likes import is_adopted
from anfora.frontend.state.classes import has_known_fields, is_cython_function
from anfora.frontend.state.experience import Need
from anfora.frontend.state.hosting import ByName, Conduct, join_fields
from anfora.frontend.state.refusals import refuse
from anfora.frontend.state.values import (
    Array,
    Caught,
    Cell,
    Closure,
    Host,
    Method,
    Value,
    is_static,
    is_stored,
)
from anfora.library.core.array_likes import adopter_of

_OBSERVERS = {"logging", "warnings", "_warnings", "time", "datetime", "tqdm"}
_LOGGING = {*LEVELS, "log", "exception", "warn", "getLogger", "isEnabledFor", "getEffectiveLevel"}
"""The rest of `logging` may change which records are let through."""
_PURE = {
    *("numpy", "scipy", "pandas", "math", "cmath", "statistics", "fractions", "decimal"),
    *("re", "string", "textwrap", "inspect", "typing", "numbers", "struct", "_struct", "json"),
    *("builtins", "operator", "_operator", "posixpath", "ntpath"),
}
"""Their functions and methods are pure, but for those that the next two tables name."""
_IMPURE_PARTS = {"cluster", "random", "io", "plotting", "qmc", "_qmc", "testing", "ctypeslib"}
_OF_VALUES = {"interpolate", "linalg", "signal", "sparse", "spatial", "special", "stats"}
"""The parts of SciPy whose objects keep no state. Those of the others, such as solvers, do."""
_IMPURE_NAMES = re.compile(
    r"""(__)?(set|del|put|place|copyto|fill(_diagonal)?$|sort$|partition$|resize|at$|itemset|byteswap
    |save|load|dump$|read_|write|from(file|buffer)|genfromtxt|memmap|open|to_(?!numpy|frame|list|dict
    |series|numeric|datetime|timedelta|string)|tofile|plot|hist$|rvs|sample|resample|pack_into
    |append|extend|insert$|pop|remove|clear|update|add$|discard|reverse$|next|send|throw|close
    |enter|exit|expandvars|expanduser|\w*_update$|input|print|import|call|i(add|sub|mul|truediv|floordiv|mod|pow|matmul|and|or|xor|[lr]shift))""",
    re.VERBOSE,
)
_WRITING_KEYWORDS = re.compile(r"out(put)?$|inplace$|overwrite_|random_state$|rng$|seed$")
_STATE_FOR_MESSAGES = (np.seterr, np.errstate, np.set_printoptions, np.printoptions)
_ON_THEIR_FRAME = (
    *(locals, globals, eval, exec, breakpoint, super, sys._getframe, sys.exc_info, sys.exception),
    *(inspect.currentframe, inspect.stack),
)
_SPELLING = ("as_integer_ratio", "numerator", "denominator", "as_tuple", "frombuffer", "from_bytes")
_ON_LAYOUT = (np.isfortran, np.nditer, np.nested_iters, memoryview)
_OF_RAISING = ("__cause__", "__context__", "__suppress_context__", "__traceback__")
_ON_IDENTITY = (id, hash, operator.is_, operator.is_not, np.shares_memory, np.may_share_memory)


def package_of(callee: Any) -> str:
    """The top package of a function or a class, or of the object that a method is bound to."""
    return _module_of(callee).partition(".")[0]


def _module_of(callee: Any) -> str:
    owner = getattr(callee, "__self__", None)
    if owner is not None and not inspect.ismodule(owner):
        callee = owner if isinstance(owner, type) else type(owner)
    elif isinstance(callee, FunctionType):
        return str(callee.__globals__.get("__name__"))
    callee = getattr(callee, "__objclass__", callee)
    return "numpy" if isinstance(callee, np.ufunc) else str(getattr(callee, "__module__", None))


def _is_observer(callee: Any, name: str) -> bool:
    package = package_of(callee)
    return package in _OBSERVERS and (package != "logging" or name in _LOGGING)


def _runs_users_code(value: Value) -> bool:
    """Whether a pure function could, through this operand, call code of which nothing is known."""
    if isinstance(value, tuple):
        return any(map(_runs_users_code, value))
    if isinstance(value, Host):
        if _is_read_only(value):
            return False
        runs_code = any(callable(vars(value.cls).get(name)) for name in ("__next__", "__call__"))
        return runs_code or package_of(value.cls) not in _PURE
    if isinstance(value, Cell):
        if is_adopted(value):
            return False
        if value.cls is not None and has_known_fields(value.cls):
            return True
        return any(x is not value and _runs_users_code(x) for x in _items_of(value))
    if is_static(value) and callable(value):
        return package_of(value) not in _PURE or isinstance(value, np.vectorize)
    return isinstance(value, (Closure, Method))


def _is_read_only(value: Value) -> bool:
    """Whether this is a real object, such as a spline, that only computes when it is called."""
    adopter = adopter_of(value.cls) if isinstance(value, Host) else None
    return bool(adopter and adopter._is_read_only)


def conduct_of_object(callee: Value, operands: Sequence[Value]) -> Conduct:
    """Of a call of a value that is not a constant."""
    is_pure = _is_read_only(callee) and not _runs_users_code(tuple(operands))
    return Conduct.PURE if is_pure else Conduct.UNKNOWN


def _items_of(container: Cell) -> Collection[Value]:
    """Those that the front end knows one by one."""
    items = container.value
    return items.values() if isinstance(items, dict) else items if type(items) is tuple else ()


def conduct_of(
    owner: Any, name: str, args: Sequence[Value], kwargs: Mapping[str, Value]
) -> Conduct:
    """Of a call of the function `owner`, or of the method `name` of the class `owner`."""
    if (owner is print or owner is warnings.warn) and has_need(Need.REAL_OUTPUT):
        return Conduct.UNKNOWN
    if owner is print:
        file = kwargs.get("file")
        is_stream = isinstance(file, Host) and issubclass(file.cls, io.TextIOWrapper)
        return Conduct.OBSERVER if file is None or is_stream else Conduct.UNKNOWN
    if users_handlers(owner):
        return Conduct.UNKNOWN
    if _is_observer(owner, name) or any(owner is x for x in _STATE_FOR_MESSAGES):
        return Conduct.OBSERVER
    parts = _module_of(format if owner is join_fields else owner).split(".")
    is_of_scipy = parts[:2] == ["scipy", "stats"] and name == "rvs"
    if is_of_scipy or parts[:2] == ["numpy", "random"] or parts[0] in ("random", "_random"):
        return _conduct_of_draw(name, args, kwargs)
    is_pure = parts[0] in _PURE and _IMPURE_PARTS.isdisjoint(parts)
    is_method = isinstance(owner, type) and name != owner.__name__
    if parts[0] == "scipy" and (is_method or inspect.ismethod(owner)):
        is_pure &= not _OF_VALUES.isdisjoint(parts)
    if not is_pure or _IMPURE_NAMES.match(name) or any(map(_WRITING_KEYWORDS.match, kwargs)):
        return Conduct.UNKNOWN
    if owner in (getattr, hasattr) and _is_plain_read(*args[:2]):
        return Conduct.PURE
    if isinstance(owner, np.ufunc) and len(args) > owner.nin:
        return Conduct.UNKNOWN
    only_looks = package_of(owner) == "inspect" or owner in (isinstance, callable, operator.is_)
    operands = (*args, *kwargs.values())
    may_draw = any(isinstance(x, Host) and family_of(x.cls) for x in operands)
    is_harmless = only_looks or not (may_draw or _runs_users_code(operands))
    return Conduct.PURE if is_harmless else Conduct.UNKNOWN


def _conduct_of_draw(name: str, args: Sequence[Value], kwargs: Mapping[str, Value]) -> Conduct:
    """Making or seeding a source counts as a draw. One that writes to real objects does not."""
    given = [x for x in (*args, *kwargs.values()) if not (isinstance(x, Host) and family_of(x.cls))]
    has_real_objects = any(isinstance(x, Host) or _is_callers(x) or is_stored(x) for x in given)
    writes = name == "shuffle" or "out" in kwargs
    return Conduct.UNKNOWN if writes and has_real_objects else Conduct.DRAW


def is_extension_routine(callee: Any) -> bool:
    """Whether this is machine code from outside Python and NumPy, such as a routine of BLAS."""
    is_native = inspect.isbuiltin(callee) or is_cython_function(callee)
    is_native |= type(callee).__name__ == "fortran"  # Each module of f2py has a class of its own.
    return is_native and package_of(callee) not in ("numpy", *sys.stdlib_module_names)


def is_pure_generator(value: Any) -> bool:
    """Whether this is a generator that a package of pure functions runs, as for `groupby`."""
    frame = value.gi_frame if inspect.isgenerator(value) else None
    parts = str(frame.f_globals.get("__name__")).split(".") if frame else [""]
    return parts[0] in _PURE and _IMPURE_PARTS.isdisjoint(parts)


def overwritable(callee: Any, args: Sequence[Value], kwargs: Mapping[str, Value]) -> list[Value]:
    """The operands that SciPy's `overwrite_` keywords let it write, if their layout suits."""
    flags = {key: value for key, value in kwargs.items() if key.startswith("overwrite_")}
    names = [key.removeprefix("overwrite_") for key, x in flags.items() if not is_static(x) or x]
    named = dict(kwargs)
    if names and isinstance(callee, FunctionType):
        named |= zip(inspect.signature(callee).parameters, args, strict=False)
    return [x for name in names for x in ([named[name]] if name in named else args)]


def changes_unwatched(cls: type) -> bool:
    """Whether ops that are not unknown code may change its instances, as they do a progress bar."""
    return package_of(cls) in (*_OBSERVERS, "random")


def captures_output(callee: Any, args: Sequence[Value], kwargs: Mapping[str, Value]) -> bool:
    """Whether this call lets later code read back what is printed, or warned of."""
    if callee is setattr and len(args) == 3 and args[0] is sys:
        return isinstance(args[1], str) and args[1] in ("stdout", "stderr")
    is_recording = callee is warnings.catch_warnings and kwargs.get("record", False) is not False
    return is_recording or callee in (contextlib.redirect_stdout, contextlib.redirect_stderr)


def spells_floats(name: str, args: Sequence[Value]) -> bool:
    """Whether a function, or an attribute that is read, gives a float exactly, as ints."""
    return (args[1] if name == "getattr" and is_static(args[1]) else name) in _SPELLING


def _is_plain_read(value: Value, name: Value) -> bool:
    """Whether reading an attribute runs none of the user's code."""
    if not (isinstance(value, (Host, Cell)) and value.cls and isinstance(name, str)):
        return False
    member = inspect.getattr_static(value.cls, name, None)
    hooks = [getattr(value.cls, hook, None) for hook in ("__getattr__", "__getattribute__")]
    hooks += [getattr(member, "fget", None), getattr(type(member), "__get__", None)]
    return not any(isinstance(x, FunctionType) and package_of(x) not in _PURE for x in hooks)


def _is_callers(value: Value) -> bool:
    return isinstance(value, Cell) and value.born < 0


def _shows_layout(callee: Any, args: Sequence[Value], kwargs: Mapping[str, Value]) -> bool:
    """Whether a call follows the order in memory of an array that NumPy may not keep C-ordered."""
    given = (*args, *kwargs.values())
    arrays = [x for item in given for x in _with_items(item) if isinstance(x, Array)]
    if all(x.is_c_ordered or x.node.ndim < 2 for x in arrays):
        return False
    is_method = isinstance(callee, ByName) and isinstance(args[0], Array)
    is_numpys = is_method or package_of(callee) == "numpy"
    names_order = any(isinstance(x, str) and x in ("A", "K", "a", "k") for x in given)
    return (is_numpys and names_order) or any(callee is x for x in _ON_LAYOUT)


def _with_items(value: Value) -> Collection[Value]:
    return (
        _items_of(value) if isinstance(value, Cell) else value if type(value) is tuple else [value]
    )


def refuse_if_unfit(callee: Any, args: Sequence[Value], kwargs: Mapping[str, Value]) -> None:
    """Refuse a call that would tell that it is made from compiled code, or on copies."""

    def is_among(functions: Collection[Any]) -> bool:
        return any(callee is function for function in functions)

    name = getattr(callee, "__name__", "")
    if is_among(_ON_THEIR_FRAME) or (is_among((vars, builtins.dir)) and not args):
        refuse(f"{name}() needs the variables of a function that is not compiled")
    are_real = all(is_static(x) or isinstance(x, Host) or _is_callers(x) for x in args)
    if is_among(_ON_IDENTITY) and not are_real:
        refuse(f"{name}() depends on which object this is, and CPython would only get a copy")
    if callee is getattr and isinstance(args[0], Array):
        refuse("this attribute of an array would show that CPython only gets a copy")
    if callee is getattr and isinstance(args[0], Caught) and args[1] in _OF_RAISING:
        refuse(f"an exception that compiled code has caught has no {args[1]}")
    if _shows_layout(callee, args, kwargs):
        refuse(
            "this depends on an array's layout, and CPython would only get a C-ordered copy",
            "Pass it np.ascontiguousarray of the array.",
        )
    modes = (*args, *kwargs.values()) if is_among((np.seterr, np.errstate)) else ()
    if any(isinstance(mode, str) and mode in ("raise", "call") for mode in modes):
        refuse("floating-point errors cannot be made to raise", "Test the result with np.isfinite.")
    if is_among((warnings.simplefilter, warnings.filterwarnings)) and "error" in args[:1]:
        given = args[1 + (callee is warnings.filterwarnings) :]
        category = given[0] if given else kwargs.get("category", Warning)
        if not isinstance(category, type) or issubclass(RuntimeWarning, category):
            refuse("NumPy's warnings cannot be turned into errors", "Set the filter outside.")
