"""What compiling and running one variant has shown about the code that cannot be compiled.

Note [Traps]

What a host op gives is only known once it has run. So the front end compiles it for the outlines
of the results seen so far, and any other result is a *trap*: the run stops, the new outline is
noted here, and the function is compiled again. An op that has never run, and whose result cannot
be guessed, always traps, and nothing after it is translated yet. An arm that is refused is a trap
too, until a run gets there.

    log = open_log()          # 1st translation: ends here. The run sees a Log, and traps.
    n = log.count()           # 2nd: ends here. The run sees the int 3, and traps.
    return x * n              # 3rd: complete.

Each new run starts from the beginning. The caller's state is first put back as it was, and the
journal gives the results of the ops that have already run, so each effect happens once. While
there is more to learn, the runs are *rehearsals* in the interpreter, which cost no compilation.
"""

from __future__ import annotations

import enum
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

from anfora.frontend.state.plan import Plan
from anfora.frontend.state.refusal_error import Reason, RefusalError
from anfora.frontend.state.values import Site


class Need(enum.Enum):
    """Something that compiled code mostly does without, but that this function must have."""

    WHOLE_TEXTS = "CPython formats the texts that show arrays or objects"
    REAL_CONTEXTS = "`np.errstate` and the like are really entered, for the sake of host ops"
    REAL_MEMBERS = "no part of a host value is a lookup, as tainted code may have assigned it"
    REAL_SETS = "sets are host values, as their order shows"
    REAL_OUTPUT = "prints and warnings are host ops, as the code captures them"
    REAL_OBJECTS = "the objects that the library makes are host values, as the caller keeps one"


@dataclass(eq=False)
class Experience:
    observations: dict[Any, Any] = field(default_factory=dict)
    """What each host op has been seen to do: see `host/outlines.py`."""
    makes_classes: bool = False
    """Whether a host op keeps giving instances of classes that are new, which no variant fits."""
    hosted: dict[Hashable, Reason] = field(default_factory=dict)
    """The operations that were refused, and so run in CPython."""
    trapped: dict[Hashable, Reason] = field(default_factory=dict)
    """The arms that were refused, and so are traps."""
    reached: set[Hashable] = field(default_factory=set)
    """The arms whose traps a run has got to."""
    host_owned: dict[Site, Reason] = field(default_factory=dict)
    """The inputs that are host values although they are of a supported class."""
    opened: set[Site] = field(default_factory=set)
    """The large inputs that the code has touched, and which are therefore described."""
    left_on_host: set[Hashable] = field(default_factory=set)
    """The host ops whose arrays compiled code cannot do with a copy of."""
    members: dict[Hashable, Any] = field(default_factory=dict)
    """The holders of the lookups in host values, which must last as their ids name them."""
    made_on_host: dict[Site, Reason] = field(default_factory=dict)
    """The sites whose new containers and iterators are host values."""
    needs: dict[Need, Reason | None] = field(default_factory=dict)

    # These last only until the present call ends.
    changed: dict[int, tuple[Any, set[Any]]] = field(default_factory=dict)
    """The objects that host ops have changed, by their ids, each with the keys."""
    trials: dict[Hashable, Any] = field(default_factory=dict)
    """What pure host ops gave when they were tried while compiling."""
    plan: Plan | None = None
    """The plan of the last translation, from which the next one goes on."""

    def fall_back(self, refusal: RefusalError) -> dict[Any, Reason] | None:
        """Take the nearest fallback that a refusal offers, and give its table, if one is left.

        Any but the very nearest moves other code to CPython too, so a local one comes first.
        """
        offers = (x for x in refusal.fallbacks if x[1] not in x[0])
        if offer := self.local_fallback(refusal) or next(offers, None):
            offer[0][offer[1]] = refusal.args
        return offer and offer[0]

    def local_fallback(self, refusal: RefusalError) -> tuple[dict[Any, Reason], Any] | None:
        """The table and the key of the nearest trap, or of a host op for the refused operation.

        Either key starts with a site.
        """
        for n, (table, key) in enumerate(refusal.fallbacks):
            if key not in table and (table is self.trapped or (table is self.hosted and not n)):
                return table, key
        return None

    def end_call(self) -> None:
        self.changed, self.trials, self.plan = {}, {}, None
