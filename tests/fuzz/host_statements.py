"""Statements that call functions which only CPython can run, and the state that those share."""

from tests.fuzz.expressions import any_shape, array, condition, element, integer, number, view
from tests.fuzz.writer import Array

HOST_DEFINITIONS = '''\
from tests.frontend.host.foreign import foreign


class Box:
    pass


BOX, BUFFER, LOG, SHELF, TABLE = Box(), np.zeros(2), [], {}, np.zeros(3)


def reset(turn):
    """`BUFFER` stays stale. Each `turn` gives other types."""
    global LEVEL, TURN
    LEVEL, TURN, BOX.gain, BOX.seen, TABLE[:] = 0.5, turn, 1.5, [], (0.25, -0.5, 1.0)
    SHELF["kept"] = 0.75
    LOG.clear()


def state():
    return [LEVEL, BOX.gain, list(BOX.seen), TABLE.copy(), SHELF["kept"], list(LOG)]


@foreign
def tick(label):
    LOG.append(label)
    return (1, 0.5, True, np.float64(-0.75), np.int64(2), 0)[(TURN + len(LOG)) % 6]


@foreign
def fickle(label):
    LOG.append(label)
    return (None, 0.5, (1.0, 2), "word", np.ones(2))[(TURN + len(LOG)) % 5]


@foreign
def may_raise(label):
    LOG.append(label)
    if (TURN + len(LOG)) % 3 == 0:
        raise (KeyError, ValueError)[len(LOG) % 2](label)
    return 0.25


@foreign
def counted(count):
    for n in range(count):
        LOG.append(n)
        yield LEVEL if n % 2 else n


@foreign
@contextlib.contextmanager
def raised_gain():
    BOX.gain += 1.0
    try:
        yield
    finally:
        LOG.append(BOX.gain)


@foreign
def step_state():
    global LEVEL
    LEVEL, BOX.gain = 0.5 * LEVEL + 0.125, BOX.gain - 0.25
    TABLE[1] += 0.5
    BOX.seen.append(0.5)


def unfit(n):
    return 0.5 * locals()["n"]


show = foreign(lambda value: LOG.append(np.array(value, float)))
show_state = foreign(lambda: LOG.append([LEVEL, BOX.gain, len(BOX.seen), TABLE.copy()]))
read_state = foreign(lambda: LEVEL + BOX.gain * TABLE[0])
bump = foreign(lambda values: np.add(values, 0.25, out=values).size)
extend = foreign(lambda values: values.append(0.5))
ramp = foreign(lambda like: np.linspace(0.0, 1.0, like.size).reshape(like.shape))
stash, fetch = foreign(lambda z: SHELF.update(kept=z)), foreign(lambda: SHELF["kept"])
fill_buffer = foreign(lambda z: BUFFER.fill(z))
echo, apply = foreign(lambda z: z * 1.0), foreign(lambda g, z: g(z))'''


def _filled(w, *templates):
    return w.fill(
        *templates,
        t=lambda: w.pick(*w.floats),
        x=lambda: number(w, 1),
        i=lambda: integer(w),
        element=lambda: element(w, written=True),
    )


def pure_call(w):
    w.line(
        _filled(
            w,
            *("{t} += statistics.fmean([{i}, 0.5])", "{t} *= json.loads('[0.5, 2]')[({i}) % 2]"),
            *("{t} += float(fractions.Fraction({i}, 4))", "{t} += len(json.dumps(int({x})))"),
            "{t} += ramp(np.zeros(k + 3))[{i}]",
        )
    )


def logged_call(w):
    shown = array(w, any_shape(w), 1) if w.one_in(3) else number(w, 1)
    w.line(_filled(w, "tick({i})", "show_state()", "{t} += may_raise({i})", "show({x})"))
    w.line(f"show({shown})" if w.one_in(3) else "")


def changing_type(w):
    w.line(
        _filled(
            w,
            *("{t} += tick({i}) * {x}", "{t} = 0.5 * tick({i}) + {x}", "{element} += tick({i})"),
            "{t} += 0.5 if fickle({i}) is None else {x}",
            "got = fickle({i})\nif isinstance(got, float):\n    {t} *= got",
        )
    )


def shared_state(w):
    """Both sides read and write the same globals."""
    for _ in range(w.between(1, 3)):
        w.line(
            _filled(
                w,
                *("step_state()", "{t} += LEVEL * BOX.gain", "{t} += read_state()", "show_state()"),
                *("LEVEL += 0.25", "BOX.gain *= 0.5", "TABLE[{i}] += 0.5", "{t} *= TABLE[{i}]"),
                *("BOX.seen.append(0.25)", "{t} += len(BOX.seen)", "LEVEL = {x}", "TABLE[0] = {x}"),
                "BOX.gain = {x}",
            )
        )


def written_operand(w):
    target, _ = view(w, any_shape(w), written=True) or ("b", None)
    w.line(w.pick(f"bump({target})", f"t += bump({target})", "extend(items)", "bump(TABLE)"))


def given_array(w):
    like, name = w.pick(*w.arrays), w.name("r")
    w.line(f"{name} = ramp(np.zeros({like.name}.shape))")
    w.arrays.append(Array(name, like.shape))


def hidden_path(w):
    """A number, which may be active, goes to CPython and comes back."""
    w.line(
        _filled(
            w,
            *("{t} += echo({x})", "stash({x})", "{t} += fetch()", "{t} += SHELF['kept']"),
            *("stash({x})\n{t} *= fetch()", "fill_buffer({x})\n{t} += BUFFER[0]"),
            *("{t} += apply(lambda z: z * {x}, 0.5)", "{t} += float(repr(float({x})))"),
            "if stash({x}) is None:\n    {t} += SHELF['kept']",
        )
    )


def cold_arm(w):
    """One calls a function that must run in CPython whole, and one can run nowhere."""
    is_reachable = not w.one_in(3)
    with w.block(f"if {condition(w) if is_reachable else 'k > 9'}"):
        w.line(_filled(w, "{t} += unfit({i})" if is_reachable else "{t} += eval('1.5')"))


def host_loop(w, body):
    item = w.name("e")
    with w.block(f"for {item} in counted(k + 1)", is_loop=True):
        w.line(f"t += 0.5 * {item}")
        body(w)


def host_context(w, body):
    with w.block("with raised_gain()"):
        body(w)


HOST_STATEMENTS = (
    *(logged_call, changing_type, shared_state, pure_call, written_operand, hidden_path),
    *(cold_arm, given_array, changing_type, shared_state),
)
HOST_BLOCKS = (host_loop, host_context)
