"""Rules for reads through arrays of indices."""

from __future__ import annotations

from anfora.ir import Apply, Node
from anfora.ops.arrays.gather import gather
from anfora.ops.arrays.views import expand_dims, transpose, with_type
from anfora.ops.linalg.products import flipped_if, unflipped
from anfora.optimizer.patterns import X, Y, Z, rule


@rule(gather[transpose[gather[X, Y]], Z])
def rows_then_columns(node: Apply, x: Node, y: Node, z: Node) -> Node | None:
    """x[y][:, z]  ->  x[np.ix_(y, z)], so that neither it nor its reverse makes the whole rows."""
    turned = node.args[0]
    rows, is_turned = unflipped(turned)
    if (x.ndim, y.ndim, z.ndim) != (2, 1, 1) or not is_turned:
        return None
    if any(len(inner.uses) > 1 or inner.graph is not node.graph for inner in (turned, rows)):
        return None
    base, flip = unflipped(x)  # The block is read along the rows in which the matrix lies.
    down, across = (z, y) if flip else (y, z)
    block = gather(base, expand_dims(down, axes=(1,)), expand_dims(across, axes=(0,)))
    return with_type(flipped_if(not flip, block), node.type)
