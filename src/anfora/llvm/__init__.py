"""A small typed builder of LLVM text, and the pieces that ops are lowered with."""
