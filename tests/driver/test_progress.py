"""The line that a long compilation shows."""

import io
import threading

import pytest

import anfora
from anfora.driver import progress
from anfora.native.cpython import entry


class Terminal(io.StringIO):
    def __init__(self, is_terminal):
        super().__init__()
        self.isatty, self.has_told = lambda: is_terminal, threading.Event()

    def flush(self):
        if "making machine code" in self.getvalue():
            self.has_told.set()


def shown_while_compiling(monkeypatch, stream, patience):
    """Code generation waits until the line has told of it."""
    build = entry.build_entry
    monkeypatch.setattr(
        entry, "build_entry", lambda *x: (stream.has_told.wait(patience), build(*x))[1]
    )
    monkeypatch.setattr("sys.stderr", stream)

    def double(x):
        return 2 * x

    assert anfora.grad(double)(1.0) == 2.0
    return stream.getvalue()


def test_it_says_what_is_being_done_and_is_wiped(monkeypatch):
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 0)
    *_, last, blank, end = shown_while_compiling(monkeypatch, Terminal(True), 60).split("\r")
    assert last.startswith("anfora: compiling grad(double), ")
    assert last.rstrip().endswith(" s: making machine code")
    assert (blank, end) == (" " * len(last.rstrip()), "")


@pytest.mark.parametrize(
    ("quiet", "is_terminal", "is_on"), [(1000, True, True), (0, False, True), (0, True, False)]
)
def test_nothing_is_shown_early_or_in_a_file_or_if_it_is_off(
    monkeypatch, quiet, is_terminal, is_on
):
    monkeypatch.setattr(progress, "_QUIET_SECONDS", quiet)
    monkeypatch.setattr(anfora.config, "progress", is_on)
    assert shown_while_compiling(monkeypatch, Terminal(is_terminal), 0.1) == ""
