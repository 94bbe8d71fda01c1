"""Counting values in bins."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from anfora.ir import Node
from anfora.library.core.axes import aligned, flatten, packed, taken
from anfora.library.core.intrinsics import as_array, as_size, constant, refuse, require
from anfora.library.core.registry import Array, implements, staged
from anfora.library.numpy.reductions import inexact
from anfora.ops.arrays.creation import broadcast_like
from anfora.ops.arrays.gather import scatter_add
from anfora.ops.arrays.memory import load, ref


@staged
def _added_at(start: Node, terms: Node, places: Node) -> Node:
    totals = ref(start)
    scatter_add(totals, broadcast_like(terms, places), places)
    return load(totals)


def _tallies(places: Array, size: int, weights: Array, dtype: Any) -> Array:
    """The sum of the weights at each place. The places are already in range."""
    terms = as_array(1 if weights is None else weights, dtype)
    return _added_at(np.zeros(size, dtype), terms, places)


@implements(np.bincount)
def bincount(x: Array, /, weights: Array = None, minlength: int = 0) -> Array:
    x = as_array(x, int) if isinstance(x, (list, tuple)) and not x else as_array(x)
    require(x.ndim == 1, ValueError, "bincount needs a vector")
    require(x.dtype.kind in "iub", TypeError, "bincount needs integers")
    x = as_array(x, int)
    require(minlength >= 0 and np.all(x >= 0), ValueError, "bincount takes no negative numbers")
    size = max(int(np.max(x, initial=-1)) + 1, int(minlength))
    if weights is None:
        return _tallies(x, size, None, int)
    require(np.shape(weights) == x.shape, ValueError, "The weights and list differ in length.")
    require(np.isrealobj(weights), TypeError, "the weights must be real")
    return _tallies(x, size, weights, float)


def _limits(values: Array, given: Any) -> tuple[Any, Any]:
    if given is not None:
        low, high = given
        require(not low > high, ValueError, "max must be larger than min in range parameter.")
    else:
        low, high = (np.min(values), np.max(values)) if len(values) else (0.0, 1.0)
    require(np.isfinite(low) and np.isfinite(high), ValueError, "the range is not finite")
    return (low - 0.5, high + 0.5) if low == high else (low, high)


def _edges(values: Array, bins: Any, limits: Any, dtype: Any) -> Array:
    if isinstance(bins, str):
        refuse(f"choosing the bins by {bins!r} is not supported", "Pass their number or edges.")
    if np.ndim(bins):
        edges = as_array(bins)
        require(edges.ndim == 1, ValueError, "`bins` must be 1d, when an array")
        require(not np.any(edges[:-1] > edges[1:]), ValueError, "`bins` must increase")
        return edges
    require(values.dtype.kind != "c", TypeError, "complex numbers have no range")
    count, values = as_size(bins), inexact(values)
    require(count > 0, ValueError, "`bins` must be positive, when an integer")
    low, high = _limits(values, limits)
    return np.linspace(low, high, count + 1, dtype=np.result_type(low, high, dtype, 1.0))


def _bin_of(values: Array, edges: Array) -> tuple[Array, Array]:
    """Each value's bin, and whether it lies in any. The last bin holds both its edges."""
    places = np.minimum(np.searchsorted(edges, values, "right"), len(edges) - 1) - 1
    return places, (places >= 0) & (values <= edges[-1])


def _even_bin_of(values: Array, edges: Array) -> tuple[Array, Array]:
    """`_bin_of` for evenly spaced edges: a division finds the bin, or one that is next to it."""
    count, low, high = len(edges) - 1, edges[0], edges[-1]
    is_within = (values >= low) & (values <= high)
    share = (as_array(values, float) - low) / (np.float64(high) - low)
    guess = np.minimum(as_array(np.where(is_within, share * count, 0), int), count - 1)
    is_past = (values >= taken(edges, guess + 1, 0)) & (guess < count - 1)
    return guess - (values < taken(edges, guess, 0)) + is_past, is_within


@implements(np.histogram_bin_edges)
def histogram_bin_edges(a: Array, bins: Any = 10, range: Any = None) -> Array:
    edges = _edges(flatten(a), bins, range, inexact(a).dtype)
    is_resolved = np.ndim(bins) or np.all(edges[:-1] < edges[1:])
    require(is_resolved, ValueError, "Too many bins for data range.")
    return edges


@implements(np.histogram)
def histogram(
    a: Array, bins: Any = 10, range: Any = None, density: Any = None, weights: Array = None
) -> tuple[Array, Array]:
    if weights is not None:
        require(np.shape(weights) == np.shape(a), ValueError, "weights must have the shape of a.")
        weights = flatten(weights)
    edges, dtype = histogram_bin_edges(a, bins, range), int if weights is None else weights.dtype
    counts = _counts(
        [flatten(a)], [edges], weights, dtype, _bin_of if np.ndim(bins) else _even_bin_of
    )
    if constant(density, "`density`"):
        return counts / as_array(np.diff(edges), float) / np.sum(counts), edges
    return counts, edges


def _counts(
    coordinates: list[Array], edges: list[Array], weights: Array, dtype: Any, bin_of: Any = _bin_of
) -> Array:
    sizes = tuple([len(own) - 1 for own in edges])
    flat, is_inside = 0, True
    for values, own in zip(coordinates, edges, strict=True):
        places, is_within = bin_of(values, own)
        flat, is_inside = flat * (len(own) - 1) + places, is_inside & is_within
    outside = math.prod(sizes)
    return packed(
        _tallies(np.where(is_inside, flat, outside), outside + 1, weights, dtype)[:-1], sizes
    )


def _joint_histogram(
    coordinates: list[Array], bins: Any, limits: Any, density: Any, weights: Array
) -> tuple[Array, list[Array]]:
    rank = len(coordinates)
    bins = bins if np.iterable(bins) else (bins,) * rank
    limits = (None,) * rank if limits is None else limits
    require(len(bins) == len(limits) == rank, ValueError, "there must be bins for each dimension")
    edges = [_edges(coordinates[n], bins[n], limits[n], bool) for n in range(rank)]
    counts = _counts(coordinates, edges, weights, float)
    if constant(density, "`density`"):
        counts = counts / np.sum(counts)
        for axis, own in enumerate(edges):
            counts = counts / aligned(np.diff(own), axis, rank)
    return counts, edges


@implements(np.histogramdd)
def histogramdd(
    sample: Any, bins: Any = 10, range: Any = None, density: Any = None, weights: Array = None
) -> tuple[Array, list[Array]]:
    is_table = isinstance(sample, np.ndarray) and sample.ndim == 2
    coordinates = list(sample.T if is_table else np.atleast_2d(sample))
    return _joint_histogram(coordinates, bins, range, density, weights)


@implements(np.histogram2d)
def histogram2d(
    x: Array,
    y: Array,
    bins: Any = 10,
    range: Any = None,
    density: Any = None,
    weights: Array = None,
) -> tuple[Array, Array, Array]:
    require(len(x) == len(y), ValueError, "x and y must have the same length.")
    count = len(bins) if isinstance(bins, (tuple, list)) or np.ndim(bins) else 2
    if constant(count, "the length of `bins`") > 2:
        bins = bins, bins
    counts, edges = _joint_histogram(list(np.array([x, y])), bins, range, density, weights)
    return counts, edges[0], edges[1]
