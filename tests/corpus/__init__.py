"""Whole programs, each held against CPython. They test no one part of the compiler."""
