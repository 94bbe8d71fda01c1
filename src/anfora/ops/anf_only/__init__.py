"""Ops that only hand-written IR has. No Python makes them, but `.anf` files may name them."""
