"""The text of one random function, and the names that are in scope as it grows."""

import itertools
from contextlib import contextmanager
from typing import NamedTuple

from tests.fuzz.search import Chooser


class Size(NamedTuple):
    """The length of an axis: `n` or `m`, less a margin."""

    name: str
    margin: int = 0

    def __str__(self):
        return f"{self.name} - {self.margin}" if self.margin else self.name


class Array(NamedTuple):
    name: str
    shape: tuple[Size, ...]
    is_writable: bool = True


N, M = Size("n"), Size("m")


class Writer(Chooser):
    def __init__(self, draw):
        super().__init__(draw)
        self.lines, self.depth = [], 1
        self._numbers = itertools.count()
        self.arrays, self.floats, self.counters, self.functions = [], [], [], []
        self.in_loop = self.returns_early = False

    def fill(self, *templates, **makers):
        """One of the templates, with a fresh result of `makers[key]()` for each `{key}`."""

        class Fields(dict):
            def __missing__(self, key):
                return makers[key]()

        return self.pick(*templates).format_map(Fields())

    def name(self, prefix):
        return f"{prefix}{next(self._numbers)}"

    def line(self, text):
        self.lines += ["    " * self.depth + line for line in text.splitlines()]

    @contextmanager
    def block(self, header, *, is_loop=False, counter=None):
        """What is named within is forgotten afterwards."""
        self.line(f"{header}:")
        outer = self.arrays, self.floats, self.counters, self.functions
        self.arrays, self.floats, self.counters, self.functions = map(list, outer)
        self.counters += [counter] if counter else []
        was_in_loop, self.in_loop = self.in_loop, self.in_loop or is_loop
        self.depth += 1
        yield
        self.depth -= 1
        self.in_loop = was_in_loop
        self.arrays, self.floats, self.counters, self.functions = outer
