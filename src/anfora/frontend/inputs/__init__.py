"""The caller's real objects: how they enter a program, how they are guarded, and what returns."""
