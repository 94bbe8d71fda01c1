"""The native back end: arrays to loops, loops to LLVM, and the call boundary with CPython."""
