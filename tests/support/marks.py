"""Sharing a test's parameters between `make test` and `make test-all`."""

import pytest


def quick_only(quick, values):
    """As parameters, of which those that are not in `quick` are slow."""
    return [pytest.param(x, marks=() if x in quick else pytest.mark.slow) for x in values]


def quick_one_in(count, values):
    """As parameters, of which the first of every `count` is quick and the others are slow."""
    return quick_only(list(values)[::count], values)
