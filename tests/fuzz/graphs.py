"""Random IR, made by type: each value is built in one of the ways that can give its type.

It has what the front end seldom or never emits, such as switches of containers, function values
in loop carries, and envs. Nothing is folded, and no rewrite may change a bit of its results but
a NaN's.
"""

import math
from contextlib import contextmanager

import numpy as np
from hypothesis import strategies as st

from anfora import ir
from anfora.ir import types
from anfora.ir.failure import Failure, Template
from tests.fuzz.search import Chooser

BOOL, INT, FLOAT, SINGLE = map(ir.parse_type, ("bool", "i64", "f64", "f32"))
VECTOR, MEMORY, ENV = map(ir.parse_type, ("f64[3]", "ref<f64[3]>", "env(0: f64, 1: f64)"))
NUMBERS = {
    "b": (False, True),
    "i": (0, 1, -1, 2, 7, 2**62, -(2**63), 2**63 - 1),
    "f": (0.0, 1.0, -0.0, -1.0, 4.0, 0.1, -2.7, 1e30, math.inf, math.nan),
}
_KEYS = ("a", 7, "b")
_READS = {
    types.Tuple: "tuple_getitem",
    types.List: "list_getitem",
    types.Dict: "dict_getitem",
    types.Record: "record_getattr",
    types.Keyword: "extract_keyword",
}
_WRITES = {types.List: "list_setitem", types.Dict: "dict_setitem", types.Record: "record_setattr"}


def _place(container, n):
    return {"key": container.keys[n]} if isinstance(container, types.Keyed) else {"index": n}


class _Grower(Chooser):
    def __init__(self, draw):
        super().__init__(draw)
        self.graph, self.scope, self.fuel = None, [], 0

    def add(self, op, *operands, **attributes):
        args = [x if isinstance(x, ir.Node) else ir.Constant(x) for x in operands]
        node = ir.Builder.at_end(self.graph).insert(getattr(ir.ops, op), args, attributes)
        self.scope.append(node)
        return node

    @contextmanager
    def nested(self, parameters=()):
        outer, graph = (self.graph, self.scope), ir.Graph("g", self.graph)
        self.graph, self.scope = graph, [*self.scope, *map(graph.add_parameter, parameters)]
        yield graph
        self.graph, self.scope = outer

    def item(self, container, n):
        return self.add(_READS[type(container.type)], container, **_place(container.type, n))

    # Types

    def data_type(self, depth=2):
        """One that the entry can take and return."""
        if not (depth and self.one_in(3)):
            return self.pick(FLOAT, FLOAT, BOOL, INT, VECTOR, MEMORY, SINGLE)
        return self.container_of([self.data_type(depth - 1) for _ in range(self.between(0, 2))])

    def container_of(self, items):
        kind = self.pick(types.Tuple, types.Tuple, types.List, types.Dict, types.Record)
        keys = [_KEYS[: len(items)]] if issubclass(kind, types.Keyed) else []
        return kind(tuple(items), *keys)

    def any_type(self):
        if not self.one_in(5):
            return self.data_type()
        item = self.data_type(1)
        function = types.Function((item,), (self.data_type(1),))
        return self.pick(ENV, types.Keyword((item,), ("k",)), function)

    def among_others(self, type_):
        """Some types, and the position of this one."""
        others = [self.any_type() for _ in range(self.between(0, 2))]
        n = self.between(0, len(others))
        return (*others[:n], type_, *others[n:]), n

    # Values

    def value(self, type_):
        known = [node for node in reversed(self.scope) if node.type == type_]
        if known and not (self.fuel > 0 and self.one_in(2)) and not self.one_in(8):
            return self.pick(*known)
        return self.new_value(type_) if self.fuel > 0 and not self.one_in(4) else self.plain(type_)

    def values(self, types_):
        return [self.value(type_) for type_ in types_]

    def new_value(self, type_):
        self.fuel -= 1
        if own := self.OWN_WAYS.get(type_):
            if not self.one_in(3):
                return self.pick(*own)(self, type_)
        return self.pick(*self.WAYS)(self, type_)

    def plain(self, type_):
        """A constant, or else a value put together from its parts."""
        if types.is_scalar(type_):
            return ir.Constant(self.pick(*NUMBERS[type_.dtype.kind]), type_.dtype)
        if type_ == VECTOR:
            if self.one_in(2):
                return self.add("stack", *self.values([FLOAT] * 3), shape=(3,))
            return self.add("broadcast", self.value(FLOAT), shape=(3,))
        if type_ == MEMORY:
            return self.add("ref", self.value(VECTOR))
        if type_ == ENV:
            return self.add("new_env", type=ENV)
        if isinstance(type_, types.Function):
            return self.function(type_.parameters, type_.results)
        maker, items = f"make_{type(type_).__name__.lower()}", self.values(type_.items)
        if isinstance(type_, types.Keyword):
            return self.add(maker, *items, key=type_.keys[0])
        return self.add(maker, *items, **{"keys": type_.keys} if hasattr(type_, "keys") else {})

    def function(self, parameters, results):
        with self.nested(parameters) as graph:
            if self.fuel > 0 and self.one_in(3):
                self.effect()
            graph.set_results(self.values(results))
        self.scope.append(graph)
        return graph

    def below(self, limit):
        return self.add("remainder", self.value(INT), limit)

    # Ways to a value of any type

    def selected(self, type_):
        return self.add("switch", *self.values([BOOL, type_, type_]))

    def read(self, type_):
        items, n = self.among_others(type_)
        kind = types.Keyword((type_,), ("k",)) if self.one_in(8) else self.container_of(items)
        container = self.pick(self.plain, self.selected, self.new_value)(kind)
        return self.item(container, min(n, len(kind.items) - 1))

    def written(self, type_):
        """A container with one item replaced, or with its last key added."""
        if type(type_) not in _WRITES or not type_.items:
            return self.read(type_)
        n, before = self.between(0, len(type_.items) - 1), type_
        if isinstance(type_, types.Keyed) and n == len(type_.items) - 1 and self.one_in(2):
            before = type(type_)(type_.items[:n], type_.keys[:n])
        operands = self.values([before, type_.items[n]])
        return self.add(_WRITES[type(type_)], *operands, **_place(type_, n))

    def chosen(self, type_):
        return self.add("list_choose", self.value(types.List((type_, type_))), self.below(2))

    def anchored(self, type_):
        return self.add("depend", self.value(type_), self.pick(*self.scope))

    def some_results(self, call, n):
        """Others than the one that is wanted may be used later."""
        for other in range(len(call.type.items)):
            if other != n and self.one_in(2):
                self.item(call, other)
        return self.item(call, n)

    def branched(self, type_):
        condition, (results, n) = self.value(BOOL), self.among_others(type_)
        parameters = [self.any_type()] if self.one_in(6) else []
        choice = self.add("switch", condition, *(self.function(parameters, results) for _ in "ab"))
        return self.some_results(self.add("call", choice, *self.values(parameters)), n)

    def called(self, type_):
        results, n = self.among_others(type_)
        parameters = tuple(self.any_type() for _ in range(self.between(0, 2)))
        callee = self.value(types.Function(parameters, results))
        while parameters and self.one_in(3):
            callee, parameters = (
                self.add("partial", callee, self.value(parameters[0])),
                parameters[1:],
            )
        for _ in range(self.between(1, 2)):
            call = self.add("call", callee, *self.values(parameters))
        return self.some_results(call, n)

    def looped(self, type_):
        carries, n = self.among_others(type_)
        count = self.below(4) if self.one_in(2) else self.between(0, 3)
        starts, body = self.values(carries), self.function((INT, *carries), (BOOL, *carries))
        return self.some_results(self.add("loop", count, body, *starts), n)

    def walked(self, type_):
        """A loop that ends as one over a list does."""
        length, start = self.below(4), self.value(type_)
        with self.nested((INT, type_)) as body:
            is_last = self.add("less_equal", length, self.add("add", body.parameters[0], 1))
            body.set_results([is_last, self.value(type_)])
        return self.add("tuple_getitem", self.add("loop", self.pick(9, 2), body, start), index=0)

    def masked(self, type_):
        """Work on a selection, which is then reduced, or goes back under its mask."""
        whole = self.value(VECTOR)
        mask = self.add("less", self.value(VECTOR), self.value(FLOAT))
        count = self.add("reduce_sum", self.add("cast", mask, dtype=INT.dtype), axes=(0,))
        worked = self.add("sqrt", self.add("compress", whole, mask, count))
        if type_ == VECTOR:
            spread = self.add("where", mask, self.add("uncompress", worked, mask), 1.0)
            return self.add("where", mask, spread, whole)
        return self.add("reduce_max", worked, axes=(0,))

    def recursed(self, type_):
        (results, n), passed = self.among_others(type_), self.any_type()
        with self.nested([INT, passed]) as graph:
            graph.type, depth = types.Function((INT, passed), results), graph.parameters[0]
            with self.nested() as deeper:
                less = self.add("subtract", depth, 1)
                self.some_results(self.add("call", graph, less, self.value(passed)), n)
                deeper.set_results(self.values(results))
            choice = self.add(
                "switch", self.add("less", 0, depth), deeper, self.function((), results)
            )
            call = self.add("call", choice)
            graph.set_results([self.item(call, k) for k in range(len(results))])
        return self.some_results(self.add("call", graph, self.below(3), self.value(passed)), n)

    WAYS = (
        *(selected, read, branched, branched, written, called),
        *(looped, walked, recursed, chosen, anchored),
    )

    # Ways to a value of one type

    def arithmetic(self, type_):
        op = self.pick("add", "subtract", "multiply", "negative", "divide", "where")
        other = FLOAT if type_ == VECTOR and self.one_in(2) else type_
        if op == "negative":
            return self.add(op, self.value(type_))
        if op == "where":
            return self.add(op, *self.values([BOOL, type_, other]))
        op = "maximum" if op == "divide" and type_ == INT else op
        x, y = self.value(type_), self.pick(self.value, self.plain, self.negated)(other)
        return self.add(op, x, y)

    def negated(self, type_):
        return self.add("negative", self.pick(self.value, self.negated, self.value)(type_))

    def converted(self, type_):
        between = self.pick(FLOAT, FLOAT, SINGLE, BOOL, *[INT] * (type_ == INT))
        between = between if type_ != INT or between == BOOL else ir.parse_type("i8")
        source = self.add("cast", self.value(type_), dtype=between.dtype)
        return self.add("cast", source, dtype=type_.dtype)

    def compared(self, _):
        type_ = self.pick(FLOAT, INT)
        tests = ["add_overflows", "subtract_overflows", "multiply_overflows"] * (type_ == INT)
        op = self.pick("less", "less_equal", "equal", "not_equal", *tests)
        return self.add(op, *self.values([type_, type_]))

    def logical(self, _):
        op = self.pick("invert", "bitwise_and", "bitwise_or")
        return self.add(op, *self.values([BOOL] * (1 if op == "invert" else 2)))

    def bounded(self, _):
        return self.below(self.pick(2, 5, 2**62, -3, 0))

    def by_neat_constant(self, type_):
        op = self.pick("divide", "divide", "multiply")
        return self.add(op, self.value(type_), self.pick(1.0, 4.0, 1.0, -0.5, 3.0))

    def by_ranges(self, type_):
        """Of integers whose ranges may decide it."""
        ends = (self.values([BOOL]) + [self.plain(INT), self.pick(0, 4, -5)] for _ in "xy")
        x, y = (self.add("where", *operands) for operands in ends)
        tests = "less", "less_equal", "add_overflows", "multiply_overflows"
        op = self.pick("maximum", "minimum", self.pick(*tests), self.pick(*tests))
        return self.add("cast", self.add(op, x, y), dtype=type_.dtype)

    def through_function(self, type_):
        """A function is passed to another, which calls it."""
        passed = self.function((type_,), (type_,))
        with self.nested([passed.type, type_]) as caller:
            caller.set_results([self.item(self.add("call", *caller.parameters), 0)])
        return self.item(self.add("call", caller, passed, self.value(type_)), 0)

    def from_env(self, _):
        env = self.pick(self.selected, self.value, self.branched)(ENV)
        return self.add("env_getitem", env, self.value(FLOAT), key=self.between(0, 1))

    def into_env(self, _):
        return self.add("env_setitem", *self.values([ENV, FLOAT]), key=self.between(0, 1))

    def element(self, _):
        array = self.value(self.pick(VECTOR, MEMORY))
        position = self.below(3) if self.one_in(2) else self.between(0, 2)
        element = self.add("index", array, position, axes=(0,))
        return self.add("load", element) if array.type == MEMORY else element

    def loaded(self, _):
        return self.add("load", self.value(MEMORY))

    # The ops of derivatives do not keep the sign of a zero, so 0.0 is added to what they give.

    def cotangents(self, type_):
        return self.add("add", self.whole_sum(type_), 0.0)

    def whole_sum(self, type_):
        """Of terms that no grouping rounds."""

        def term(type_):
            if self.one_in(4):
                return self.whole_sum(type_)
            if not self.one_in(3):
                return self.add("sign", self.value(type_))
            zero = ir.Constant(self.pick(0.0, -0.0))
            return self.add("broadcast", zero, shape=(3,)) if type_ == VECTOR else zero

        others = [self.pick(type_, FLOAT) for _ in range(self.between(0, 2))]
        return self.add("accumulate_n", *map(term, (*others, type_)))

    def scaled(self, type_):
        return self.add("add", self.add("scale", *self.values([type_, type_])), 0.0)

    def tied(self, type_):
        operands = self.values([type_] * 3)
        both = self.add("minmax_grad", *operands, largest=self.one_in(2), grad_x=True, grad_y=True)
        sides = [self.item(both, n) for n in self.pick([0], [1], [0, 1])]
        return [self.add("add", side, 0.0) for side in sides][-1]

    OWN_WAYS = {  # noqa: RUF012
        BOOL: (compared, logical, by_ranges),
        INT: (arithmetic, bounded, converted, by_ranges, by_ranges),
        FLOAT: (
            *(arithmetic, arithmetic, by_neat_constant, by_ranges, through_function),
            *(element, from_env, cotangents, tied, scaled, converted, masked),
        ),
        SINGLE: (arithmetic, converted),
        VECTOR: (arithmetic, arithmetic, by_neat_constant, loaded, cotangents, tied, masked),
        ENV: (into_env,),
    }

    def effect(self):
        self.fuel -= 1
        kind = self.pick("store", "accumulate", "update", "print", "check")
        if kind == "print":
            self.add("print", self.value(INT), text=Template("{}\n"))
        elif kind == "check":
            ok = self.add("bitwise_or", *self.values([BOOL, BOOL]))
            error = Failure.saying(ValueError, f"{self.between(0, 9)} at {{}}")
            self.add("check", ok, self.value(INT), error=error)
        elif kind == "update":
            old = self.add("load", memory := self.value(MEMORY))
            self.add(
                "store", memory, old if self.one_in(3) else self.add("add", old, self.value(VECTOR))
            )
        else:
            memory = self.value(MEMORY)
            if self.one_in(2):
                memory = self.add("index", memory, self.below(3), axes=(0,))
            self.add(kind, memory, self.value(VECTOR if memory.shape else FLOAT))


@st.composite
def programs(draw):
    """As `.anf` text."""
    grower, results = _Grower(draw), []
    with grower.nested([FLOAT, FLOAT, BOOL, INT, MEMORY, grower.data_type()]) as entry:
        for _ in range(grower.between(1, 4)):
            grower.fuel = grower.between(1, 8)
            if grower.one_in(4):
                grower.effect()
            results.append(grower.new_value(grower.pick(FLOAT, INT, SINGLE, grower.data_type())))
        entry.set_results(results)
    return ir.to_text(ir.Program(entry))


def arguments(program, seed):
    """The same numbers for a seed, whichever containers the entry has come to take them in."""
    rng = np.random.default_rng(seed)

    def made(type_):
        if isinstance(type_, types.Array):
            return rng.choice(np.array(NUMBERS[type_.dtype.kind], type_.dtype), type_.shape)[()]
        items = list(map(made, type_.items))
        return dict(zip(type_.keys, items, strict=True)) if hasattr(type_, "keys") else items

    return [made(parameter.type) for parameter in program.entry.parameters]
