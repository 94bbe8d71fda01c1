"""Catches a callback that is not pure where it has no journal, as under `to_jax`.

JAX runs a function and its derivative as separate steps, at times of its own choosing, so the
derivative makes the callbacks again. It belongs to the value only if they answer as before.
"""

from __future__ import annotations

import threading
from collections import OrderedDict
from collections.abc import Sequence
from typing import Any

from anfora.boundary.journal import PythonCall, digest_of, run_with
from anfora.errors import CompileError

_MOST_ANSWERS = 2**14
_ANSWERS: OrderedDict[int, int] = OrderedDict()
"""The digests of the latest callbacks' results, by a hash of the callback and its arguments."""
_LOCK = threading.Lock()


def call_checked(request: PythonCall, arrays: Sequence[Any], *, is_again: bool) -> None:
    """Run a callback. A first run notes its result, and a second must give the same one."""
    question = hash((repr(request.key), digest_of(arrays)))
    run_with(None, request.function, *arrays)
    answer = digest_of(arrays[: request.outputs])
    with _LOCK:
        if not is_again:
            _ANSWERS.pop(question, None)
            _ANSWERS[question] = answer
            if len(_ANSWERS) > _MOST_ANSWERS:
                _ANSWERS.popitem(last=False)
        elif _ANSWERS.get(question, answer) != answer:
            raise CompileError(
                "under to_jax a derivative runs this callback again, and it has given another "
                "result for the same arguments",
                request.site,
                "Make the call outside the function, and pass its result as an argument.",
            )
