"""The XLA back end: differentiated IR becomes JAX operations. Only its users import it.

`tracer` runs a graph on JAX's tracers, `lowering` makes one JAX function of a program, and
`variant` calls that with the user's objects. `primitive` makes it a part of JAX's programs instead.
"""
