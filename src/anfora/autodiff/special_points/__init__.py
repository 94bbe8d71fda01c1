"""Derivatives at ties, kinks and repeated eigenvalues. Start with `limits.py`."""
