"""Abstract values, and the state of one translation. Every other part builds on these."""
