"""Holds a program with host ops against CPython: its values, writes, effects and derivatives."""

from functools import partial

import pytest

import anfora
from tests.fuzz.oracle import arguments, direction, is_stable, mismatch, modes_of, slope_mismatch
from tests.support.harness import outcome


def host_faults(f, setup):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(anfora.config, "strict", False)
        yield from (_derivative_faults if setup["is_differentiated"] else _value_faults)(f, setup)


def _calls(f, setup):
    """Each call whose outcome is stable, with a maker of its arguments and that outcome."""
    for turn, call in enumerate(setup["calls"]):
        make_args = partial(_arguments, f, turn, setup["layout"], call)
        want = outcome(_observed(f, f), make_args)
        if is_stable(_observed(f, f), make_args, want):
            yield call, make_args, want


def _arguments(f, turn, layout, call, shift=0.0):
    """The last is a list that takes the module's state, so that it is compared as an argument."""
    f.__globals__["reset"](turn)
    return *arguments(layout, *call, shift), []


def _observed(f, run):
    def observed(*args):
        try:
            return run(*args[:-1])
        finally:
            args[-1].extend(f.__globals__["state"]())

    return observed


def _value_faults(f, setup):
    compiled = _observed(f, anfora.jit(f))
    for call, make_args, want in _calls(f, setup):
        if fault := mismatch(outcome(compiled, make_args), want):
            yield f"for (n, m, k) = {call}: {fault}"


def _derivative_faults(f, setup):
    modes = modes_of(f)
    for call, make_args, want in _calls(f, setup):
        slopes = {}
        for name, run in modes.items():
            got = outcome(_observed(f, partial(run, direction(*call[:2]))), make_args)
            value, slope = got.result or (None, None)
            slopes |= {} if slope is None else {name: slope}
            if fault := mismatch(got._replace(result=value), want):
                yield f"{name}, for (n, m, k) = {call}: {fault}"
        if slopes and (fault := slope_mismatch(_observed(f, f), make_args, slopes)):
            yield f"for (n, m, k) = {call}: {fault}"
