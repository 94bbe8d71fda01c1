"""Functions of three numbers that are analytic, but are written through kinks and guards.

Each must be analytic wherever no coordinate is beyond 1.1, or a difference would prove nothing.
"""

_CONSTANTS = """\
MIX = np.array([[0.3, 1.0, -0.5], [0.2, 0.1, 0.7], [0.9, -0.4, 0.6]])
RING = np.ones((3, 3)) - np.eye(3)"""

_VECTORS = (
    *("x", "x", "(x - 1.0)", "(x - x[::-1])", "(MIX @ x)", "(x - np.mean(x))", "np.sin(x)"),
    *("(x * x[0])", "(x - np.roll(x, 1))"),
)
_SCALARS = ("x[0]", "x[1]", "(x[0] - x[1])", "(x[2] - 1.0)", "np.sum(x)", "(x[0] * x[2])")
_MATRICES = (
    *("np.diag({v})", "(MIX * {v})", "np.outer({v}, {v})", "(RING * {s})"),
    "(np.outer({v}, MIX[0]) + np.diag({v}))",
)
_LENGTHS = (
    *("np.linalg.norm({v})", "abs({s})", "np.hypot({s}, {s})", "np.sqrt(np.sum({v} ** 2))"),
    *("math.hypot({s}, {s})", "math.sqrt({s} ** 2 + {s} ** 2)", "np.std({v})", "math.fabs({s})"),
    *("np.linalg.norm({m})", "abs({s} + 1j * {s})", "({s} ** 2 + {s} ** 2) ** 0.5"),
    *("np.abs({v})", "np.hypot({v}, {v})", "np.abs(np.fft.fft({v}))"),
    "np.linalg.norm({m}, axis=1)",
)
"""Each is the root of something analytic, so an even function of it is analytic too."""
_EVEN_FUNCTIONS = (
    *("r**2", "r**2", "r * r", "np.square(r)", "r**2.0", "r**4", "np.exp(-(r**2) / 4)"),
    *("(0.5 * r) ** 2", "0.5 * r * r", "np.sqrt(1.0 + r**2)", "np.cos(r)", "np.sinc(r / 3)"),
)
_GUARDED = (
    *("np.logaddexp({s}, {s})", "np.sum(np.logaddexp(0.0, {v}))", "np.logaddexp2({s}, {s})"),
    *("np.prod({v})", "np.sum(np.prod({m}, axis=0))", "np.cumprod({v}) @ MIX[1]"),
    *("np.sum(np.sinc({v}))", "np.linalg.det({m})", "np.linalg.det(RING + np.eye(3) + {m})"),
    *("np.var({v})", "np.sum({v} ** np.arange(3))", "np.polyval(MIX[0], {s})"),
    "np.sum(np.maximum({v}, -9.0) ** 2)",
    "np.max(x) + np.log(np.sum(np.exp(x - np.max(x))))",
    "np.maximum(x[0], x[1]) * np.minimum(x[0], x[1])",
    "np.sum(np.maximum(x, 0.0) + np.log1p(np.exp(-np.abs(x))))",
    "np.sum(np.sort({v}) ** 3)",
)
_SPECTRAL = (
    "w, q = np.linalg.eigh({symmetric})\n{t} = np.sum(MIX * ((q * {of_w}) @ q.T))",
    "w, q = np.linalg.eigh({symmetric})\n{t} = (q @ np.diag({of_w}) @ q.T)[0, {column}]",
    "w = np.linalg.eigvalsh({symmetric})\n{t} = np.sum({of_w})",
    "q, w, z = np.linalg.svd({regular})\n{t} = np.sum(MIX * (q @ z))",
    "w = np.linalg.svd({regular}, compute_uv=False)\n{t} = np.sum(np.log(w) ** 2)",
)
_OF_SPECTRUM = ("np.exp(w / 4)", "w**3", "np.log(1.0 + w**2)", "(1.0 / (1.0 + np.exp(w)))")
_COMBINATIONS = ("{t}", "{t}", "{t} * (1.0 + {s})", "np.sin(0.2 * {t} + {s})")

POINTS = (
    *((0.0, 0.0, 0.0), (1.0, 1.0, 1.0), (0.0, 1.0, 0.0), (0.5, 0.5, 1.0), (0.0, 0.0, 1.0)),
    *((0.0, -0.7, 0.4), (1e-9, -2e-9, 0.0), (1.0, 1.0 + 1e-12, 1.0), (0.3, -0.6, 0.8)),
)
"""Zeros, ties, points that are nearly so, and an ordinary one."""


def smooth_program(w):
    terms = []
    for _ in range(w.pick(1, 1, 2)):
        name, kind = w.name("t"), w.between(0, 4)
        if kind < 2:
            w.line(f"r = {_filled(w, _LENGTHS)}\n{name} = np.sum({w.pick(*_EVEN_FUNCTIONS)})")
        elif kind < 4:
            w.line(f"{name} = {_filled(w, _GUARDED)}")
        else:
            _spectral(w, name)
        terms.append(_filled(w, _COMBINATIONS, t=lambda name=name: name))
    w.line(f"return {' + '.join(terms)}")
    return _CONSTANTS, "\n".join(["def f(x):", *w.lines])


def _spectral(w, name):
    w.line(f"m = {_filled(w, _MATRICES)}")
    base = w.pick("np.eye(3)", "RING", "0.0", "np.diag([1.0, 1.0, 2.0])")
    statements = _filled(
        w,
        _SPECTRAL,
        t=lambda: name,
        symmetric=lambda: f"{base} + 0.25 * (m + m.T)",
        regular=lambda: "np.eye(3) + 0.3 * np.tanh(m)",  # The second term's norm is below 0.9.
        of_w=lambda: w.pick(*_OF_SPECTRUM),
        column=lambda: w.pick(0, 1),
    )
    w.line(statements)


def _filled(w, templates, **makers):
    return w.fill(
        *templates,
        v=lambda: w.pick(*_VECTORS),
        s=lambda: w.pick(*_SCALARS),
        m=lambda: _filled(w, _MATRICES),
        **makers,
    )
