"""Runs the compiler: settings, the choice of a compiled variant, and the order of the passes."""
