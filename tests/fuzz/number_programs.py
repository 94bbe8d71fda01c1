"""Programs in which Python's numbers meet NumPy's, followed by uses that can tell them apart.

All their arithmetic is exact or correctly rounded, so results must agree to the last bit.
"""

_ELEMENTS = {
    "uint8": (0, 1, 2, 100, 200, 255),
    "int8": (0, 1, -1, 100, -128, 127),
    "int32": (0, 1, -2, 2**24 + 1, -(2**31), 2**31 - 1),
    "uint64": (0, 1, 2, 2**53 + 1, 2**62 + 1, 2**64 - 1),
    "float32": (0.0, 1.0, 0.1, -2.5, 2.0**24, 3e38),
    "bool": (False, True),
    "int64": (0, 1, -2, 300, 2**53 + 1, 2**62 + 1),
    "float64": (0.0, 1.0, 0.1, -2.5, 2.0**53, 1e300),
}
_CONSTANTS = (
    *("0", "-1", "1", "200", "1000", "True", "False", "0.0", "0.1", "1e-3", "-1.0", "1e39"),
    *("math.inf", "-math.inf", "2**31", "2**53 + 1", "-(2**60) - 1", "k", "0", "-1"),
)
_VARIABLES = ("p", "q")

_RECURSION = """\
def {name}(i):
    if i <= 0:
        return {constant}
    return {step}
{v} = {name}(k + {extra})"""
_SEARCH = """\
def {name}(values):
    for e in values:
        if e > k:
            return e
    return {constant}
{v} = {name}({array})"""
_MEETINGS = (
    "{v} = {element} if {test} else {constant}",
    "if {test}:\n    {v} = {x}\nelif {test}:\n    {v} = {constant}",
    "{v} = {constant}\nfor e in {array}:\n    if e {order} {v}:\n        {v} = e",
    "{v} = {constant}\nfor e in {array}[:k]:\n    {v} {operator}= e",
    "{v} = {constant}\nfor e in {array}:\n    {v} = {extreme}({v}, e)",
    "for i in range(len(a)):\n    if a[i] > k:\n        {v} = b[i]\n        break",
    "for i in range(k):\n    p, q = q, {array}[i]",
    "i = 0\nwhile i < k and {v} != {x}:\n    {v} = {v} {operator} {x}\n    i += 1",
    "{v} = {extreme}({x}, {constant})",
    "{v} = max({constant}, min({element}, {x}))",
    "{v} = {extreme}([e for e in {array} if e > k], default={constant})",
    "{v} = {x} or {constant}",
    "{v} = {x} and {x}",
    "{v} = ({x}, {constant}, {element})[k % 3]",
    "try:\n    {v} = {array}[k * 20]\nexcept IndexError:\n    {v} = {constant}",
    "if {test}:\n    return {x}",
    "items = [{constant}]\nfor e in {array}[:k]:\n    items.append(e)\n{v} = items[-1]",
    "items[k % len(items)] = {x}\n{v} = items[0]",
    "items = [e if e > k else {constant} for e in {array}]\n{v} = items[k]",
    "book[k] = {element}\n{v} = book.get(1, {constant})",
    "for i in range(k):\n    book[i % 2] = book.get(i % 2, {constant}) {operator} {array}[i]",
    "if {test}:\n    box.value = {x}\n{v} = box.value",
    "for e in {array}:\n    box.value = {extreme}(box.value, e)\n{v} = box.value",
    _SEARCH,
    _RECURSION,
)
_STEPS = ("max({name}(i - 1), a[i])", "{name}(i - 1) + b[i]", "a[i] if b[i] else {name}(i - 1)")
_USES = (
    *("{v} + 100", "{v} * 3", "{v} - {x}", "p + q", "p * q", "-{v}", "abs({v})", "{v} + {v}"),
    *("1.0 / {v}", "7 // {v}", "{x} % {v}", "{v} / 2", "{v} + 0.1", "divmod({v}, 7)"),
    *("{v} & 1", "~{v}", "{v} >> 1", "p < q", "{v} == {x}", "{v} > {constant}", "not {v}"),
    *("int({v})", "float({v})", "round({v})", "math.floor({v})", "np.float32({v})"),
    *("isinstance({v}, {cls})", "isinstance({v}, {cls})", "type({v}) is {cls}", "{v} is True"),
    *("f'{{{v}}}'", "f'{{{v}!r}} {{{v}:.2f}}'", "f'{{{v}:d}}'", "str({v})"),
    *("a[{v}]", "(10, 20, 30)[{v}]", "b[:{v}].size", "len(range(min({v}, 300)))"),
    *("np.array([p, q])", "np.array([{v}])", "np.array(items)", "np.full(2, {v})"),
    *("a[:2] + {v}", "{v} * b[:2]", "np.maximum({v}, {x})", "np.where(a[:2] > 0, {v}, b[:2])"),
    *("sorted([p, q])", "max(items)", "{v} in items", "[e + e for e in items]"),
)
_CLASSES = ("int", "float", "bool", "np.integer", "np.floating", "np.bool_", "np.generic")
_ERRORS = ("OverflowError", "ZeroDivisionError", "(TypeError, IndexError)")


def number_program(w):
    """The text of `f`, and of `calls`, which yields its arguments."""
    w.line(f"p, q = {w.pick(*_CONSTANTS)}, {w.pick(*_CONSTANTS, 'b[0]', 'a[0]')}")
    for _ in range(w.between(1, 3)):
        w.line(_filled(w, _MEETINGS))
    results = list(_VARIABLES)
    for _ in range(w.between(1, 3)):
        results.append(name := w.name("r"))
        use = _filled(w, ("out[0] = {v}", "b[1] = {v}") if w.one_in(10) else _USES)
        use = f"{use}\n{name} = None" if " = " in use else f"{name} = {use}"
        with w.block("try"):
            w.line(use)
        with w.block(f"except {w.pick('Exception', 'Exception', *_ERRORS)}"):
            w.line(f"{name} = None")
    w.line(f"return {', '.join(results)}")
    return "\n".join(["def f(a, b, k, out, items, book, box):", *w.lines]), _calls(w)


def _filled(w, templates):
    name, variable = w.name("g"), w.pick(*_VARIABLES)
    return w.fill(
        *templates,
        name=lambda: name,
        v=lambda: variable,
        x=lambda: w.pick(*_VARIABLES, _element(w), f"({w.pick(*_CONSTANTS)})"),
        element=lambda: _element(w),
        constant=lambda: w.pick(*_CONSTANTS),
        array=lambda: w.pick("a", "b"),
        test=lambda: w.pick("k > 1", "k % 2", "a[0] > 0", "b[k]", "p < q", "a[k] > p"),
        order=lambda: w.pick(">", "<"),
        operator=lambda: w.pick("+", "+", "-", "*"),
        extreme=lambda: w.pick("max", "min"),
        step=lambda: w.pick(*_STEPS).format(name=name),
        extra=lambda: w.pick(0, 1),
        cls=lambda: w.pick(*_CLASSES),
    )


def _element(w):
    return f"{w.pick('a', 'b')}[{w.pick('0', 'k', '-1')}]"


def _calls(w):
    """All of one type and size, so that many paths are tried for one compilation."""
    size = w.pick(30, 30, 5)  # A short loop is unrolled.
    arrays = [
        f"rng.choice(np.array({_ELEMENTS[dtype]}[:variety], np.{dtype}), {size})"
        for dtype in (w.pick(*_ELEMENTS), w.pick(*_ELEMENTS))
    ]
    first, second = (w.pick(*(c for c in _CONSTANTS if c != "k")) for _ in range(2))
    return f"""\
def calls():
    rng = np.random.default_rng(0)
    for variety, k in itertools.product((1, 2, 3, 4, 5, 6, 6), range(4)):
        a = {arrays[0]}
        b = {arrays[1]}
        box = types.SimpleNamespace(value={first})
        yield a, b, k, np.zeros(1), [{first}, {second}], {{0: {second}}}, box"""
