"""Differentiation in both modes, from IR to IR."""

from anfora.autodiff.custom_rules import erase_rules
from anfora.autodiff.expansion import derivatives_in, expand_gradients

__all__ = ["derivatives_in", "erase_rules", "expand_gradients"]
