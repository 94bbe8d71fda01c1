"""Prices Asian call options by Monte Carlo, with their sensitivities to the market.

Each path is differentiated by itself, so the sensitivities have standard errors too. The option
on the geometric mean has a formula, which checks the method.
"""

import math
from dataclasses import astuple, dataclass, replace

import numpy as np
from scipy.special import ndtr
from support import panels, parse_options

import anfora

STRIKE, YEARS, FIXINGS = 100.0, 1.0, 12
NAMES = ("price", "delta", "vega", "rho")


@dataclass
class Market:
    spot: float = 100.0
    volatility: float = 0.25
    rate: float = 0.04


def payoff(market, shocks, mean):
    """Of one path, discounted."""
    dt, price, prices = YEARS / len(shocks), market.spot, np.empty(len(shocks))
    drift = (market.rate - market.volatility**2 / 2) * dt
    for n, shock in enumerate(shocks):
        price *= math.exp(drift + market.volatility * math.sqrt(dt) * shock)
        prices[n] = price
    average = prices.mean() if mean == "arithmetic" else np.exp(np.log(prices).mean())
    return math.exp(-market.rate * YEARS) * max(average - STRIKE, 0.0)


def geometric_price(market):
    """The logarithm of the geometric mean is normal."""
    n, square = FIXINGS, market.volatility**2
    centre = math.log(market.spot) + (market.rate - square / 2) * YEARS * (n + 1) / (2 * n)
    spread = math.sqrt(square * YEARS * (n + 1) * (2 * n + 1) / (6 * n * n))
    distance = (centre - math.log(STRIKE)) / spread
    above = math.exp(centre + spread**2 / 2) * ndtr(distance + spread)
    return math.exp(-market.rate * YEARS) * (above - STRIKE * ndtr(distance))


on_each_path = anfora.vmap(anfora.value_and_grad(payoff), in_axes=(None, 0, None))


def estimate(market, shocks, mean):
    """The price and the sensitivities, and their standard errors."""
    payoffs, slopes = on_each_path(market, shocks, mean)
    samples = np.array([payoffs, *astuple(slopes)])
    return samples.mean(axis=1), samples.std(axis=1) / math.sqrt(len(shocks))


def main(argv=None):
    options = parse_options(__file__, __doc__, argv, paths=200_000)
    market, shocks = Market(), np.random.default_rng(0).standard_normal((options.paths, FIXINGS))
    estimates = {mean: estimate(market, shocks, mean) for mean in ("arithmetic", "geometric")}
    price, slopes = anfora.value_and_grad(geometric_price)(market)
    exact = np.array([price, *astuple(slopes)])
    print(f"{'':12}" + "".join(f"{name:>9}{'':10}" for name in NAMES))
    for mean, columns in estimates.items():
        print(f"{mean:12}" + "".join(f"{x:9.4f} +- {e:6.4f}" for x, e in np.transpose(columns)))
    print(f"{'its formula':12}" + "".join(f"{x:9.4f}{'':10}" for x in exact))

    spots = np.linspace(70, 130, 13)
    curves = [estimate(replace(market, spot=float(s)), shocks, "arithmetic") for s in spots]
    with panels(options.plot, 3) as all_axes:
        for axes, name, (values, errors) in zip(
            all_axes, NAMES[1:], np.transpose(curves)[1:], strict=True
        ):
            axes.errorbar(spots, values, 2 * errors, marker=".")
            axes.set(title=name, xlabel="spot price")
    return *estimates["geometric"], exact


if __name__ == "__main__":
    main()
