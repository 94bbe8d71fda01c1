"""The compiled variants of one function."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import Any, TypeAlias

Variant: TypeAlias = Callable[..., Any]
Keywords: TypeAlias = tuple[str, ...]
WRONG_GUESS = "its first code had made a guess that proved wrong"


class Variants:
    """For each set of keywords, those to try in turn.

    Another thread may be walking a list, so a change makes a new one.
    """

    def __init__(self, *, speculates: bool = True, why_empty: str = "") -> None:
        self.speculates = speculates
        self.why_empty = why_empty
        """Why earlier variants were dropped, until the next compilation has reported it."""
        self.positional: list[Variant] = []
        """Those for a call without keywords, which should not pay for a look-up."""
        self._by_keywords: dict[Keywords, list[Variant]] = {}

    def __len__(self) -> int:
        return sum(map(len, [*self._by_keywords.values()]))

    def taking(self, keywords: Keywords) -> list[Variant]:
        return self._by_keywords.get(keywords, [])

    def replace(self, keywords: Keywords, variants: list[Variant]) -> None:
        self._by_keywords[keywords] = variants
        self.positional = self.taking(())

    def append(self, keywords: Keywords, variant: Variant) -> None:
        self.replace(keywords, [*self.taking(keywords), variant])

    def prepend(self, keywords: Keywords, variant: Variant) -> None:
        self.replace(keywords, [variant, *self.taking(keywords)])

    def withdraw(self, variant: Variant) -> None:
        for keywords in [*self._by_keywords]:
            self.replace(keywords, [x for x in self.taking(keywords) if x is not variant])

    @cached_property
    def careful(self) -> Variants:
        """Those that do not speculate, for the calls on which a guess of these proves wrong."""
        return Variants(speculates=False, why_empty=WRONG_GUESS)
