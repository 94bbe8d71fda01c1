"""Calls of `grad`, `vmap`, custom rules and the like, from within compiled code."""
