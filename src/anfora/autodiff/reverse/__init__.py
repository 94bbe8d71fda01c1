"""Reverse mode: the sweep over one graph, and the reverses of branches, loops and calls."""
