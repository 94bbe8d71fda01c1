"""Programs that read what lies outside their arguments, while that changes between calls."""

import textwrap
from typing import NamedTuple


class State(NamedTuple):
    """Something that a function can depend on. In a change, `{c}` stands for a new value."""

    definition: str
    reads: tuple[str, ...]
    changes: tuple[str, ...]


_VALUES = ("2.0", "4.0", "3", "0.5", "True", "np.float32(0.1)", "np.uint8(200)", "-0.0", "1")


def _attribute(definition, holder, *owners):
    """`holder.gain`, which comes and goes on each of the owners."""
    reads = (
        *(f"getattr({holder}, 'gain', 1.0)", f"hasattr({holder}, 'gain')", f"{holder}.gain"),
        f"({holder}.gain if hasattr({holder}, 'gain') else 1.0)",
    )
    changes = [(f"{x}.gain = {{c}}",) * 2 + (f"del {x}.gain",) for x in (holder, *owners)]
    return State(definition, reads, sum(changes, ()))


_MODELS = """\
class Base:
    def rate(self):
        return 1.5


class Other(Base):
    gain = 7.0


class Model(Base):
    def __init__(self):
        self.size = 2.0


model = Model()"""
_VECTOR = """\
class Vector:
    def __init__(self, size):
        self.size = size

    def __add__(self, other):
        return Vector(self.size + 1.0)

    def __getitem__(self, i):
        return (self.size, 5.0)[i]


def grown(v):
    v += 1.0
    return v


vector = Vector(1.0)"""
_CELL = """\
def make_cell(level):
    def get():
        return level

    def put(value):
        nonlocal level
        level = value

    return get, put


get_level, put_level = make_cell(1.0)"""
_CACHES = """\
RATE = 1.0


@functools.cache
def settings():
    return {"scale": RATE}


@functools.lru_cache(maxsize=8)
def rate_of(n):
    return RATE * n"""
_RECORDS = """\
Point = collections.namedtuple("Point", "x weight", defaults=(1.0,))


@dataclasses.dataclass
class Body:
    x: float
    mass: float = 1.0"""
_COUNTER = """\
COUNT, LOG = 0, []


def counted(x):
    global COUNT
    COUNT += 1
    LOG.append(x)
    return COUNT"""

_STATES = (
    State(
        "SCALE = 1.0",
        ("SCALE", "(2.0 if SCALE else 3.0)", "isinstance(SCALE, float)", "(SCALE is None)"),
        (*["SCALE = {c}"] * 3, "SCALE = None", "SCALE = np.full(2, {c})", "del SCALE"),
    ),
    State(
        "TABLE = np.ones(3)\nROW = TABLE[1:]",
        ("TABLE[1]", "len(TABLE)", "ROW[0]", "TABLE.ndim", "TABLE.max()"),
        (
            *("TABLE[1] = {c}", "TABLE = np.full(4, {c})", "ROW[0] = {c}", "ROW = TABLE[::-1]"),
            *("TABLE.shape = (-1, 1)", "TABLE = TABLE.astype(np.int32)"),
        ),
    ),
    State(
        "OPTIONS = {'gain': 1.0, 'steps': [1.0, 2.0]}",
        (
            *("OPTIONS.get('bias', 0.5)", "OPTIONS['gain']", "('bias' in OPTIONS)"),
            *("len(OPTIONS)", "OPTIONS['steps'][-1]", "max(OPTIONS['steps'])"),
        ),
        (
            *("OPTIONS['bias'] = {c}", "OPTIONS['gain'] = {c}", "del OPTIONS['bias']"),
            *("del OPTIONS['gain']", "OPTIONS['steps'].append({c})", "OPTIONS['steps'].pop()"),
        ),
    ),
    State(
        "",
        ("abs(-1.5)", "round(2.5)"),
        ("abs = lambda z: {c}", "round = lambda z: {c}", "del abs", "del round"),
    ),
    State(_CELL, ("get_level()",), ("put_level({c})", "get_level, put_level = make_cell({c})")),
    State(
        "def shifted(z, by=1.0, *, times=1.0):\n    return (z + by) * times",
        ("shifted(x)", "shifted(1.0, times=2.0)"),
        (
            *("shifted.__defaults__ = ({c},)", "shifted.__kwdefaults__['times'] = {c}"),
            *(
                "shifted.__kwdefaults__ = dict(times={c})",
                "shifted = lambda z, by=0, *, times=1: {c}",
            ),
            "shifted.__code__ = (lambda z, by, *, times: {c} * by).__code__",
        ),
    ),
    _attribute("config = types.ModuleType('config')", "config"),
    _attribute("space = types.SimpleNamespace(gain=1.0)", "space"),
    _attribute("def tagged():\n    pass", "tagged"),
    _attribute("class Root:\n    pass\n\n\nclass Leaf(Root):\n    pass", "Leaf", "Root"),
    _attribute("class Part:\n    pass\n\n\npart = Part()", "part", "Part"),
    State(
        _MODELS,
        ("model.rate()", "Model().rate()", "getattr(model, 'gain', 1.0)", "model.size"),
        (
            *("Model.rate = lambda self: {c}", "Base.rate = lambda self: {c}", "del Model.rate"),
            *("model.rate = lambda: {c}", "model.__class__ = Other", "Model.__bases__ = (Other,)"),
            *("Model.size = property(lambda self: {c}, lambda self, z: None)", "model.size = {c}"),
            "Base.__getattr__ = lambda self, name: {c}",
        ),
    ),
    State(
        _VECTOR,
        (
            *("(2.0 if vector else 3.0)", "grown(Vector(x)).size", "(vector == Vector(1.0))"),
            *("(vector != Vector(1.0))", "callable(vector)", "Vector(x).size", "len(vector)"),
        ),
        (
            *("Vector.__bool__ = lambda self: False", "Vector.__len__ = lambda self: 0"),
            *("Vector.__iadd__ = lambda self, z: Vector({c})", "del Vector.__len__"),
            *("Vector.__eq__ = lambda self, z: True", "Vector.__call__ = lambda self: {c}"),
            "Vector.__setattr__ = lambda self, name, z: object.__setattr__(self, name, {c})",
        ),
    ),
    State(
        _RECORDS,
        ("Point(x).weight", "Body(x).mass"),
        ("Point.__new__.__defaults__ = ({c},)", "Body.__init__.__defaults__ = ({c},)"),
    ),
    State(
        _CACHES,
        ("settings()['scale']", "rate_of(2)", "rate_of(k)"),
        ("settings()['scale'] = {c}", "RATE = {c}", "settings.cache_clear()", "rate_of(2)"),
    ),
    State(
        _COUNTER,
        ("counted(x)", "counted(k) * len(LOG)"),
        ("COUNT = {c}", "LOG.clear()", "LOG = [{c}]", "counted({c})"),
    ),
)
_REBOUND = "SCALE, TABLE, ROW, RATE, COUNT, LOG, abs, round, shifted, get_level, put_level"
_USES = (
    *("{r} = {read}", "{r} = x * {read}", "{r} = {read} if k else x"),
    "{r} = 0\nfor i in range(k):\n    {r} += {read}",
    "{r} = (lambda: {read})()",
    "try:\n    {r} = {read}\nexcept (AttributeError, LookupError, NameError):\n    {r} = -1",
)


def state_program(w):
    """The definitions, `f`, and `calls`, which changes something before it yields arguments."""
    states = list(dict.fromkeys(w.pick(*_STATES) for _ in range(w.pick(1, 1, 2))))
    results = []
    for state in states:
        for read in dict.fromkeys(w.pick(*state.reads) for _ in range(3)):
            results.append(name := w.name("r"))
            w.line(w.pick(*_USES).format(r=name, read=read))
    w.line(f"return [{', '.join(results)}]")
    steps = [_change(w, states)] * w.between(0, 1)
    for _ in range(w.between(2, 5)):
        steps += [f"yield 1.5, {w.pick(2, 1, 0, 3)}", _change(w, states)]
    body = "\n".join([*steps, "yield 1.5, 2"])
    rebound = [name for name in _REBOUND.split(", ") if name in body]
    body = f"global {', '.join(rebound)}\n{body}" if rebound else body
    function = "\n".join(["def f(x, k):", *w.lines])
    definitions = [state.definition for state in states if state.definition]
    return *definitions, function, f"def calls():\n{textwrap.indent(body, '    ')}"


def _change(w, states):
    """One that cannot be made, such as deleting what is absent, is passed over."""
    change = w.fill(*w.pick(*states).changes, c=lambda: w.pick(*_VALUES))
    return f"with contextlib.suppress(AttributeError, LookupError, NameError):\n    {change}"
