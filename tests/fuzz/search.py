"""Seeded search with Hypothesis, which then shrinks the first example that fails."""

import os
import random

import hypothesis
from hypothesis import HealthCheck, Phase
from hypothesis import strategies as st
from hypothesis.database import InMemoryExampleDatabase

_BYTES_PER_EXAMPLE = 4096


class Chooser:
    """Every choice shrinks towards its first option, so the simplest comes first."""

    def __init__(self, draw):
        self.draw = draw

    def between(self, least, most):
        return least + self.draw(st.integers(0, most - least))

    def pick(self, *options):
        return options[self.between(0, len(options) - 1)]

    def one_in(self, count):
        return self.between(1, count) == count


def search(strategy, check, count, seed, *, shrinks=True):
    """Raises what `check` does on an example, with that example in a note."""
    test = hypothesis.settings(
        phases=[Phase.reuse, Phase.shrink],
        database=InMemoryExampleDatabase(),
        deadline=None,
        derandomize=False,
        report_multiple_bugs=False,
        suppress_health_check=list(HealthCheck),
        verbosity=hypothesis.Verbosity.quiet,
    )(hypothesis.given(strategy)(lambda example: _noted(check, example)))

    # Left to itself, Hypothesis spends most of its examples on variants of the one before.
    rng = random.Random(seed)
    try:
        for _ in range(count):
            test.hypothesis.fuzz_one_input(rng.randbytes(_BYTES_PER_EXAMPLE))
    except Exception:
        if shrinks:
            test()
        raise


def _noted(check, example):
    try:
        check(example)
    except Exception as fault:
        fault.add_note(str(example))
        raise


def for_all(strategy, check, count, seed=0):
    """A property in the suite. `make properties` sets the variables, for a longer search."""
    scale, campaign = int(os.environ.get("SEARCH_SCALE", 1)), os.environ.get("SEARCH_SEED", "")
    search(strategy, check, count * scale, f"{campaign}:{seed}")
