"""The interpreter of syntax trees: statements, expressions and calls of Python functions."""
