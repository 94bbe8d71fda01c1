"""`np.einsum`, as diagonals, sums and matrix products. An axis is named by an integer label."""

from __future__ import annotations

import itertools
import math
from typing import Any, TypeAlias

import numpy as np

from anfora.library.core.axes import is_unit, packed
from anfora.library.core.intrinsics import (
    as_array,
    constant,
    is_known,
    ordered_like,
    require,
    stretched,
)
from anfora.library.core.outputs import with_out
from anfora.library.core.registry import Array, folded, implements
from anfora.library.numpy.diagonals import writable_diagonal
from anfora.ops.arrays.reductions import reduce_sum
from anfora.ops.linalg.products import TINY_SIDE
from anfora.ops.linalg.stacks import stacked_matmul

Labels: TypeAlias = tuple[int, ...]
"""The label of each axis of an array."""
Term: TypeAlias = tuple[Array, Labels]
"""An operand, or a product of some, with its labels."""

_ASSUMED_SIZE = 100
_MANY_AXES = 5
"""With fewer, merging axes would cost more in copies and lost fusion than it saves."""


def assumed_size(size: int) -> int:
    """The size if it is known, or else a guess at it, for choosing the order of products."""
    return size if is_known(size) else _ASSUMED_SIZE


def _labels(text: str, spare: int) -> Labels:
    """The labels in one operand's subscripts. The `spare` axes under an ellipsis are negative."""
    before, _, after = text.partition("...")
    return (*map(ord, before), *range(-spare if "..." in text else 0, 0), *map(ord, after))


@folded
def _parsed(subscripts: str, ranks: tuple[int, ...]) -> tuple[tuple[Labels, ...], Labels]:
    np.einsum(subscripts, *[np.ones((1,) * rank) for rank in ranks])  # Raises for a bad form.
    given, arrow, result = subscripts.replace(" ", "").partition("->")
    texts = given.split(",")
    spare = [rank - len(text.replace("...", "")) for text, rank in zip(texts, ranks, strict=True)]
    if not arrow:
        result = "..." + "".join(sorted(c for c in given if c.isalpha() and given.count(c) == 1))
    return tuple(map(_labels, texts, spare)), _labels(result, max(spare))


@folded
def _spelled(*sublists: Any) -> str:
    """The subscripts that lists of numbers stand for. The last list is the result's, or None."""

    def word(sublist: Any) -> str:
        return "".join("..." if n is ... else chr(65 + n if n < 26 else 71 + n) for n in sublist)

    *given, result = sublists
    return ",".join(map(word, given)) + ("" if result is None else f"->{word(result)}")


@folded
def _among(labels: Labels, others: Labels, wanted: bool = True) -> Labels:
    return tuple(label for label in labels if (label in others) == wanted)


@folded
def _axes_of(labels: Labels, chosen: Labels) -> tuple[int, ...]:
    return tuple(map(labels.index, chosen))


@folded
def _first_repeat(labels: Labels) -> tuple[int, ...]:
    pairs = itertools.combinations(range(len(labels)), 2)
    return next((pair for pair in pairs if labels[pair[0]] == labels[pair[1]]), ())


@folded
def _path(subscripts: str, shapes: Any, optimize: Any) -> tuple[tuple[int, ...], ...]:
    """`np.einsum_path`: the positions of the terms that each step takes. Its result goes last."""
    models = [np.broadcast_to(0.0, shape) for shape in shapes]
    if isinstance(optimize, tuple) and optimize[0] == "einsum_path":
        optimize = list(optimize)
    return tuple(map(tuple, np.einsum_path(subscripts, *models, optimize=optimize)[0][1:]))


@folded
def _cheapest_pair(terms: tuple[Labels, ...], result: Labels, sizes: Any) -> tuple[int, int]:
    """The two terms whose product takes the least work and memory. Outer products come last."""

    def volume(labels: set[int]) -> int:
        return math.prod(size for label, size in sizes if label in labels)

    def cost(pair: tuple[int, int]) -> tuple[bool, int]:
        left, right = (set(terms[n]) for n in pair)
        needed = set(result).union(*(term for n, term in enumerate(terms) if n not in pair))
        is_outer = bool(left and right and not left & right)
        return is_outer, volume(left | right) + volume((left | right) & needed)

    return min(itertools.combinations(range(len(terms)), 2), key=cost)


def _without_repeats(a: Array, labels: Labels) -> Term:
    if not (pair := _first_repeat(labels)):
        return a, labels
    first, second = pair
    require(a.shape[first] == a.shape[second], ValueError, "the sizes of a repeated index differ")
    others = tuple([labels[n] for n in range(len(labels)) if n not in pair])
    return _without_repeats(writable_diagonal(a, 0, first, second), (*others, labels[first]))


def _arranged(term: Term, order: Labels) -> Array:
    return np.transpose(term[0], _axes_of(term[1], order))


def _summed(term: Term, needed: Labels) -> Term:
    a, labels = term
    if not (spent := _among(labels, needed, False)):
        return term
    return as_array(np.sum(a, _axes_of(labels, spent), a.dtype)), _among(labels, needed)


def _spread(term: Term, labels: Labels) -> Array:
    """The array, ready to broadcast against one that has all these labels."""
    missing = _axes_of(labels, _among(labels, term[1], False))
    return np.expand_dims(_arranged(term, _among(labels, term[1])), missing)


def _volume(labels: Labels, sizes: dict[int, int]) -> int:
    return math.prod([sizes[label] for label in labels])


def _is_tiny(labels: Labels, sizes: dict[int, int]) -> bool:
    count = _volume(labels, sizes)
    return is_known(count) and count <= TINY_SIDE


def _by_tiny_matrix(long: Term, tiny: Term, inner: Labels) -> Term:
    """A product as a short sum. The new axes go where the summed ones are, so no other moves."""
    place = min(_axes_of(long[1], inner))
    labels = long[1][:place] + _among(tiny[1], long[1], False) + long[1][place:]
    terms = _spread(tiny, labels) * _spread(long, labels)
    return reduce_sum(terms, axes=_axes_of(labels, inner)), _among(labels, inner, False)


def _product(left: Term, right: Term, needed: Labels, sizes: dict[int, int]) -> Term:
    left, right = _summed(left, needed + right[1]), _summed(right, needed + left[1])
    shared = _among(left[1], right[1])
    batch, inner = _among(shared, needed), _among(shared, needed, False)
    rows, columns = _among(left[1], shared, False), _among(right[1], shared, False)
    if not inner or not (rows and columns if batch else rows or columns):
        labels = left[1] + columns if len(left[1]) >= len(right[1]) else right[1] + rows
        return _summed((as_array(_spread(left, labels) * _spread(right, labels)), labels), needed)
    if left[0].dtype.kind != "b" and _is_tiny(inner, sizes):
        for long, tiny, new in ((left, right, columns), (right, left, rows)):
            if long[0].ndim > 2 and _is_tiny(new, sizes):
                return _by_tiny_matrix(long, tiny, inner)

    def matrices(term: Term, *groups: Labels) -> Array:
        shape = [_volume(group, sizes) for group in groups if group]
        arranged = _arranged(term, batch + groups[0] + groups[1])
        if len(batch) + len(shape) == arranged.ndim:
            return arranged
        return packed(arranged, (*[sizes[label] for label in batch], *shape))

    a, b = matrices(left, rows, inner), matrices(right, inner, columns)
    product = stacked_matmul(a, b) if batch else a @ b
    labels = batch + rows + columns
    return packed(product, tuple([sizes[label] for label in labels])), labels


def _joint_sizes(terms: list[Term]) -> dict[int, int]:
    sizes: dict[int, int] = {}
    for a, labels in terms:
        for label, size in zip(labels, a.shape, strict=True):
            if label not in sizes:
                sizes[label] = size
            elif not (is_known((sizes[label], size)) and sizes[label] == size):
                (sizes[label],) = np.broadcast_shapes(sizes[label], size)
    return sizes


def _with_sizes(term: Term, sizes: dict[int, int], dtype: Any) -> Term:
    """The term at its labels' joint sizes. An axis of size 1 that would broadcast is dropped."""
    a, labels = term
    shape = tuple([sizes[label] for label in labels])
    if is_known(shape) and is_known(a.shape) and shape == a.shape:
        return as_array(a, dtype), labels
    kept = [n for n in range(a.ndim) if is_unit(sizes[labels[n]]) or not is_unit(a.shape[n])]
    a = as_array(a, dtype)[(*[slice(None) if n in kept else 0 for n in range(a.ndim)], ...)]
    labels = tuple([labels[n] for n in kept])
    return stretched(a, tuple([sizes[label] for label in labels])), labels


def _joined(terms: list[Term], result: Labels, sizes: dict[int, int]) -> Term:
    """The product of all the terms, taken two at a time."""
    guesses = tuple([(label, assumed_size(size)) for label, size in sizes.items()])
    for _ in terms[1:]:
        first, second = _cheapest_pair(tuple([labels for _, labels in terms]), result, guesses)
        right, left = terms.pop(second), terms.pop(first)
        terms.append(_product(left, right, result + _labels_in(terms), sizes))
    return terms[0]


def _labels_in(terms: list[Term]) -> Labels:
    return tuple([label for _, labels in terms for label in labels])


@folded
def _with_runs_merged(terms: tuple[Labels, ...], shapes: Any, result: Labels) -> Any:
    """The same contraction, with one axis for each run of labels that are neighbours everywhere.

    It gives the terms' labels and shapes, the result's labels, and the result's shape unmerged.
    It gives None if there is no such run, or if sizes differ.
    """
    pairs = {pair for own in zip(terms, shapes, strict=True) for pair in zip(*own, strict=True)}
    sizes, every = dict(pairs), (*terms, result)

    def follows(first: int, second: int) -> bool:
        present = (labels for labels in every if first in labels or second in labels)
        return all((first, second) in itertools.pairwise(labels) for labels in present)

    links = {a: b for labels in terms for a, b in itertools.pairwise(labels) if follows(a, b)}
    if not links or len(sizes) < len(pairs):
        return None

    def size_from(label: int) -> int:
        return int(sizes[label] * (size_from(links[label]) if label in links else 1))

    *heads, kept = (tuple(x for x in labels if x not in links.values()) for labels in every)
    merged = tuple((labels, tuple(map(size_from, labels))) for labels in heads)
    return merged, kept, tuple(map(sizes.get, result))


def contracted(operands: list[Term], result: Labels, dtype: Any, path: Any = ()) -> Array:
    """The product of the terms, summed over the labels that `result` lacks."""
    terms = [_without_repeats(a, labels) for a, labels in operands]
    if len(terms) == 1 and len(terms[0][1]) == len(result):
        return _arranged(terms[0], result)[()]  # NumPy too gives a view, whatever the dtype.
    shapes = tuple([a.shape for a, _ in terms])
    if max(map(len, shapes)) >= _MANY_AXES and is_known(shapes):
        if plan := _with_runs_merged(tuple([labels for _, labels in terms]), shapes, result):
            merged, kept, shape = plan
            terms = [(packed(terms[n][0], own), labels) for n, (labels, own) in enumerate(merged)]
            product = as_array(contracted(terms, kept, dtype, path))
            return ordered_like(packed(product, shape), [product])[()]
    sizes = _joint_sizes(terms)
    terms = [_with_sizes(term, sizes, dtype) for term in terms]
    for step in path:
        chosen = [terms[n] for n in step]
        terms = [term for n, term in enumerate(terms) if n not in step]
        terms.append(_joined(chosen, result + _labels_in(terms), sizes))
    return np.array(_arranged(_summed(_joined(terms, result, sizes), result), result))[()]


@implements(np.einsum)
@with_out()
def einsum(*operands: Any, dtype: Any = None, optimize: Any = False) -> Array:
    require(len(operands) > 1, ValueError, "einsum needs subscripts and at least one operand")
    if isinstance(operands[0], str):
        subscripts, given = operands[0], operands[1:]
    else:
        result = operands[-1] if len(operands) % 2 else None
        sublists = [constant(item, "an einsum's subscripts") for item in (*operands[1::2], result)]
        subscripts, given = _spelled(*sublists), operands[:-1:2]
    arrays = [as_array(operand) for operand in given]
    labels, result = _parsed(subscripts, tuple([a.ndim for a in arrays]))
    natural = np.result_type(*arrays)
    dtype = natural if dtype is None else np.dtype(dtype)
    require(np.can_cast(natural, dtype), TypeError, "einsum cannot cast an operand safely")
    terms = list(zip(arrays, labels, strict=True))
    if len(terms) < 3 or optimize is False:
        return contracted(terms, result, dtype)
    sizes = _joint_sizes(terms)
    shapes = tuple([tuple([assumed_size(sizes[label]) for label in own]) for own in labels])
    path = _path(subscripts, shapes, constant(optimize, "`optimize`"))
    return contracted(terms, result, dtype, path)
