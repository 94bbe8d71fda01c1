"""Reverse mode: the sweep over one graph, and the reverse of each kind of control flow."""
