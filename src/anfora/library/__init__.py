"""NumPy, `math` and builtins, written in the compiled subset of Python.

These functions are never run by CPython. The front end interprets them like a user's code, so they
fuse and have derivatives for free. They reach the IR by calling ops and `intrinsics`.

Importing this package imports each of its modules, which fills the tables of `registry`.
"""

from anfora.support.importing import import_all

import_all(__name__)
