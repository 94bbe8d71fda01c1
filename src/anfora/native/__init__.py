"""The native back end: from the scalar loops of `lower/` to LLVM and machine code.

`native/runtime/` is what that code calls, and `native/cpython/` is its boundary with CPython.
"""
