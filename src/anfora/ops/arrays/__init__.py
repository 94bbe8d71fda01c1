"""Ops that make, view, read, write and reduce whole arrays."""
