"""The functions of NumPy, SciPy and Python, written in the Python that Anfora compiles.

The front end interprets these like a user's code, so they fuse and have derivatives for free. They
reach the IR by calling ops, and the intrinsics that `core/` declares. CPython does not run them,
unless they are marked `folded` or `staged`, or say so.

A new function goes in the folder of its package, in the module of its family:

- `numpy/`, `linalg/` (for `np.linalg`) and `python/` register by object: `@implements(np.sort)`.
- `scipy/` and `mpi/` register by name, so that nothing is imported:
  `@implements_in("scipy.linalg")`.
- `numba/` is reached from `frontend/numba/`, which recognises Numba's objects.
- `pandas/` and `masked/` have classes that take the place of real ones: see Note [Array-likes].
- A ufunc is an item in a dict of `ufuncs/`.

The decorators are in `core/registry.py` and `core/by_name.py`. Importing this package imports all
its modules, which registers their functions.
"""

from anfora.support.importing import import_all

import_all(__name__)
