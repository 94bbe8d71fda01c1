"""Differentiation in both modes, from IR to IR."""

from anfora.autodiff.gradient import derivatives_in, expand_gradients
from anfora.autodiff.rules import erase_rules

__all__ = ["derivatives_in", "erase_rules", "expand_gradients"]
