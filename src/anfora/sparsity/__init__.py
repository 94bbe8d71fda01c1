"""The patterns of sparse Jacobians, and their colourings. See Note [Sparse Jacobians]."""
