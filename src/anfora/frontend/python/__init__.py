"""What Python's operators, objects, containers and builtins do to abstract values."""
