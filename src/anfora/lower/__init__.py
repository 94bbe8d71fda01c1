"""From array code to scalar loops, and the passes on those loops, for the native back end."""
