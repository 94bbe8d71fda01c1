"""Marks for tests whose subject only some releases of NumPy and SciPy have."""

import pytest

from anfora.library.core.releases import is_at_least


def since(package, major, minor, subject):
    reason = f"{subject} came with {package} {major}.{minor}"
    return pytest.mark.skipif(not is_at_least(package, major, minor), reason=reason)


def before(package, major, minor, subject):
    reason = f"{subject} went with {package} {major}.{minor}"
    return pytest.mark.skipif(is_at_least(package, major, minor), reason=reason)


def in_cpython_before(package, major, minor):
    """Marks for a row with a case that is left to CPython where the release is older."""
    return () if is_at_least(package, major, minor) else (pytest.mark.in_cpython,)


def in_cpython_since(package, major, minor):
    return (pytest.mark.in_cpython,) if is_at_least(package, major, minor) else ()
