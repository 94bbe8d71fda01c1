"""Bounds on one translation, which keep its time and its stack finite."""

from __future__ import annotations

from typing import NamedTuple

from anfora.errors import CompileError
from anfora.ir import active_builder


class Bound(NamedTuple):
    """An upper limit, with its refusal. The limit fills the braces in `cause`."""

    most: int
    cause: str
    advice: str

    def enforce(self, count: int) -> None:
        """Refuse a count over the limit, for good: another attempt would be as slow to fail."""
        if count > self.most:
            cause = self.cause.format(f"{self.most:,}")
            raise CompileError(cause, active_builder().position, self.advice)


NESTED_EXPRESSIONS = Bound(
    2500, "expressions are nested more than {} deep", "Split this into several statements."
)
NESTED_BLOCKS = Bound(
    500,
    "branches and loops are nested more than {} deep, counting each `elif` and early exit",
    "Put the cases in an array, and loop over it or index it.",
)
NESTED_CALLS = Bound(300, "calls are nested more than {} deep", "Use a loop, or a recursion.")
RECURSIVE_GRAPHS = Bound(
    200,
    "recursive functions are called with more than {} kinds of arguments",
    "Keep the arguments' types, ranks, lengths and strings the same through the recursion.",
)
STEPS = Bound(
    500_000,
    "the program has more than {} expressions, with each call and unrolled trip written out",
    "Use a loop over an array in place of repeated calls, or compile it in parts.",
)
