"""Passes for what only hand-written IR has: see `ops/anf_only`. On Python they find nothing."""
