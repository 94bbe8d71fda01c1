"""Writes the coefficients of the inline math functions. Run it after changing a fit.

Each polynomial is a weighted least-squares fit at Chebyshev nodes, which is nearly minimax, and has
the lowest degree that meets its tolerance.
"""

import textwrap
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import mpmath as mp
import numpy as np

TARGET = Path(__file__).parents[1] / "src/anfora/llvm/vector_math/coefficients.py"
NODES = 80
mp.mp.dps = 80
DIGAMMA_ZERO = mp.findroot(mp.digamma, 1.5)
Function = Callable[[mp.mpf], mp.mpf]


@dataclass
class Fit:
    meaning: str
    low: float
    high: float
    target: Function
    weight: Function
    """The relative error of the finished function, for a unit of error in the polynomial."""
    variable: Function = lambda x: x
    tolerance: float = 0.4
    """As a share of the unit roundoff."""
    dtypes: tuple[type, ...] = (np.float32, np.float64)

    def coefficients(self, dtype: type) -> list[float]:
        angles = (mp.pi * (n + 0.5) / NODES for n in range(NODES))
        points = [self.low + (self.high - self.low) * (1 + mp.cos(a)) / 2 for a in angles]
        weights = [abs(self.weight(x)) for x in points]
        wanted = [w * self.target(x) for w, x in zip(weights, points, strict=True)]
        columns = [weights]
        while max(map(abs, _solve(columns, wanted)[1])) > self.tolerance * np.finfo(dtype).epsneg:
            columns.append([c * self.variable(x) for c, x in zip(columns[-1], points, strict=True)])
        rounded = []
        while columns:  # The higher coefficients make up for the rounding of the lower ones.
            rounded.append(float(dtype(float(_solve(columns, wanted)[0][0]))))
            wanted = [w - rounded[-1] * c for w, c in zip(wanted, columns.pop(0), strict=True)]
        return [float(str(dtype(c))) for c in rounded]


def _solve(columns: list[list[mp.mpf]], wanted: list[mp.mpf]) -> tuple[mp.matrix, mp.matrix]:
    """The least-squares solution, and its residuals."""
    rows, right = mp.matrix(columns), mp.matrix(wanted)
    solution = mp.lu_solve(rows * rows.T, rows * right)
    return solution, rows.T * solution - right


def _odd_tail(name: str, function: Function, high: float) -> Fit:
    return Fit(
        f"({name}(x) - x) / x**3 in x**2",
        *(0, high),
        lambda x: (function(x) - x) / x**3,
        lambda x: x**3 / function(x),
        lambda x: x * x,
    )


def _erfcx(x: mp.mpf) -> mp.mpf:
    return mp.erfc(x) * mp.exp(x * x)


def _stirling(x: mp.mpf) -> mp.mpf:
    return (x - 0.5) * mp.log(x) - x + mp.log(2 * mp.pi) / 2


FITS = {
    "EXP": Fit(
        "(exp(x) - 1 - x) / x**2 in x",
        *(-0.347, 0.347),
        lambda x: (mp.expm1(x) - x) / x**2,
        lambda x: x**2 / mp.expm1(x),
    ),
    "EXP2": Fit("(2**x - 1) / x in x", -0.5, 0.5, lambda x: (2**x - 1) / x, lambda x: x / 2**x),
    "LOG": Fit(
        "(2 atanh(x) - 2 x) / x**3 in x**2",
        *(0, 0.1716),
        lambda x: 2 * (mp.atanh(x) - x) / x**3,
        lambda x: x**2 / 2,
        lambda x: x * x,
    ),
    "LONG_LOG": Fit(
        "(2 atanh(x) - 2 x - 2 x**3 / 3) / x**5 in x**2",
        *(0, 0.1716),
        lambda x: 2 * (mp.atanh(x) - x - x**3 / 3) / x**5,
        lambda x: x**4 / 2,
        lambda x: x * x,
        tolerance=2**-11,
        dtypes=(np.float64,),
    ),
    "SHORT_LOG2": Fit(
        "2 atanh(x) / log(2) / x in x**2",
        *(0, 0.1716),
        lambda x: 2 * mp.atanh(x) / mp.log(2) / x,
        lambda x: mp.log(2) / 2,
        lambda x: x * x,
        tolerance=2**20,
        dtypes=(np.float64,),
    ),
    "SHORT_EXP2": Fit(
        "2**x in x",
        *(-0.5, 0.5),
        lambda x: 2**x,
        lambda x: 2**-x,
        tolerance=2**25,
        dtypes=(np.float64,),
    ),
    "SIN": _odd_tail("sin", mp.sin, 0.8),
    "COS": Fit(
        "(cos(x) - 1) / x**2 in x**2",
        *(0, 0.8),
        lambda x: (mp.cos(x) - 1) / x**2,
        lambda x: x**2 / mp.cos(x),
        lambda x: x * x,
    ),
    "ATAN": _odd_tail("atan", mp.atan, 0.4143),
    "ASIN": _odd_tail("asin", mp.asin, 0.5),
    "ERF": Fit(
        "((1 - erfcx(x)) / x - 2 / sqrt(pi)) / t in t = x / (x + 3)",
        *(0, 6),
        lambda x: ((1 - _erfcx(x)) / x - 2 / mp.sqrt(mp.pi)) * (x + 3) / x,
        lambda x: mp.exp(-x * x) * x * x / (x + 3) / mp.erf(x),
        lambda x: x / (x + 3),
    ),
    "ERFC": Fit(
        "(1 / erfcx(x) - 1) / x in (x - 3) / (x + 3)",
        *(0, 28),
        lambda x: (1 / _erfcx(x) - 1) / x,
        lambda x: x * _erfcx(x),
        lambda x: (x - 3) / (x + 3),
        tolerance=0.2,
    ),
    "LGAMMA": Fit(
        "(x - 1) (x - 2) / lgamma(x) in (x - 1.5) / (x + 1.5)",
        *(0.75, 4),
        lambda x: (x - 1) * (x - 2) / mp.loggamma(x),
        lambda x: mp.loggamma(x) / (x - 1) / (x - 2),
        lambda x: (x - 1.5) / (x + 1.5),
        tolerance=0.2,
    ),
    "STIRLING": Fit(
        "(lgamma(1 / x) - Stirling's formula) / x in x**2",
        *(0, 0.25),
        lambda x: (mp.loggamma(1 / x) - _stirling(1 / x)) / x,
        lambda x: x / mp.loggamma(1 / x),
        lambda x: x * x,
        tolerance=0.2,
    ),
    "DIGAMMA": Fit(
        "d / digamma(x) in (d - 0.5) / (d + 3.5), with d = x less the zero",
        *(1, 4),
        lambda x: (x - DIGAMMA_ZERO) / mp.digamma(x),
        lambda x: mp.digamma(x) / (x - DIGAMMA_ZERO),
        lambda x: (x - DIGAMMA_ZERO - 0.5) / (x - DIGAMMA_ZERO + 3.5),
    ),
    "DIGAMMA_TAIL": Fit(
        "(digamma(1 / x) + log(x) + x / 2) / x**2 in x**2",
        *(0, 0.25),
        lambda x: (mp.digamma(1 / x) + mp.log(x) + x / 2) / x**2,
        lambda x: x**2 / mp.digamma(1 / x),
        lambda x: x * x,
    ),
}


def main() -> None:
    lines = ['"""Polynomials by type, lowest degree first. Made by tools/fit_polynomials.py."""']
    lines += ["", "# fmt: off"]
    for name, fit in FITS.items():
        lines += [f"# {fit.meaning}, for x from {fit.low} to {fit.high}", f"{name} = {{"]
        for dtype in fit.dtypes:
            numbers = " ".join(f"{c!r}," for c in fit.coefficients(dtype))
            rows = textwrap.wrap(numbers, 92, break_on_hyphens=False)
            key = "float" if dtype is np.float32 else "double"
            lines += [f'    "{key}": (', *(" " * 8 + row for row in rows), "    ),"]
        lines.append("}")
    TARGET.write_text("\n".join(lines) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
