"""The kinds of the caller's containers, where those have to live in memory."""

from __future__ import annotations

import operator
from collections import defaultdict, deque
from typing import Any, TypeAlias

import numpy as np

from anfora.boundary.signature import MISSING, Lookup, jax_layout
from anfora.frontend.flow.storage import MOST_FIXED_ITEMS, kind_at, rows_of
from anfora.frontend.inputs.bulk import is_bulky
from anfora.frontend.numpy.native_copies import is_array, is_writable, native
from anfora.frontend.numpy.unusual_arrays import note_oddities
from anfora.frontend.state.classes import (
    fields_of,
    is_immutable,
    is_labelled_array,
    is_tuple_class,
)
from anfora.frontend.state.kinds import Kind
from anfora.frontend.state.plan import ReplanError
from anfora.frontend.state.refusals import refuse
from anfora.frontend.state.trace import current
from anfora.frontend.state.values import (
    CONTAINERS,
    KEYED,
    Array,
    Conflict,
    Host,
    Site,
    Value,
    number_type,
    python_number,
)
from anfora.ir import Apply, Node
from anfora.ir.types import DTYPES, INT, UNIT, Ref, scalar
from anfora.ops.tables import new_table

FLAT_ADVICE = "Pass NumPy arrays, and link items by their positions."
_MOST_DEPTH = 12
_MOST_TEXTS = 64
"""The most strings that one place may hold as the options of a choice."""
Texts: TypeAlias = defaultdict[object, set[str]]
"""The strings that a walk has met at each place, up to one more than `_MOST_TEXTS`."""


class OuterVariable:
    """A global or a closure's variable that compiled code assigns, as an object with one field."""

    def __init__(self, lookup: Lookup) -> None:
        self.lookup, self.key = lookup, (id(lookup.holder), lookup.key)

    @property
    def value(self) -> Any:
        return self.lookup.get()

    @value.setter
    def value(self, value: Any) -> None:
        holder = self.lookup.holder
        (operator.setitem if isinstance(holder, dict) else setattr)(holder, self.lookup.key, value)


def opaque(value: Any, name: str) -> Conflict:
    """A stand-in for an unsupported input, which is refused only if the code uses it."""
    what, advice = _why_unsupported(value)
    return Conflict(f"`{name}` is or holds {what}", advice, None, is_opaque=True)


def _why_unsupported(value: Any) -> tuple[str, str]:
    """A phrase for an unsupported input, and advice on what to pass instead."""
    cls = type(value)
    if "random" in cls.__module__:
        return "a source of random numbers", "Draw them beforehand, and pass them in."
    if cls in (np.ndarray, np.memmap, np.recarray) or isinstance(value, np.generic):
        what = f"of the dtype {value.dtype}, which is not supported"
        if value.dtype.names:
            return what, f"Pass its fields one by one, such as array[{value.dtype.names[0]!r}]."
        if value.dtype.kind == "O":
            return what, "Pass array.astype(float), or array.tolist()."
        if value.dtype not in DTYPES:
            return what, "Use astype."
    advice = "Use numbers, NumPy arrays, and containers or plain objects of those."
    if isinstance(value, np.ndarray) and hasattr(cls, "filled"):
        advice = "Pass array.filled(value), and np.ma.getmaskarray(array) if the mask is needed."
    elif isinstance(value, np.matrix):
        advice = "Pass np.asarray(matrix), and write its products with @."
    elif is_labelled_array(cls):
        advice = "Pass its .to_numpy()."
    elif jax_layout(value):
        advice = 'Pass np.asarray() of it, or use backend="xla".'
    elif any(hasattr(cls, hook) for hook in ("__array__", "__array_interface__")):
        advice = "Pass np.asarray() of it."
    return f"a {cls.__module__}.{cls.__name__}, which is not supported", advice


def content_of(container: Any) -> Any:
    """A container's items or an object's attributes, as a cell holds them. None for a leaf."""
    cls = type(container)
    if cls is OuterVariable:
        return {} if container.value is MISSING else {"value": container.value}
    if cls in KEYED:
        return container if isinstance(container, dict) else dict.fromkeys(container)
    return container if cls in CONTAINERS else fields_of(container)


def kind_of(container: Any, site: Site, name: str) -> Kind:
    """The kind at `site`, with its model widened to describe this container's contents."""
    return _kind_of(container, site, name, (), defaultdict(set))


def made_kinds() -> set[Kind]:
    """The kinds of which the program itself makes containers. Those of others are the caller's."""
    tables = current().plan.tables.items()
    return {kind.root for node, kind in tables if isinstance(node, Apply) and node.op is new_table}


def _is_on_host(text: str, place: Site, texts: Texts) -> bool:
    """Whether a field or a row has too many strings for a choice, as a name or an id has."""
    if not (hosting := current().hosting):
        return False
    if place in (owned := hosting.experience.host_owned):
        return True
    texts[place].add(text)
    if len(texts[place]) > _MOST_TEXTS:
        owned[place] = "it is one of too many strings", None, ""
        current().plan.kinds.clear()
        raise ReplanError
    return False


def _kind_of(container: Any, site: Site, name: str, holders: tuple[Any, ...], texts: Texts) -> Kind:
    cls, plan, content = type(container), current().plan, content_of(container)
    depth, holders = len(holders), (*holders, container)
    if cls is deque or (cls in CONTAINERS and depth and len(content) > MOST_FIXED_ITEMS):
        plan.make_resizable(site)
    kind = kind_at(site, cls)
    kind.factory = container.default_factory if cls is defaultdict else None
    if depth > _MOST_DEPTH or content is None or (cls is deque and not kind.is_resizable):
        refuse(f"`{name}` is nested too deeply, or holds itself", FLAT_ADVICE, [kind.token()])

    def model(value: Any, key: object, *, may_be_opaque: bool = False) -> Value:
        """An abstract value that describes an item, with stand-ins for nodes."""
        place, hosting = (site, key, type(value)), current().hosting
        handle = python_number(Node(scalar(INT), None))
        if hosting and not (is_immutable(value) or isinstance(value, tuple) or number_type(value)):
            if place in hosting.experience.host_owned or any(value is x for x in holders):
                return Host(type(value), None, False, handle)
            if may_be_opaque and place not in hosting.experience.opened and is_bulky(value):
                return Host(type(value), place, False, handle)
        is_hashed = kind.is_resizable and cls in KEYED  # Native code must compare the keys.
        if type(value) is str and not is_hashed and _is_on_host(value, place, texts):
            return Host(str, None, False, handle)
        if is_array(value):
            note_oddities(value)
            type_ = Ref(native(value.dtype), value.shape, value.flags.c_contiguous)
            return Array(Node(type_, None), is_writable(value), type_.contiguous or value.ndim < 2)
        if is_tuple_class(type(value)):
            return tuple.__new__(type(value), [model(x, (key, n)) for n, x in enumerate(value)])
        if is_immutable(value) or _is_plain_number(value):
            return value
        if content_of(value) is not None:
            inner = _kind_of(value, place, name, holders, texts)
            return inner.cell_at(Node(UNIT, None))
        if hosting and not number_type(value):  # A fixed container can hold a huge int.
            return Host(type(value), None, False, handle)
        unusable = opaque(value, name)
        return (
            unusable if may_be_opaque else refuse(unusable.cause, unusable.advice, [kind.token()])
        )

    if kind.is_resizable:
        seen: Texts = defaultdict(set)
        distinct = {_outline(row, seen): row for row in rows_of(content, cls)}
        if distinct:
            kind.admit(*(model(row, "item") for row in distinct.values()))
    elif cls is list:
        kind.admit(tuple(model(item, n) for n, item in enumerate(content)))
    else:
        is_object = cls not in KEYED
        kind.admit({k: model(item, k, may_be_opaque=is_object) for k, item in content.items()})
    return kind.root


def _is_plain_number(value: Any) -> bool:
    """Whether this is a number that a dtype of the IR can hold."""
    type_ = number_type(value)
    return bool(
        type_ and type_[0] in DTYPES and (type(value) is not int or -(2**63) <= value < 2**63)
    )


def have_one_model(items: list[Any]) -> bool:
    """Whether the items could share a table without any of them changing its type or shape."""
    texts: Texts = defaultdict(set)
    return len({_outline(item, texts) for item in items}) < 2


class _TooDeepError(Exception):
    """Ends a walk at once, as one that has met a cycle would take exponential time."""


def _outline(value: Any, texts: Texts) -> object:
    """A key that is equal for values that have the same model."""
    try:
        return _outline_at(value, (), texts)
    except _TooDeepError:
        return id(value)


def _outline_at(value: Any, path: tuple[Any, ...], texts: Texts) -> object:
    cls = type(value)
    if cls is float:  # The commonest by far.
        return cls, True
    if isinstance(value, np.ndarray):
        return cls, value.dtype, value.shape, value.flags.num
    if cls is str:
        if len(seen := texts[path]) <= _MOST_TEXTS:
            seen.add(value)
        return value if value in seen else cls
    if is_immutable(value):
        return id(value)
    content = value if isinstance(value, tuple) else content_of(value)
    if content is None:
        return cls, _is_plain_number(value)
    if len(path) > _MOST_DEPTH:
        raise _TooDeepError
    items = content.items() if isinstance(content, dict) else enumerate(content)
    if len(content) > MOST_FIXED_ITEMS and cls in CONTAINERS:
        rows = rows_of(content, cls)
        return cls, frozenset(_outline_at(row, (*path, cls), texts) for row in rows)
    return cls, tuple((key, _outline_at(item, (*path, (cls, key)), texts)) for key, item in items)
