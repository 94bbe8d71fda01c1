"""Ops that ask for a derivative, or that derivatives are built from."""
