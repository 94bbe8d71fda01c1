"""What generated code calls while it runs: memory, failures, threads and the GIL."""
