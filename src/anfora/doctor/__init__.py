"""`anfora doctor`: the facts of an installation, and whether it works."""

from __future__ import annotations

import signal
import subprocess
import sys
import textwrap
import traceback

from anfora.doctor.checks import CHECKS
from anfora.doctor.facts import FACTS

_MOST_SECONDS = 120
_MARGIN = 10


def examine() -> bool:
    """Print every fact and the outcome of every check. Gives whether nothing failed."""
    failed = []
    for name, fact in FACTS.items():
        try:
            _show(name, fact())
        except Exception as error:
            _show(name, "FAILED: " + "".join(traceback.format_exception_only(error)))
            failed.append(name)
    print("\nSelf-test")
    for name in CHECKS:
        has_passed, outcome = _run_check(name)
        _show(name, outcome if has_passed else f"FAILED: {outcome}")
        if not has_passed:
            failed.append(name)
    print(f"\nFailed: {', '.join(failed)}." if failed else "\nNothing failed.")
    return not failed


def _run_check(name: str) -> tuple[bool, str]:
    """Whether a check passed, and what it said.

    It has a process of its own, since bad machine code crashes or hangs rather than raises.
    """
    command = [sys.executable, "-P", "-X", "faulthandler", "-m", __name__, name]
    try:
        done = subprocess.run(
            command, capture_output=True, text=True, errors="replace", timeout=_MOST_SECONDS
        )
    except subprocess.TimeoutExpired:
        return False, f"it did not end within {_MOST_SECONDS} s"
    crash = f"it crashed ({signal.strsignal(-done.returncode)})\n" if done.returncode < 0 else ""
    return done.returncode == 0, crash + done.stdout + done.stderr


def _show(label: str, text: str) -> None:
    print(f"{label:{_MARGIN}}{textwrap.indent(text, ' ' * _MARGIN).strip()}", flush=True)
