"""Turns checks into early returns, so that a handler can run. See Note [Catching]."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

from anfora.analysis.nesting import nested_nodes, regions_of
from anfora.ir import Apply, Builder, Constant, Graph, Node, integer
from anfora.ir.types import DType
from anfora.ops.arrays.memory import placeholder
from anfora.ops.containers import items_of, make_tuple
from anfora.ops.control import arms_of, branch, loop
from anfora.ops.elementwise.logic import equal


class EarlyExits:
    """Makes some checks exit early. A graph then returns a *record* before its own results.

    The record is the number of the check that failed, from 1, and the values for its message. If
    none failed the number is 0. If one did, the graph's own results mean nothing.
    """

    def __init__(self, checks: Sequence[Apply]) -> None:
        self.numbers = {check: n for n, check in enumerate(checks, 1)}
        self._fields = {check: list(_fields_for(check.args[1:])) for check in checks}
        self._all_fields = list(
            dict.fromkeys(x for fields in self._fields.values() for x in fields)
        )
        self.width = 1 + len(self._all_fields)
        """How many results the record takes."""

    def operands_of(self, check: Apply, record: Sequence[Node]) -> list[Node]:
        """The values for a check's message, among the nodes of a record."""
        return [record[1 + self._all_fields.index(field)] for field in self._fields[check]]

    def may_exit(self, statement: Apply) -> bool:
        """Whether a statement is one of the checks, or has one in its regions."""
        inner = (node for graph in regions_of(statement) for node in nested_nodes(graph))
        return statement in self.numbers or any(node in self.numbers for node in inner)

    def add_to(self, graph: Graph) -> None:
        """Replace the checks in a graph and its regions by exits."""
        exiting = list(filter(self.may_exit, graph.body()))
        graph.set_results([*self._record(None), *graph.results])
        for statement in reversed(exiting):  # From the end, so that no node is moved twice.
            if statement in self.numbers:
                _run_rest_if(statement.args[0], statement, self._record(statement))
                statement.remove()
            else:
                self._through(statement)

    def _record(self, check: Apply | None) -> list[Node]:
        """The record for a check that has failed, or with None for no failure."""
        given = dict(zip(self._fields[check], check.args[1:], strict=True)) if check else {}
        values = (given.get(field, Constant(0, field[0])) for field in self._all_fields)
        return [integer(self.numbers[check] if check else 0), *values]

    def _through(self, site: Apply) -> None:
        """Replace a branch or a loop by one that passes its regions' exits on."""
        for region in regions_of(site):
            self.add_to(region)
        first_operand, arms = site.args[0], arms_of(site)
        with Builder(site):
            results = items_of(branch(*arms)) if arms else self._loop_with_exits(site)
            record, own = results[: self.width], results[self.width :]
            site.replace(make_tuple(*own))
            has_passed = equal(record[0], 0)
        _run_rest_if(has_passed, site, record)
        site.remove()
        if arms and isinstance(first_operand, Apply):
            first_operand.remove()

    def _loop_with_exits(self, site: Apply) -> list[Node]:
        """The results of a loop like `site` that carries the record, and stops at a failure."""
        (body,), (count, _, *carries), blank = regions_of(site), site.args, self._record(None)
        record, (is_last, *finals) = body.results[: self.width], body.results[self.width :]
        trip, *parameters = body.parameters
        body.parameters = [trip, *(body.add_parameter(x.type) for x in blank), *parameters]
        with Builder.at_end(body):
            body.set_results([is_last | ~equal(record[0], 0), *record, *finals])
        return items_of(loop(count, body, *blank, *carries))


def _fields_for(values: Sequence[Node]) -> Iterator[tuple[DType, int]]:
    """The record's field for each value, as a dtype and a count. Checks share those fields."""
    counts: Counter[DType] = Counter()
    for value in values:
        counts[value.dtype] += 1
        yield value.dtype, counts[value.dtype]


def _run_rest_if(has_passed: Node, statement: Apply, record: Sequence[Node]) -> None:
    """Move all that follows a statement into a branch, whose other arm returns `record`."""
    graph = statement.graph
    builder = Builder.at_end(graph, statement.position)
    passed, failed = builder.nested("passed"), builder.nested("failed")
    while (node := statement.next) is not graph.output:
        node.move_before(passed.anchor)
        for arg in node.args:
            if isinstance(arg, Graph) and arg.graph is graph:
                arg.set_parent(passed.graph)
    passed.graph.set_results(graph.results)
    with failed:
        blanks = [placeholder(result.type) for result in graph.results[len(record) :]]
        failed.graph.set_results([*record, *blanks])
    with builder:
        graph.set_results(items_of(branch(has_passed, passed.graph, failed.graph)))
