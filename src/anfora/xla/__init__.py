"""The XLA back end: differentiated IR becomes JAX operations. It is imported only when used.

`xla/tracer.py` runs a graph on JAX's tracers, `xla/lowering.py` makes one JAX function of a
program, and `xla/variant.py` calls that with the user's objects. `xla/primitive.py` makes it a part
of JAX's programs instead.
"""
