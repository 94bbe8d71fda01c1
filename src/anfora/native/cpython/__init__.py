"""The generated code that stands between CPython and a compiled variant."""
