"""What earlier attempts at a translation have found out.

The front end first assumes the best: integers are run-time values, and containers can be followed
at compile time. A refusal names what it blames, the plan changes, and the translation starts over.
"""

from __future__ import annotations

import enum
import math
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from anfora.frontend.state.refusal_error import RefusalError
from anfora.frontend.state.refusals import ChoiceRequest, Concession, Storage
from anfora.frontend.state.values import Site, Value
from anfora.ir import Node

if TYPE_CHECKING:
    from anfora.frontend.state.kinds import Kind


class ReplanError(Exception):
    """Starts another attempt, as the plan has changed under code that was already built."""


class OutgrownError(ReplanError):
    """The code has come to depend on tables that their kinds' models have outgrown."""


class Dtypes(enum.Enum):
    """What to do about an array whose dtype depends on data. See `flow/usual_dtypes.py`."""

    GUESS = "assume the usual one, and have the function compiled again if it is another"
    CHOOSE = "make a choice between arrays"
    REQUIRE = "assume the usual one, and raise if it is another"


@dataclass
class Plan:
    """The decisions that carry over from one attempt to the next."""

    dtypes: Dtypes = Dtypes.CHOOSE
    constants: set[Site] = field(default_factory=set)
    """The integer inputs that the variant is specialised on."""
    shared: set[Site] = field(default_factory=set)
    """The containers that live in memory, since they are changed through several names."""
    resizable: set[Site] = field(default_factory=set)
    """The containers whose length or keys only the running program knows."""
    fixed: dict[Site, RefusalError] = field(default_factory=dict)
    """The containers whose length and integers must be constants, with the refusal that asked."""
    conceded: set[Site] = field(default_factory=set)
    """Where a run-time choice is made after all, although a constant would have been better."""
    choices: dict[ChoiceRequest, RefusalError] = field(default_factory=dict)
    """Where unlike arrays and tuples make a choice after all, with the refusal that asked."""
    assigned: set[tuple[int, str]] = field(default_factory=set)
    """The globals and closure variables that are assigned, by their holder's id and their key."""
    number_fields: set[tuple[Site, str]] = field(default_factory=set)
    """The numbers in the caller's objects that are assigned. See `inputs/number_fields.py`."""
    fills_caches: bool = False
    """Whether cached calls with constant arguments are made beforehand, even under a branch."""
    needs_real_functions: bool = False
    """Whether a local function among the arguments is a constant, since the code inspects one."""
    oddities: set[Any] = field(default_factory=set)
    """The unusual dtypes and classes among the input arrays. See `numpy/unusual_arrays.py`."""
    kinds: dict[Site, Kind] = field(default_factory=dict)
    """The kind of the containers that each site puts in memory."""
    seeds: dict[Site, Sequence[Value]] = field(default_factory=dict)
    """Rows that a resizable container is known to hold."""
    inlined: set[object] = field(default_factory=set)
    """The functions that have been found not to work as graphs. See Note [Outlining]."""
    outlines: bool = True
    """Whether any function may become a graph."""
    has_outlined: bool = False
    _ranks: dict[object, int] = field(default_factory=dict)

    # These hold for one attempt.
    tables: dict[Node, Kind] = field(default_factory=dict)
    """The kind of each node that is a table, so that blame on the node finds its sites."""
    stale_since: float = math.inf
    """When the first of the tables that their models have outgrown was laid out."""
    has_open_sizes: Callable[[], bool] = bool
    """Gives whether some of the inputs' sizes are symbolic."""
    has_varying_dtypes: bool = False
    """Whether the code has an array whose dtype depends on data."""
    has_waiting_calls: bool = False
    """Whether a cached call with constant arguments is left until the program gets to it."""

    def begin_attempt(self) -> None:
        self.tables, self.has_varying_dtypes, self.has_waiting_calls = {}, False, False
        self.forget_layouts_since(-math.inf)

    @property
    def is_stale(self) -> bool:
        """Whether a kind's model has widened since code was built for it."""
        return self.stale_since < math.inf

    def forget_layouts_since(self, time: float) -> None:
        """The code that was built from this time on has been dropped."""
        self.stale_since = math.inf
        for kind in self.kinds.values():
            kind.forget_table_shape(time)

    def rank(self, variety: object) -> int:
        """The place of a variety among the options of any choice: the order of first sight."""
        return self._ranks.setdefault(variety, len(self._ranks))

    def make_resizable(self, site: Site) -> None:
        """Make a site's containers resizable, unless they are fixed. It may start a new attempt."""
        if site not in self.fixed and site not in self.resizable:
            self.resizable.add(site)
            if site in self.kinds:
                self.kinds.clear()
                raise ReplanError

    def give_up_outlining(self) -> None:
        """Start over if there are shared helpers, as less is known of what passes through them."""
        if self.has_outlined:
            self.outlines = self.has_outlined = False
            raise ReplanError

    def open_storage(self, blame: Iterable[object]) -> list[Storage]:
        """The requests to put containers in memory that can be granted, and have not been."""

        def is_open(request: Storage) -> bool:
            if request.is_resizable:
                return request.site not in self.resizable and request.site not in self.fixed
            return request.site not in self.resizable and request.site not in self.shared

        return [item for item in blame if isinstance(item, Storage) and is_open(item)]

    def put_in_memory(self, requests: Collection[Storage]) -> None:
        for request in requests:
            (self.resizable if request.is_resizable else self.shared).add(request.site)
            self.seeds[request.site] = request.rows
        if any(request.site in self.kinds for request in requests):
            self.kinds.clear()

    def open_concessions(self, blame: Iterable[object]) -> set[Site]:
        """The sites that offer a concession which has not been taken."""
        return {item.site for item in blame if isinstance(item, Concession)} - self.conceded

    def revise(self, refusal: RefusalError, integers: Mapping[Node, Site]) -> bool:
        """Grant the first sort of request that a refusal's blame allows. Gives False if none.

        `integers` has the inputs that could be made constants.
        """
        blame = refusal.blame
        if requests := self.open_storage(blame):
            self.put_in_memory(requests)
            return True
        if places := {integers[node] for node in blame if node in integers}:
            self.constants |= places
        elif sites := self.open_concessions(blame):
            self.conceded |= sites
            return True
        elif sites := self._sites_of(blame) - self.fixed.keys():
            self.fixed.update(dict.fromkeys(sites, refusal))
            self.resizable -= sites
        elif choices := {x for x in blame if isinstance(x, ChoiceRequest)} - self.choices.keys():
            self.choices.update(dict.fromkeys(choices, refusal))
        elif self.has_waiting_calls:
            self.fills_caches = True
        elif self.has_varying_dtypes and self.dtypes is Dtypes.CHOOSE:
            self.dtypes = Dtypes.REQUIRE
        else:
            return False
        self.kinds.clear()
        self.seeds.clear()
        return True

    def _sites_of(self, blame: Collection[object]) -> set[Site]:
        kinds = (kind for node, kind in self.tables.items() if node in blame)
        return {site for kind in kinds for site in kind.root.sites}

    def root_cause(self, refusal: RefusalError) -> RefusalError:
        """The refusal to show: the one that asked in vain for a choice or a fixed length."""
        if asked := self.choices.keys() & refusal.blame:
            return self.choices[asked.pop()]
        sites = (item.site for item in refusal.blame if isinstance(item, Storage))
        return next((self.fixed[site] for site in sites if site in self.fixed), refusal)
