"""Holds a series of calls against CPython, to the last bit and the class of every number."""

import re
import runpy
import types

import numpy as np

import anfora

_DOCUMENTED_LIMITS = re.compile("64.bit|float16|sometimes a bool|cache_clear")
"""The messages of the errors in docs/limits.md that Python would not raise."""
_DATA = (int, float, list, dict, np.generic, np.ndarray, types.SimpleNamespace)


def call_faults(f, setup):
    """CPython has its own copy of the module, so neither side sees the other's writes."""
    twin = runpy.run_path(f.__code__.co_filename)["f"]
    compiled, refusals = anfora.jit(f), []
    calls = zip(f.__globals__["calls"](), twin.__globals__["calls"](), strict=True)
    for count, (args, twin_args) in enumerate(calls, 1):
        given = _text(args)
        got, error = _outcome(compiled, args, f.__globals__)
        want, _ = _outcome(twin, twin_args, twin.__globals__)
        if isinstance(error, anfora.CompileError):
            if error.__cause__ or setup["stops_if_refused"]:
                raise error
            refusals.append(error)
            _outcome(f, args, f.__globals__)  # Keeps the two modules alike.
        elif _DOCUMENTED_LIMITS.search(str(error)):
            refusals.append(anfora.CompileError(str(error)))
            if got["globals"] != want["globals"]:
                return
        elif part := next((part for part in want if got[part] != want[part]), None):
            yield f"call {count}, with {given}\n{part}: {got[part]}\nCPython: {want[part]}"
            yield f"message: {error}" if error else ""
            return
    if len(refusals) == count:
        raise refusals[0]


def _outcome(function, args, namespace):
    """Its parts as text, and any exception."""
    try:
        result, error = function(*args), None
    except Exception as raised:
        result, error = next(c for c in type(raised).__mro__ if c.__module__ == "builtins"), raised
    data = {k: v for k, v in namespace.items() if isinstance(v, _DATA) and not k.startswith("_")}
    return {"result": _text(result), "arguments": _text(args), "globals": _text(data)}, error


def _text(value):
    with np.printoptions(floatmode="unique", linewidth=10**6):
        return repr(value)
