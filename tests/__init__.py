"""The tests. Their folders mirror `src/anfora/`, but for `corpus`, `docs`, `fuzz` and `support`."""
