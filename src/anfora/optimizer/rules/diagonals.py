"""Rules for products of which only a part is read, or in which only a diagonal is not zero.

As those of `rules/linalg.py`, they may change the rounding and no more.
"""

from __future__ import annotations

from anfora.analysis.triangles import is_diagonal
from anfora.ir import Apply, Node
from anfora.ops.arrays.diagonal import diagonal_view
from anfora.ops.arrays.reductions import sum_over
from anfora.ops.arrays.sizes import resolve_size
from anfora.ops.arrays.views import expand_dims, index, slice_, squeeze, with_type
from anfora.ops.linalg.non_finite import product_unless_finite
from anfora.ops.linalg.products import SHORT_AXIS, flipped_if, matmul
from anfora.ops.linalg.stacks import each_flipped, stacked_matmul
from anfora.optimizer.patterns import X, Y, rule
from anfora.optimizer.scalarise import is_small


@rule(*(diagonal_view[op[X, Y]] for op in (matmul, stacked_matmul)))
def diagonal_of_product(node: Apply, x: Node, y: Node) -> Node | None:
    """diag(x @ y)  ->  sum(x * y.T, axis=1), if no more of the product is read."""
    product = node.args[0]
    is_all = all(user.op is diagonal_view and user.graph is product.graph for user in product.uses)
    if not is_all or node.attrs["axis"] != x.ndim - 2 or node.dtype.kind == "b":
        return None
    return with_type(sum_over(x * each_flipped(y), (x.ndim - 1,)), node.type)


@rule(slice_[matmul[X, Y], ...], index[matmul[X, Y], ...])
def part_of_product(node: Apply, x: Node, y: Node) -> Node | None:
    """(x @ y)[rows]  ->  x[rows] @ y, and so for columns, if no more of the product is read."""
    product, *bounds = node.args
    assert isinstance(product, Apply)
    if len(product.uses) > 1 or product.graph is not node.graph or is_small(product.type):
        return None
    factors = [x, y]
    if node.op is slice_:
        axis = node.attrs["axis"]
        factors[axis] = slice_(factors[axis], *bounds, **node.attrs)
        return matmul(*factors, **product.attrs)
    axes = node.attrs["axes"]
    if any(product.shape[axis] == 1 for axis in axes):
        return None
    for axis, position in zip(axes, bounds, strict=True):
        factors[axis] = expand_dims(index(factors[axis], position, axes=(axis,)), axes=(axis,))
    return squeeze(matmul(*factors, **product.attrs), axes=axes)


@rule(matmul[X, Y])
def product_with_diagonal(node: Apply, x: Node, y: Node) -> Node | None:
    """diag(v) @ y  ->  v[:, None] * y, and so on the right."""
    inner = x.shape[1]
    if node.dtype.kind != "f" or (inner is not None and inner <= SHORT_AXIS):
        return None  # These may stay products after the last chance to expand an op.
    for on_right, (matrix, other) in enumerate([(x, y), (y, x)]):
        is_square = resolve_size(matrix, 0) == resolve_size(matrix, 1)
        if is_square and is_diagonal(matrix):
            product = expand_dims(diagonal_view(matrix, axis=0), axes=(1 - on_right,)) * other
            if not node.attrs.get("derived"):
                parts = [flipped_if(bool(on_right), part) for part in (product, matrix, other)]
                product = flipped_if(bool(on_right), product_unless_finite(*parts))
            return with_type(product, node.type)
    return None
