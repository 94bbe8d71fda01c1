"""Emits a lowered program as LLVM: control flow, calls, and the ownership of memory.

A graph owns the blocks that its statements produce, and a loop's body owns its carries. Each is
released after the last statement that uses it or a view of it. Results are retained for the
receiver; parameters of a called graph are borrowed.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, TypeAlias

from anfora.analysis.aliases import is_only_accessed
from anfora.analysis.nesting import (
    captured_by,
    is_shared_helper,
    recursive_graphs,
    regions_of,
    site_of,
    statement_in,
)
from anfora.analysis.ranges import interval
from anfora.ir import Apply, Constant, Effect, Failure, Graph, Node, Program, constant_of
from anfora.ir.types import Ref, Table, Tape, Tuple, Type
from anfora.llvm import runtime, tables
from anfora.llvm.code import I8, I32, I64, POINTER, Code, Module, Value, offsets_of, register_type
from anfora.llvm.values import (
    View,
    blocks_of,
    dense_strides,
    from_registers,
    register_types,
    to_registers,
)
from anfora.native.aliasing import AliasClasses
from anfora.native.borrowing import borrowed_in, emit_borrowed
from anfora.native.effort import Effort
from anfora.native.hints import is_serial, loop_hints
from anfora.native.long_graphs import Relay, is_long, parts_of, read_by
from anfora.native.pacing import Pacing, pay_for_routine
from anfora.native.routines import Routine, Routines
from anfora.native.runtime import pool
from anfora.native.vectors import emit_on_vectors, is_on_vectors
from anfora.ops.arrays.memory import allocate
from anfora.ops.arrays.sizes import fill_sizes
from anfora.ops.arrays.views import index
from anfora.ops.containers import tuple_getitem
from anfora.ops.control import arms_of, call, loop, switch
from anfora.ops.differentiation.pullbacks import deferred_arm
from anfora.ops.tables import column
from anfora.ops.work_sharing import LEAST_CHUNK_WORK

ENTRY, DEFERRED = "entry", "deferred"
"""The names of the functions for the entry graph, and for a reverse pass that is kept for later."""
_MOST_STACK_ARRAY_BYTES, _MOST_STACK_BYTES = 1024, 12 * 1024
_LEAST_APART_NODES = 100
"""LLVM may inline a smaller graph. A larger one can be compiled on another core than its caller."""

_Expiring: TypeAlias = dict[Apply, list[tuple[Node, int | None]]]
"""What to release after each statement: a node's value, or one item of it."""

_TOO_DEEP = Failure.saying(RecursionError, "maximum recursion depth exceeded in compiled code")


def emit_program(module: Module, program: Program) -> None:
    """Add a function to the module for each graph that is no region.

    Each takes (context, room for its results, *registers), and returns a status.
    """
    shared = _Shared({}, Effort(program), Routines(), AliasClasses(program), borrowed_in(program))
    recursive = recursive_graphs(program)
    for n, graph in enumerate(g for g in program.graphs() if site_of(g) is None):
        registers, is_cold = (
            register_types(Tuple(graph.type.parameters)),
            graph in shared.effort.cold,
        )
        is_large = graph not in recursive and shared.effort.size(graph) >= _LEAST_APART_NODES
        has_cold_caller = any(user.graph in shared.effort.cold for user in graph.uses)
        traits = "apart" if is_cold or is_large or has_cold_caller else "" if n else "alwaysinline"
        code = Code(
            module, f"graph{n}" if n else ENTRY, I32, [POINTER, POINTER, *registers], traits
        )
        code.is_cold = code.is_serial = is_cold
        shared.functions[graph] = code
    for graph, code in shared.functions.items():
        if graph in recursive:
            here = code.call(POINTER, "llvm.stacksave.p0")
            limit = code.load(POINTER, runtime.context(code), runtime.CONTEXT_STACK_LIMIT)
            runtime.fail_if(code.binary("icmp ult", here, limit), _TOO_DEEP, graph.output.position)
        _Emitter(code, shared, graph, 0 if graph in recursive else _MOST_STACK_BYTES).function()
    shared.routines.define_constants()


class _Shared(NamedTuple):
    """What the emitters of one module have in common."""

    functions: dict[Graph, Code]
    effort: Effort
    routines: Routines
    alias_classes: AliasClasses
    borrowed: set[Apply]
    """See `native/borrowing.py`."""


class StackSlot:
    """Stack space for a value of any type, which LLVM turns back into registers."""

    def __init__(self, code: Code, type_: Type, memory: Value | None = None) -> None:
        self._code, self._type, self._registers = code, type_, register_types(type_)
        *self._offsets, size = offsets_of(self._registers)
        self.memory = memory or code.slot(f"[{size // 8} x {I64}]")

    def set(self, value: Any) -> None:
        registers = to_registers(self._code, self._type, value)
        for register, offset in zip(registers, self._offsets, strict=True):
            self._code.store(self.memory, register, offset)

    def get(self) -> Any:
        pairs = zip(self._registers, self._offsets, strict=True)
        loads = [self._code.load(type_, self.memory, offset) for type_, offset in pairs]
        return from_registers(self._type, iter(loads))


def _holds_blocks(type_: Type) -> bool:
    if isinstance(type_, Tuple):
        return any(map(_holds_blocks, type_.items))
    return isinstance(type_, (Ref, Table, Tape))


class _Emitter:
    """Emits statements into one LLVM function, which is made of `graph` or of a part of it."""

    def __init__(
        self, code: Code, shared: _Shared, graph: Graph, spare_stack: int = _MOST_STACK_BYTES
    ) -> None:
        self._code, self._shared, self._graph = code, shared, graph
        self._values: dict[Node, Any] = {}
        self._pacing = Pacing()
        self._spare_stack = spare_stack
        self._is_in_lanes = False

    @property
    def _stays_whole(self) -> bool:
        """Whether this is within a vector loop, no part of which can be another function."""
        return self._is_in_lanes or bool(self._code.access_group)

    def function(self) -> None:
        code, graph = self._code, self._graph
        _, out, *registers = code.parameters
        arguments = from_registers(Tuple(graph.type.parameters), iter(registers))
        StackSlot(code, Tuple(graph.type.results), out).set(self._run(graph, arguments))
        code.finish(code.constant(I32, 0))

    def _value(self, node: Node, *, is_index: bool = False) -> Any:
        if not isinstance(node, Constant):
            return self._values[node]
        constant = self._code.constant(register_type(node.dtype), node.value)
        return self._code.adjustable(constant) if is_index or constant.is_float else constant

    def _retained(self, nodes: Sequence[Node]) -> tuple[Any, ...]:
        values = tuple(map(self._value, nodes))
        for block in blocks_of(values):
            runtime.retain(block)
        return values

    def _run(self, graph: Graph, arguments: Sequence[Any], *, owns_them: bool = False) -> Any:
        """Emit a graph in line, and give its results, retained.

        If it `owns_them`, it releases its arguments.
        """
        self._values.update(zip(graph.parameters, arguments, strict=True))
        expiring = _last_uses(graph, graph.parameters if owns_them else [])
        size_of = partial(self._shared.effort.size_in_place, function=self._graph)
        may_cut = not self._stays_whole and is_long(self._shared.effort.size(graph))
        if may_cut and (parts := parts_of(graph, size_of)):
            return self._run_parts(parts, expiring)
        return self._run_statements(graph.statements(), expiring)

    def _run_parts(self, parts: list[list[Apply]], expiring: _Expiring) -> Any:
        """Emit each part of a long graph as a function. See `native/long_graphs.py`."""
        relay = Relay(self._code, parts[0][0].position)
        for part in parts:
            # Arrays on the stack must outlast the part that allocates them.
            views = {x: view for x in part if x.op is allocate and (view := self._on_stack(x))}
            self._values.update(views.items())
            inner = _Emitter(relay.new_part(), self._shared, self._graph, self._spare_stack)
            released = (owner for node in part for owner, _ in expiring.get(node, ()))
            for node in (*views, *released, *read_by(part)):
                if node in self._values:
                    inner._capture(node, lambda outer: relay.take(self._values[outer]))
            results = inner._run_statements(part, expiring, done=views)
            self._values.update((node, inner._values.get(node)) for node in part)
        return relay.finish(results)

    def _run_statements(
        self, statements: Sequence[Apply], expiring: _Expiring, done: Container[Apply] = ()
    ) -> Any:
        results: tuple[Any, ...] = ()
        for node in statements:
            if node is node.graph.output:
                results = self._retained(node.args)
            elif node not in done:
                self._values[node] = self._statement(node)
            for owner, item in expiring.get(node, ()):
                if owner in self._shared.borrowed:
                    continue
                value = self._values[owner]
                for block in blocks_of(value if item is None else value[item]):
                    runtime.release(block)
        return results

    def _statement(self, node: Apply) -> Any:
        if node.op is loop:
            if node.attrs.get("parallel"):
                return self._parallel(node)
            is_routine = not self._stays_whole and self._shared.effort.is_routine(node, self._graph)
            return self._routine(node) if is_routine else self._loop(node)
        if arm := deferred_arm(node):
            return self._deferred(node, arm)
        if arms := arms_of(node):
            return self._branch(node, *arms)
        if node.op is call:
            return self._call(node)
        if node.op is switch and isinstance(node.args[1], Graph):
            return None
        if node.op is allocate and (view := self._on_stack(node)):
            return view
        operands = [self._value(arg, is_index=node.op is index) for arg in node.args]
        if is_on_vectors(node):
            return emit_on_vectors(self._code, node, operands)
        if node in self._shared.borrowed:
            return emit_borrowed(self._code, node, operands)
        assert node.op.emit is not None, f"{node.op} was not lowered"
        pay_for_routine(self._code, node, operands)
        with self._code.accessing(self._shared.alias_classes.of(node)):
            value = node.op.emit(self._code, node, *operands)
        return () if value is None else value

    def _on_stack(self, node: Apply) -> View | None:
        """Stack space for a small array that is only read and written in place, or else None."""
        size = (node.type.size or _MOST_STACK_BYTES) * node.dtype.itemsize
        if size > min(_MOST_STACK_ARRAY_BYTES, self._spare_stack) or not is_only_accessed(node):
            return None
        self._spare_stack -= size
        code, shape = self._code, fill_sizes(node.shape, ())
        header = code.spill(code.integer(runtime.ENDLESS_COUNT))
        return View(
            node.dtype, header, code.slot(f"[{size} x {I8}]", 32), shape, dense_strides(shape)
        )

    def _branch(self, node: Apply, condition: Node, if_true: Graph, if_false: Graph) -> Any:
        code, results = self._code, StackSlot(self._code, node.type)
        done = code.label()
        with code.when(self._value(condition)):
            results.set(self._run(if_true, ()))
            code.jump(done)
        results.set(self._run(if_false, ()))
        code.start(done)
        return results.get()

    def _loop(self, node: Apply) -> Any:
        code, (body,) = self._code, regions_of(node)
        carries = StackSlot(code, node.type)
        carries.set(self._retained(node.args[2:]))
        group = code.metadata("") if node.attrs.get("independent") else None
        with self._paced_loop(node, body, loop_hints(node, body, group)) as (
            trip,
            done,
        ):
            outer, arguments = (code.access_group, code.is_serial), (trip, *carries.get())
            code.access_group, code.is_serial = group, not group and is_serial(body)
            was_in_lanes = self._is_in_lanes
            self._is_in_lanes |= bool(node.attrs.get("in_lanes"))
            is_last, *values = self._run(body, arguments, owns_them=True)
            (code.access_group, code.is_serial), self._is_in_lanes = outer, was_in_lanes
            carries.set(tuple(values))
            code.jump_if(is_last, done)
        return carries.get()

    @contextmanager
    def _paced_loop(
        self, node: Apply, body: Graph, hints: list[str]
    ) -> Iterator[tuple[Value, str]]:
        """`Code.loop`, paying for its work as seldom as it can. See `native/pacing.py`."""
        code, count, work = self._code, self._value(node.args[0]), self._pacing.work(body)
        is_counted = constant_of(body.results[0]) is False and self._pacing.is_leaf(body)
        stretch = max(runtime.FULL_FUEL // work, 1)
        if self._pacing.is_brief(node) or not is_counted:
            # The graph around a brief loop has paid for it. Any other here pays trip by trip.
            with code.loop(count, hints) as control:
                if not self._pacing.is_brief(node):
                    runtime.spend(code, work)
                yield control
        elif (
            node.attrs.get("independent")
            or interval(node.args[0])[1] <= stretch
            or self._pacing.is_light_row(node)
        ):
            # Like a vector loop, it pays once and is not interrupted.
            runtime.spend(code, code.intrinsic("umin", count, code.integer(stretch + 1)) * work)
            with code.loop(count, hints) as control:
                yield control
        else:
            # A long loop is strip-mined, and pays before each stretch of trips.
            stretches = code.select(count > 0, (count - 1) / stretch + 1, 0)
            with code.loop(stretches, hints) as (number, done):
                first = number * stretch
                length = code.intrinsic("smin", count - first, code.integer(stretch))
                runtime.spend(code, length * work)
                with code.loop(length, hints) as (step, _):
                    yield code.binary("add nuw nsw", first, step), done

    def _routine(self, node: Apply) -> Any:
        """The loop becomes a function of (context, what it captures, room for its results)."""
        code, (body,), routine = self._code, regions_of(node), Routine(self._code.module, [POINTER])
        inner = _Emitter(routine.code, self._shared, body, self._spare_stack)
        for captured in read_by([node]):
            if captured is not body:
                inner._capture(captured, lambda outer: routine.take(self._values[outer]))
        StackSlot(routine.code, node.type, routine.code.parameters[2]).set(inner._loop(node))

        name, results = self._shared.routines.share(routine), StackSlot(code, node.type)
        operands = runtime.context(code), routine.give(code), results.memory
        runtime.pass_on(code.call(I32, name, *operands))
        return results.get()

    def _parallel(self, node: Apply) -> tuple[()]:
        """The body becomes a function of (context, what it captures, trip)."""
        code, (body,), task = self._code, regions_of(node), Routine(self._code.module, [I64])
        inner = _Emitter(task.code, self._shared, body)
        for captured in captured_by(body):
            inner._capture(captured, lambda outer: task.borrow(self._values[outer]))
        inner._run(body, task.code.parameters[2:])

        name = self._shared.routines.share(task)
        operands = code.address_of(name), task.give(code), self._value(node.args[0])
        runtime.spend(code, operands[-1] * LEAST_CHUNK_WORK)
        runtime.pass_on(code.call(I32, pool.PARALLEL, runtime.context(code), *operands))
        return ()

    def _deferred(self, node: Apply, arm: Graph) -> tuple[()]:
        """The arm becomes a function of (context, a table of one record with what it captures)."""
        code, sources = self._code, _sources_of(captured_by(arm))
        type_, first = Table(tuple(x.type for x in sources)), code.integer(0)
        later = Code(code.module, DEFERRED, I32, [POINTER, POINTER], "apart")
        later.is_cold = later.is_serial = arm in self._shared.effort.cold
        inner, table = _Emitter(later, self._shared, arm), later.parameters[1]
        for n, source in enumerate(sources):
            inner._values[source] = tables.Field(table, type_, n).read(later.integer(0))
        for captured in captured_by(arm):
            inner._capture(captured, inner._values.__getitem__)
        inner._run(arm, ())
        later.finish(later.constant(I32, 0))

        table = tables.allocate(type_, code.integer(1), node.position)
        for n, value in enumerate(self._retained(sources)):
            tables.Field(table, type_, n).write(first, value)
        code.store(runtime.context(code), table, runtime.CONTEXT_KEPT)
        return ()

    def _capture(self, node: Node, take: Callable[[Node], Any]) -> None:
        """Bring an outer function's value into this one, by `take`.

        Views are made again from their operands, so that LLVM still knows their strides.
        """
        if node in self._values or isinstance(node, Constant):
            return
        if isinstance(node, Apply) and node.op.is_view:
            for arg in node.args:
                self._capture(arg, take)
            self._values[node] = view = self._statement(node)
            if node.op is column and self._is_shared(node):
                self._values[node] = replace(view, block=runtime.context(self._code))
        else:
            self._values[node] = take(node)

    def _is_shared(self, node: Apply) -> bool:
        """Whether this function runs on a thread that others share the node with."""
        graph = self._graph
        while graph is not node.graph and (site := site_of(graph)):
            if site.attrs.get("parallel"):
                return True
            graph = site.graph
        return False

    def _call(self, node: Apply) -> Any:
        code, (callee, *args) = self._code, node.args
        assert isinstance(callee, Graph)
        results = StackSlot(code, node.type)
        values = tuple(map(self._value, args))
        registers = to_registers(code, Tuple(callee.type.parameters), values)
        operands = (runtime.context(code), results.memory, *registers)
        runtime.spend(code, self._pacing.work(callee))
        # As a tail call, endless recursion would become an endless loop.
        status = code.call(I32, self._shared.functions[callee].name, *operands, tail="notail ")
        runtime.pass_on(status, node.position if is_shared_helper(callee) else None)
        return results.get()


def _sources_of(values: Sequence[Node]) -> list[Node]:
    """What `_capture` takes for these values."""
    found: dict[Node, None] = {}
    for value in values:
        if isinstance(value, Apply) and value.op.is_view:
            found |= dict.fromkeys(_sources_of(value.args))
        elif not isinstance(value, Constant):
            found[value] = None
    return list(found)


def _last_uses(graph: Graph, owned: Sequence[Node]) -> _Expiring:
    """When to release each block that a graph owns: after its last use, or that of a view of it."""
    statements = graph.statements()
    made = (node for node in statements if node.op.effects & Effect.ALLOCATE)
    owners = [node for node in (*owned, *made) if _holds_blocks(node.type)]
    places = {node: n for n, node in enumerate(statements)} if owners else {}
    expiring = defaultdict(list)
    for owner in owners:
        items = range(len(owner.type.items)) if isinstance(owner.type, Tuple) else [None]
        for item in items:
            last = places[owner] if isinstance(owner, Apply) else 0
            users = [
                user
                for user in owner.uses
                if user.op is not tuple_getitem or user.attrs["index"] == item
            ]
            for user in users:
                if (statement := statement_in(graph, user)) is not None:
                    last = max(last, places[statement])
                if _holds_blocks(user.type) and not user.op.effects & Effect.ALLOCATE:
                    users += user.uses
            expiring[statements[last]].append((owner, item))
    return expiring
