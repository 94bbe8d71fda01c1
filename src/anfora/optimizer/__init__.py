"""Rules, the rewriter that applies them, and passes. Users reach these through `anfora.opt`."""
