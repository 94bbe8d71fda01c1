"""Run-time control flow: branches, loops, and the values and containers that pass through them."""
