"""Source to typed graphs, by abstract interpretation. Python's semantics are all here."""

from anfora.frontend.entry import translate

__all__ = ["translate"]
