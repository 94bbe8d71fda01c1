"""mpi4py's communicators, and the transforms of `anfora.parallel`."""
