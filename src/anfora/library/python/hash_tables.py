"""How a resizable dict or set finds, adds, removes and orders its rows.

Note [Hash tables]

The rows are dense. A few of them are searched one by one. More get an *index*, an open-addressed
table of their positions, which is made when it is first needed, and again when it is half full. A
new row goes last. A removed row is overwritten by the last one, so that no other has to move.

That disturbs the order, which a dict must keep. So the first time that it happens, the dict gets
*links*: a doubly linked ring through the rows in their order, closed at the position `END`.

    d = {"a": 1, "b": 2, "c": 3, "d": 4}    rows a b c d    no links
    del d["a"]                              rows d b c      END -> 1 -> 2 -> 0 -> END
    d["e"] = 5                              rows d b c e    END -> 1 -> 2 -> 0 -> 3 -> END

A loop over a dict that has links follows them, and so writes nothing.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from anfora.library.core.registry import outlined
from anfora.library.core.table_intrinsics import (
    has_floats,
    hash_of,
    index_of,
    links_of,
    resize,
    row_at,
    set_index,
    set_links,
    set_row,
)

FEW_ROWS = 8
"""Up to this many rows need no index."""
VACANT = -1
"""In the index, a place that no row has."""
END = -1
"""The position before a dict's first row and after its last. Its links end the array."""
BEFORE, AFTER = range(2)
"""The columns of the links."""


# The index


def _is_indexed(self: Any) -> bool:
    """Whether searches use the index. Once there is one, it is kept up to date."""
    return (len(self) > FEW_ROWS) | (len(index_of(self)) > 0)


def _home(self: Any, position: int, index: Any) -> int:
    """The place in the index where the search for a row begins."""
    return int(hash_of(row_at(self, position)[0]) & (len(index) - 1))


def _next_place(place: int, index: Any) -> int:
    return (place + 1) & (len(index) - 1)


@outlined
def _index(self: Any) -> Any:
    """The index, with room for one more row."""
    if len(index_of(self)) <= 2 * len(self):
        size = 8
        while size <= 4 * len(self):
            size *= 2
        index = np.full(size, VACANT)
        for position in range(len(self)):
            place = _home(self, position, index)
            while index[place] != VACANT:
                place = _next_place(place, index)
            index[place] = position
        set_index(self, index)
    return index_of(self)


def _is_key_of(self: Any, position: int, key: Any) -> bool:
    """A float may equal a number of another dtype only by rounding, which their hashes tell."""
    own = row_at(self, position)[0]
    return key in (own,) and (not has_floats((key, own)) or hash_of(key) == hash_of(own))


@outlined
def find(self: Any, key: Any) -> tuple[int, int]:
    """The key's position among the rows, and its place in the index. Either may be `VACANT`."""
    code = hash_of(key)  # An unhashable key raises, however few the rows.
    if not _is_indexed(self):
        found = VACANT
        # A constant count marks the loop as brief. A stop at the key would be mispredicted.
        for position in range(FEW_ROWS):
            if position == len(self):
                break
            found = position if _is_key_of(self, position, key) else found
        return found, VACANT
    index = _index(self)
    place = code & (len(index) - 1)
    while index[place] != VACANT and not _is_key_of(self, int(index[place]), key):
        place = _next_place(place, index)
    return int(index[place]), place


@outlined
def _place_of(self: Any, position: int) -> int:
    """The place of a row in the index."""
    index = _index(self)
    place = _home(self, position, index)
    while index[place] != position:
        place = _next_place(place, index)
    return place


def _vacate(self: Any, gap: int) -> None:
    """Empty a place in the index, and move back the entries that a search would no longer reach."""
    index = index_of(self)
    place, mask = _next_place(gap, index), len(index) - 1
    while index[place] != VACANT:
        if (place - _home(self, index[place], index)) & mask >= (place - gap) & mask:
            index[gap], gap = index[place], place
        place = _next_place(place, index)
    index[gap] = VACANT


# The links


def _has_links(self: Any) -> bool:
    return isinstance(self, dict) and len(links_of(self)) > 0


def _join(links: Any, first: int, second: int) -> None:
    links[first, AFTER], links[second, BEFORE] = second, first


def _insert_after(links: Any, earlier: int, position: int) -> None:
    _join(links, position, links[earlier, AFTER])
    _join(links, earlier, position)


def _unlink(links: Any, position: int) -> None:
    _join(links, links[position, BEFORE], links[position, AFTER])


def _links(self: Any) -> Any:
    """The links, which are made if the rows have been in order so far."""
    if not _has_links(self):
        links = np.empty((len(self) + 1, 2), int)
        for position in range(len(links)):
            _join(links, position - 1, position if position < len(self) else END)
        set_links(self, links)
    return links_of(self)


def _link_last_row(self: Any) -> None:
    if len(old := links_of(self)) == len(self):
        grown = np.empty((2 * len(old), 2), int)
        for position in range(END, len(old) - 1):
            grown[position, BEFORE], grown[position, AFTER] = old[position]
        set_links(self, grown)
    _insert_after(links_of(self), links_of(self)[END, BEFORE], len(self) - 1)


def position_at_end(self: Any, last: bool) -> int:
    """The position of a dict's last or first row. It must have one."""
    if _has_links(self):
        return int(links_of(self)[END, BEFORE if last else AFTER])
    return len(self) - 1 if last else 0


@outlined
def follow_links(self: Any, position: int, steps: int) -> int:
    """The position that is this many steps later in the order, by the shorter way round."""
    links, size = links_of(self), len(self) + 1
    side = AFTER if steps > 0 else BEFORE
    if 2 * abs(steps) > size:
        side, steps = BEFORE + AFTER - side, size - abs(steps)
    for _ in range(abs(steps)):
        position = int(links[position, side])
    return position


def move_to_end(self: Any, position: int, last: bool) -> None:
    """Make a dict's row the last or the first in its order."""
    if position != position_at_end(self, last):
        links = _links(self)
        _unlink(links, position)
        _insert_after(links, int(links[END, BEFORE]) if last else END, position)
        resize(self)  # A loop over the dict must see that it has changed.


# The rows


@outlined
def put(self: Any, key: Any, *value: Any) -> None:
    """Add or replace the row of a key. A dict passes one `value`, and a set none."""
    position, place = find(self, key)
    if position == VACANT:
        if place != VACANT:
            index_of(self)[place] = len(self)
        resize(self, back=1)
        set_row(self, len(self) - 1, (key, *value))
        if _has_links(self):
            _link_last_row(self)
    else:
        set_row(self, position, (row_at(self, position)[0], *value))


@outlined
def remove_row(self: Any, position: int) -> None:
    """Remove the row at a position, which the last row then takes."""
    last = len(self) - 1
    if isinstance(self, dict) and (position != last or _has_links(self)):
        links = _links(self)
        _unlink(links, position)
        if position != last:
            _insert_after(links, last, position)
            _unlink(links, last)
    if len(index_of(self)) > 0:
        _vacate(self, _place_of(self, position))
        if position != last:
            index_of(self)[_place_of(self, last)] = position
    if position != last:
        set_row(self, position, row_at(self, last))
    resize(self, back=-1)


def remove_all(self: Any) -> None:
    resize(self, back=-len(self))
    set_index(self, np.zeros(0, int))
    if isinstance(self, dict):
        set_links(self, np.zeros((0, 2), int))


def positions_in_order(links: Any, count: int) -> list[int]:
    """The positions of a linked dict's rows. CPython runs this, on a dict that leaves the code."""
    following, position = links[:, AFTER].tolist(), END
    return [position := following[position] for _ in range(count)]
