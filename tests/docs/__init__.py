"""The code in the README, `docs/` and `examples/`."""
