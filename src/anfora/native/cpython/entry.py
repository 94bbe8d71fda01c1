"""Generates the function through which CPython calls a compiled variant."""

from __future__ import annotations

import itertools
from typing import Any

from anfora.analysis.nesting import recursive_graphs
from anfora.boundary import kept_tape
from anfora.boundary.signature import MISMATCH, OVERLAP, NDArray, Rows, Translation
from anfora.ir import Program
from anfora.ir.types import FLOAT, Ref, Tuple
from anfora.llvm import runtime
from anfora.llvm.code import I1, I32, I64, POINTER, VOID, Code, Module, Value
from anfora.llvm.externals import calls_loops
from anfora.llvm.values import View, to_registers
from anfora.native.cpython import offsets
from anfora.native.cpython.box import Boxer
from anfora.native.cpython.builtin import CALL, DISPATCHER, PULL, SECOND_ENTRY, Binary
from anfora.native.cpython.containers import Containers, has_containers
from anfora.native.cpython.holding import Borrower, holder_for
from anfora.native.cpython.objects import Objects
from anfora.native.cpython.rows import MOST_OPTIMISED_LINES
from anfora.native.cpython.tables import unbox_table
from anfora.native.cpython.unbox import Unboxer
from anfora.native.emit import DEFERRED, ENTRY, StackSlot, emit_program
from anfora.native.hints import has_wide_scalar_code
from anfora.native.jit import compile_units
from anfora.native.runtime import kept_memory
from anfora.native.runtime.interpreter_calls import POLL
from anfora.native.units import units_of
from anfora.ops.differentiation.pullbacks import MAY_GUESS_OFFSET


def build_entry(translation: Translation, written: set[tuple[int, ...]]) -> tuple[Binary, Module]:
    """Compile a lowered program. `written` are the paths of the inputs that it may write.

    Gives the binary, and its LLVM module.
    """
    module = Module()
    emit_program(module, translation.program)
    code = Code(module, CALL, POINTER, [POINTER, POINTER, I64], "exported")
    objects = Objects(code)
    holder = holder_for(objects, (lookup for lookup, _ in translation.lookups))
    with code.ending_with(holder.release):
        _check_and_run(translation, objects, holder, written)
    code.is_cold = code.length > MOST_OPTIMISED_LINES and module.functions[ENTRY].is_cold
    entries = [code]
    if DEFERRED in module.functions:
        entries.append(_build_pull(objects, translation.program))

    packs_scalars = has_wide_scalar_code(translation.program)
    machine_code = compile_units(units_of(module, entries), packs_scalars=packs_scalars)
    parts = tuple(objects.table), tuple(module.callbacks), translation.program.step_functions
    return Binary(machine_code, *parts), module


def _check_and_run(
    translation: Translation, objects: Objects, holder: Borrower, written: set[tuple[int, ...]]
) -> None:
    """Generate the body of the first entry, which turns away a call that it was not made for."""
    code = objects.code
    unboxer = Unboxer(objects, miss := code.label(), holder)
    _, given, count = code.parameters
    unboxer.require(count.equals(len(translation.arguments)))
    items = [code.load(POINTER, given, 8 * n) for n in range(len(translation.arguments))]
    layouts = [*translation.arguments, *(layout for _, layout in translation.lookups)]
    items += [unboxer.look_up(lookup, items) for lookup, _ in translation.lookups]
    values = [unboxer.unbox(*pair, (n,)) for n, pair in enumerate(zip(items, layouts, strict=True))]
    if not translation.program.inputs_overlap:
        for first, second in itertools.combinations_with_replacement(unboxer.inputs, 2):
            if first.path in written or second.path in written:
                views = first.view, second.view
                overlaps = _overlaps_itself(first.view) if first is second else _overlap(*views)
                with code.when(overlaps, rarely=True):
                    code.finish(objects.increfed(objects[OVERLAP]))

    tables = {n: items[n] for n, layout in enumerate(layouts) if isinstance(layout, Rows)}
    _run(translation, objects, unboxer, values, tables, written)
    code.start(miss)
    code.finish(objects.increfed(objects[MISMATCH]))


def _run(
    translation: Translation,
    objects: Objects,
    unboxer: Unboxer,
    values: list[Any],
    tables: dict[int, Value],
    written: set[tuple[int, ...]],
) -> None:
    """Generate the call of the entry graph, the boxing of its result, and the return.

    `tables` holds, by position, the inputs that have yet to be unboxed, since that needs a context.
    """
    code, program, inputs = objects.code, translation.program, unboxer.inputs
    context, types = _new_context(objects, program), program.entry.type.parameters
    is_kept, containers, boxer = DEFERRED in code.module.functions, None, Boxer(objects, inputs)
    if has_containers(translation):
        containers = Containers(translation, objects, context, is_kept=is_kept)
        boxer = Boxer(objects, inputs, containers.ledger, containers.make)
        values += containers.read(unboxer.met)

    for n, rows in tables.items():
        values[n] = unbox_table(context, rows, translation.arguments[n].type)  # type: ignore[union-attr]
        with code.when(values[n].equals(None), rarely=True):
            code.call(VOID, "anfora_end_call", context)
            code.finish(code.null)
    results, result = StackSlot(code, Tuple(program.entry.type.results)), code.spill(code.null)
    registers = to_registers(code, Tuple(types), tuple(values))
    # Other Python code may run during the call, and drop its references to these.
    held = [objects.increfed(given.array) for given in inputs]
    status = code.call(I32, ENTRY, context, results.memory, *registers)
    runtime.hold_gil(context)
    has_succeeded = status.equals(0)
    if calls_loops(code.module):
        has_succeeded &= objects.call("PyErr_Occurred").equals(None)
    with code.when(has_succeeded):
        code.store(result, boxer.box(results.get()[0], translation.result))
    for n, rows in tables.items():
        if (n,) in written:
            # Even after a failure, the table's final state is appended to the list it came from.
            with objects.exception_set_aside():
                after = boxer.box(values[n], Rows(types[n]))
                code.call(I32, "PyList_Append", rows, after)
                objects.decref(after)
    if containers:
        containers.write_back(result)
    if is_kept:
        _keep_tape(boxer, objects, context, result)
    code.call(VOID, "anfora_end_call", context)
    if containers:
        containers.close()
    objects.decref(*held)
    code.finish(code.load(POINTER, result))


def _keep_tape(boxer: Boxer, objects: Objects, context: Value, result: Value) -> None:
    """Hand the memory of a call that has succeeded to Python. If that fails, so does the call."""
    code = objects.code
    with code.when(objects.call("PyErr_Occurred").equals(None)):
        memory = objects.call(kept_memory.KEEP, context, objects[kept_tape.copy_input])
        with code.when(memory.differs(None)):
            objects.decref(boxer.call(kept_tape.receive, objects[SECOND_ENTRY], memory), memory)
    with code.when(objects.call("PyErr_Occurred").differs(None), rarely=True):
        objects.decref(code.load(POINTER, result))
        code.store(result, code.null)


def _build_pull(first: Objects, program: Program) -> Code:
    """The second entry, which gives the gradients in a new vector.

    It trusts that it gets a kept memory, a dense float64 vector of cotangents, the number of
    gradients, and whether it may guess.
    """
    code = Code(first.code.module, PULL, POINTER, [POINTER, POINTER, I64], "exported")
    objects, request, result = first.within(code), code.slot(f"[5 x {I64}]"), code.spill(code.null)
    memory, cotangents, *numbers = (code.load(POINTER, code.parameters[1], 8 * n) for n in range(4))
    size, may_guess = (code.call(I64, "PyLong_AsLongLong", x) for x in numbers)
    context = _new_context(objects, program)
    block = code.call(POINTER, "anfora_allocate", context, size * FLOAT.itemsize)
    with code.when(block.equals(None), rarely=True):
        code.finish(objects.call("PyErr_NoMemory"))
    gradients = View(FLOAT, block, code.offset(block, runtime.HEADER_BYTES), (size,), (1,))
    count = code.load(I64, code.load(POINTER, cotangents, offsets.ARRAY_SHAPE))
    vectors = code.load(POINTER, cotangents, offsets.ARRAY_DATA), count, gradients.data, size
    for n, word in enumerate(vectors):
        code.store(request, word, 8 * n)
    code.store(request, may_guess, MAY_GUESS_OFFSET)
    code.store(context, request, runtime.CONTEXT_KEPT)
    code.call(I32, DEFERRED, context, objects.call(kept_memory.REOPEN, context, memory))
    runtime.hold_gil(context)
    with code.when(objects.call("PyErr_Occurred").equals(None)):
        code.store(result, Boxer(objects, []).box(gradients, NDArray(Ref(FLOAT, (None,)), True)))
    code.call(VOID, "anfora_end_call", context)
    code.finish(code.load(POINTER, result))
    return code


def _new_context(objects: Objects, program: Program) -> Value:
    code = objects.code
    context = runtime.new_context(code, objects[DISPATCHER], code.address_of(POLL))
    if recursive_graphs(program):
        limit = code.call(POINTER, "anfora_stack_limit", context)
        code.store(context, limit, runtime.CONTEXT_STACK_LIMIT)
    return context


def _extent(view: View) -> tuple[Value, Value]:
    """The addresses that an array's elements lie between."""
    code = view.data.code
    low = high = view.data.to("ptrtoint", I64)
    for size, stride in zip(view.shape, view.strides, strict=True):
        span = (code.integer(size) - 1) * stride * view.dtype.itemsize
        low, high = low + code.select(span < 0, span, 0), high + code.select(span > 0, span, 0)
    return low, high + view.dtype.itemsize


def _overlap(first: View, second: View) -> Any:
    (first_low, first_high), (second_low, second_high) = _extent(first), _extent(second)
    return (first_low < second_high) & (second_low < first_high)


def _overlaps_itself(view: View) -> Value:
    """Whether two indices may name one element.

    They cannot if each axis steps past all that the axes with no larger a step can reach.
    """
    code = view.data.code
    last = [code.integer(size) - 1 for size in view.shape]
    steps = [code.select(step < 0, -step, step) for step in map(code.integer, view.strides)]
    overlaps = code.constant(I1, False)
    for axis, step in enumerate(steps):
        others = (n for n in range(len(steps)) if n != axis)
        reach = sum(code.select(steps[n] <= step, steps[n] * last[n], 0) for n in others)
        overlaps |= (last[axis] > 0) & (step <= reach)
    return overlaps
