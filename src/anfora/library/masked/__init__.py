"""Masked arrays on the path of a derivative. See Note [Array-likes]."""
