"""The operators of sparse matrices, each with the class of result that SciPy gives."""

from __future__ import annotations

from typing import Any

import numpy as np

from anfora.library.core import releases
from anfora.library.core.array_likes import adopted, is_like
from anfora.library.core.intrinsics import is_known, refuse, require, require_supported
from anfora.library.core.registry import Array
from anfora.library.numpy.matrix_class import Matrix
from anfora.library.scipy.sparse import entries
from anfora.library.scipy.sparse.entries import Entries, is_stored, with_values
from anfora.library.scipy.sparse.formats import COMPRESSED, Stored, made
from anfora.library.scipy.sparse.indices import picked


def is_sparse(value: Any) -> bool:
    return is_like(value, Stored)


def is_number(value: Any) -> bool:
    is_scalar = isinstance(value, (int, float, complex, np.generic))
    return is_scalar or (isinstance(value, np.ndarray) and value.ndim == 0)


def dense_like(model: Any, array: Array) -> Any:
    """A dense result, which for SciPy's older classes is an `np.matrix`."""
    return Matrix(array) if model._is_matrix else array


def with_new_values(a: Any, function: Any) -> Any:
    """`function` of each stored value. It must keep a zero zero."""
    return a._mapped(lambda x: with_values(x, function(x.values), is_stored(x)))


def scaled(a: Any, factor: Any) -> Any:
    return a._mapped(lambda listed: entries.scaled(listed, factor))


def _compressed_format(a: Any) -> str:
    return str(a._format if a._format in COMPRESSED else "csr")


def _stays_diagonal(a: Any) -> bool:
    return a._format == "dia" and releases.diagonal_format_has_products()


def _format_of_both(a: Any, b: Any) -> str:
    return "dia" if _stays_diagonal(a) and b._format == "dia" else _compressed_format(a)


def _merged_as(format: str, model: Any, terms: Entries, blocks: Any) -> Any:
    if format in COMPRESSED:
        terms = entries.with_blocks(entries.merged(terms, by_columns=format == "csc"), blocks)
    return made(format, model._is_matrix, terms)


def _sparse_sum(a: Any, b: Any, *, subtracts: bool) -> Any:
    require(a._shape == b._shape, ValueError, "inconsistent shapes")
    if a._format == "dia" and b._format != "dia" and not subtracts:
        a, b = (b, a) if releases.sum_with_diagonals_has_other_format() else (a, b)
    left, right = a._listed(), b._listed()
    if subtracts:
        right = with_values(right, -right.values.astype(np.result_type(a._dtype, b._dtype)), False)
    is_kept = not subtracts and (a._format == "dok" or a._format == b._format == "dia")
    format = a._format if is_kept else _format_of_both(a, b)
    return _merged_as(format, a, entries.joined((left, right), a._shape, False), left.blocks)


def _sum(ufunc: Any, left: Any, right: Any) -> Any:
    if is_sparse(left) and is_sparse(right):
        return _sparse_sum(left, right, subtracts=ufunc is np.subtract)
    a, other = (left, right) if is_sparse(left) else (right, left)
    if is_number(other):
        if not isinstance(other, int):
            refuse("a number cannot be added to a sparse matrix")
        message = "adding a nonzero scalar to a sparse array is not supported"
        require(other == 0, NotImplementedError, message)
        return negated(a) if ufunc is np.subtract and a is right else a.copy()
    whole, other = entries.to_dense(a._listed()), np.broadcast_to(np.asarray(other), a._shape)
    return dense_like(a, ufunc(whole, other) if a is left else ufunc(other, whole))


def negated(a: Any) -> Any:
    message = "negating a boolean sparse array is not supported"
    require(a._dtype.kind != "b", NotImplementedError, message)
    return with_new_values(a.tocsr() if a._format == "lil" else a, np.negative)


def product(left: Any, right: Any) -> Any:
    """`left @ right`, of which at least one is sparse."""
    if is_sparse(left) and is_sparse(right):
        first, second = left._listed(), right._listed()
        blocks = first.blocks and (first.blocks[0], max((second.blocks or (1, 1))[1], 1))
        terms = entries.times_sparse(first, second)
        return _merged_as(_format_of_both(left, right), left, terms, blocks)
    a, other = (left, right) if is_sparse(left) else (right, left)
    x = np.asarray(other)
    require(x.ndim in (1, 2), ValueError, "could not interpret dimensions")
    if a is left:
        entries.require_inner_sizes(a._shape[1], len(x))
        result = a._times(x)
    else:
        entries.require_inner_sizes(x.shape[-1], a._shape[0])
        result = entries.times_dense(entries.transposed(a._listed()), x.T).T
    return dense_like(a, result) if is_like(other, Matrix) else result


def elementwise_product(a: Any, other: Any) -> Any:
    """`a.multiply(other)`."""
    if is_sparse(other):
        b = adopted(other)
        format = _format_of_both(a, b)
        message = "in compiled code, multiply needs sparse matrices of one shape"
        require_supported(a._shape == b._shape, message)
        left = a._listed()
        terms = entries.elementwise_product(left, b._listed(), by_columns=format == "csc")
        return made(format, a._is_matrix, entries.with_blocks(terms, left.blocks))
    if is_number(other):
        is_kept = a._format in COMPRESSED or releases.sparse_scaling_keeps_format()
        return scaled(a if is_kept else a.tocsr(), other)
    factors = np.atleast_2d(np.asarray(other))
    if factors.ndim > 2:
        refuse("a sparse matrix cannot be multiplied by an array of more than two axes")
    if is_known(factors.size) and factors.size == 1:
        return scaled(a, factors[0, 0])
    shape = np.broadcast_shapes(a._shape, factors.shape)
    require_supported(shape == a._shape, "in compiled code, multiply cannot stretch the matrix")
    listed = a._listed() if _stays_diagonal(a) else a._converted(_compressed_format(a))
    rows, columns = listed.rows * (len(factors) > 1), listed.columns * (factors.shape[1] > 1)
    terms = entries.scaled(listed, picked(factors, rows, columns))
    return made("dia" if _stays_diagonal(a) else "coo", a._is_matrix, terms)


def _quotient(a: Any, other: Any) -> Any:
    if not is_sparse(a) or is_sparse(other):
        refuse("a division by a sparse matrix cannot be compiled")
    if a._format in ("lil", "dok"):
        refuse("this division cannot be compiled", "Convert the matrix with .tocsr() first.")
    if not is_number(other):
        return elementwise_product(a, 1 / np.asarray(other))
    return scaled(a.astype(float, copy=False) if np.can_cast(a._dtype, float) else a, 1 / other)


def _matrix_power(a: Any, power: Any) -> Any:
    if not (isinstance(power, int) and is_known(power) and power > 0):
        refuse("only a sparse matrix's power by a constant positive integer can be compiled")
    require(a._shape[0] == a._shape[1], TypeError, "sparse matrix is not square")
    if power == 1:
        return a.copy()
    root = _matrix_power(a, power // 2)
    return product(product(a, root), root) if power % 2 else product(root, root)


def operate(ufunc: Any, operands: Any) -> Any:
    """The operator that is `ufunc` on arrays."""
    if ufunc is np.negative:
        return negated(operands[0])
    if ufunc is np.absolute:
        return operands[0]._summed_and_mapped(np.absolute)
    if len(operands) != 2:
        refuse("this operator of a sparse matrix cannot be compiled")
    left, right = operands
    a, other = (left, right) if is_sparse(left) else (right, left)
    if ufunc in (np.add, np.subtract):
        return _sum(ufunc, left, right)
    if ufunc is np.multiply and not a._is_matrix:
        return elementwise_product(a, other)
    if ufunc is np.multiply and is_number(other):
        return scaled(a, other)
    if ufunc in (np.multiply, np.matmul):
        return product(left, right)
    if ufunc is np.divide:
        return _quotient(left, right)
    if ufunc is np.power and a is left:
        return _matrix_power(a, right) if a._is_matrix else a.power(right)
    return refuse("this operator of a sparse matrix cannot be compiled")
