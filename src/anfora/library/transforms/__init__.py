"""The transforms that are written in Python, on top of `grad` and `jvp`."""
