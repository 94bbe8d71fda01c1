"""Host ops: what cannot be compiled runs in CPython, from within the compiled code.

`calls.py` emits an op, with `boxing.py` for its operands and `unboxing.py` for its result.
`running.py` is the op at run time, with `vigil.py` and `tainting.py` around its call.
See Note [Traps] and Note [Cut derivatives].
"""
