"""Mends a likelihood that overflows, with a rewrite rule and no change to its source.

`log(1 + exp(x))` is infinite above 709, and zero below -37. The rule puts `logaddexp` in its place
before the derivative is taken, so the gradient is mended too.
"""

import numpy as np
from scipy.optimize import minimize
from support import panels, parse_options

import anfora
from anfora import opt
from anfora.ir import ops
from anfora.opt import X


@opt.rule(ops.log[ops.add[ops.exp[X], 1]])
def stable_softplus(node, x):
    """log(1 + exp(x))  ->  logaddexp(x, 0)"""
    return ops.logaddexp(x, 0.0)


def logistic_loss(line, incomes, defaults):
    """As a textbook has it."""
    odds = line[0] + line[1] * incomes
    return np.mean(np.log(1 + np.exp(odds)) - defaults * odds)


def main(argv=None):
    options = parse_options(__file__, __doc__, argv, loans=5000)
    generator = np.random.default_rng(0)
    incomes = generator.lognormal(4, 1, options.loans)
    data = incomes, generator.logistic(size=options.loans) < 2 - 0.05 * incomes
    objectives = {
        "as written": anfora.value_and_grad(logistic_loss),
        "with the rule": anfora.value_and_grad(anfora.jit(logistic_loss, rules=[stable_softplus])),
    }
    start, slopes, first_losses = np.array([0.0, 1.0]), np.linspace(-0.5, 1, 151), []
    with panels(options.plot) as axes:
        for (name, objective), width in zip(objectives.items(), (6, 2), strict=True):
            loss, gradient = objective(start, *data)
            first_losses.append(loss)
            print(f"{name:14} the first loss is {loss:.2f}, with gradient {gradient.round(2)}")
            losses = [objective(np.array([2.0, slope]), *data)[0] for slope in slopes]
            axes.plot(slopes, losses, label=name, linewidth=width)
        axes.set(xlabel="slope", ylabel="loss, where it is finite")
        axes.legend()
    line = minimize(objectives["with the rule"], start, data, jac=True).x
    print(f"The fit gives {line.round(3)}. The data were drawn with 2 and -0.05.")
    return first_losses, line


if __name__ == "__main__":
    main()
