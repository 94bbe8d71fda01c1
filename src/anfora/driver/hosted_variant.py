"""A variant that has host ops or traps, with what must happen around each of its runs."""

from __future__ import annotations

import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from anfora.boundary.host_state import HostState
from anfora.boundary.journal import JOURNAL, Journal
from anfora.boundary.signature import MISMATCH, OVERLAP
from anfora.errors import CompileError, NoTapeError, Position, TrapError, WrongGuessError
from anfora.frontend.state.experience import Experience

LONG_SECONDS = 1.0
_OUT_OF_STEP = "this call was compiled again midway, and then did not repeat the way it had come"


@dataclass(eq=False)
class HostedVariant:
    variant: Callable[..., Any]
    experience: Experience
    may_trap: bool
    is_rehearsal: bool
    warned: set[Position]
    """The lines that the function has been warned of. It gets one such warning at most."""

    def __call__(self, *args: Any) -> Any:
        journal = JOURNAL.get() or Journal()
        journal.keeps_all |= self.may_trap
        host, token, began = journal.host, JOURNAL.set(journal), time.perf_counter()
        try:
            result = self.variant(*args)
        except TrapError as trap:
            journal.draws.wind_back()
            trap.journal, trap.experience = journal, self.experience
            raise
        except NoTapeError as error:
            error.journal = journal
            raise
        except WrongGuessError:
            raise
        except BaseException as error:
            self.experience.end_call()
            journal.give_up(error)
            raise
        finally:
            JOURNAL.reset(token)
            journal.draws.release()
        if result is not MISMATCH and result is not OVERLAP:
            self.experience.end_call()
            host.undo.clear()
            if journal.is_behind:
                raise CompileError(_OUT_OF_STEP, next(iter(host.seconds), None), "Call it again.")
            while host.final_checks:
                host.final_checks.pop()(result)
            if (seconds := time.perf_counter() - began) > LONG_SECONDS:
                self._warn_if_slow(host, seconds)
        return result

    def _warn_if_slow(self, host: HostState, seconds: float) -> None:
        share = sum(host.seconds.values()) / seconds
        if share > 0.5 and _SLOW not in self.warned:
            self.warned.add(_SLOW)
            position = max(host.seconds, key=host.seconds.__getitem__) or _SLOW
            message = (
                f"{min(share, 1):.0%} of a compiled call's {seconds:.1f} s went on code that runs "
                "in CPython, most of all on this line. anfora.explain says why it is not compiled."
            )
            warnings.warn_explicit(message, RuntimeWarning, position.file, position.line)


_SLOW = Position("<anfora>", 0, "")
"""Stands in `warned` for that warning."""
