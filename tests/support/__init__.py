"""What tests share: the oracles, and ways to run a function against them."""
