"""Samples a hierarchical model by Hamiltonian Monte Carlo, compiled whole.

The chain, its tuning, the integrator and the gradient are one compiled call. The data are the
effects of coaching in eight schools (Rubin, 1981). Random numbers are drawn beforehand.
"""

import math

import numpy as np
from support import panels, parse_options

import anfora

EFFECTS = np.array([28.0, 8.0, -3.0, 7.0, -1.0, 1.0, 18.0, 12.0])
ERRORS = np.array([15.0, 10.0, 16.0, 11.0, 9.0, 11.0, 10.0, 18.0])
PRIOR_SCALE, LEAPS, WANTED_ACCEPTANCE = 5.0, 12, 0.85


def energy(position):
    """Minus the log posterior, with a normal prior on the mean and a half-Cauchy on the spread."""
    mean, spread, offsets = PRIOR_SCALE * position[0], np.exp(position[1]), position[2:]
    residuals = (EFFECTS - mean - spread * offsets) / ERRORS
    squares = position[0] ** 2 + offsets @ offsets + residuals @ residuals
    return squares / 2 + np.log1p((spread / PRIOR_SCALE) ** 2) - position[1]


def leapfrog(position, momentum, step):
    for _ in range(LEAPS):
        position = position + step / 2 * momentum
        momentum = momentum - step * anfora.grad(energy)(position)
        position = position + step / 2 * momentum
    return position, momentum


@anfora.jit
def sample(momenta, uniforms, warmup):
    position, step, chain = np.zeros(momenta.shape[1]), 0.1, np.empty_like(momenta)
    for n, (momentum, (jitter, coin)) in enumerate(zip(momenta, uniforms, strict=True)):
        proposal, final = leapfrog(position, momentum, step * (0.5 + jitter))
        gain = energy(position) - energy(proposal) + (momentum @ momentum - final @ final) / 2
        chance = math.exp(min(gain, 0.0)) if math.isfinite(gain) else 0.0
        if coin < chance:
            position = proposal
        if n < warmup:
            step *= math.exp((chance - WANTED_ACCEPTANCE) / math.sqrt(n + 10))
        chain[n] = position
        if 5 * (n + 1) % len(chain) < 5:
            print(f"{100 * (n + 1) // len(chain):3}% of the draws, with steps of {step:.3f}")
    return chain[warmup:]


def main(argv=None):
    options = parse_options(__file__, __doc__, argv, draws=200_000, warmup=1000)
    generator, count = np.random.default_rng(0), options.warmup + options.draws
    momenta = generator.standard_normal((count, 2 + len(EFFECTS)))
    chain = sample(momenta, generator.random((count, 2)), options.warmup)
    mean, spread = PRIOR_SCALE * chain[:, 0], np.exp(chain[:, 1])
    print(f"mean effect {mean.mean():.2f} +- {mean.std():.2f}")
    print(f"spread between schools {spread.mean():.2f} +- {spread.std():.2f}")
    effects = mean[:, None] + spread[:, None] * chain[:, 2:]
    with panels(options.plot, 2) as (joint, schools):
        joint.hist2d(mean, spread, bins=60, range=[[-8, 16], [0, 15]], cmap="Blues")
        joint.set(xlabel="mean effect", ylabel="spread between schools")
        places = np.arange(1, len(EFFECTS) + 1)
        schools.errorbar(places - 0.1, EFFECTS, ERRORS, fmt="o", label="measured")
        schools.errorbar(places + 0.1, effects.mean(0), effects.std(0), fmt="o", label="posterior")
        schools.set(xlabel="school", ylabel="effect", xticks=places)
        schools.legend()
    return mean, spread


if __name__ == "__main__":
    main()
