"""Random programs, held against CPython. See docs/testing.md."""
