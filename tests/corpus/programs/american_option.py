"""Price a small book of American and European options on a binomial tree."""

import math
from collections import namedtuple
from enum import Enum

Market = namedtuple("Market", "spot rate vol dividend")


class Kind(Enum):
    CALL = 1
    PUT = -1


def tree_price(market, strike, expiry, kind, american=True, steps=30):
    dt = expiry / steps
    up = math.exp(market.vol * math.sqrt(dt))
    down = 1 / up
    p = (math.exp((market.rate - market.dividend) * dt) - down) / (up - down)
    if not 0 < p < 1:
        raise ValueError(f"risk-neutral probability {p:.4f} is out of range; use more steps")
    discount = math.exp(-market.rate * dt)

    def payoff(i, j):
        return max(kind.value * (market.spot * up**j * down ** (i - j) - strike), 0)

    values = [payoff(steps, j) for j in range(steps + 1)]
    for i in reversed(range(steps)):
        values = [discount * (p * hi + (1 - p) * lo) for lo, hi in zip(values, values[1:])]
        if american:
            for j in range(i + 1):
                values[j] = max(values[j], payoff(i, j))
    return values[0]


def objective(market, book):
    return sum(quantity * tree_price(market, **terms) for quantity, terms in book)


def make_args():
    book = [
        (2, dict(strike=105.0, expiry=1.0, kind=Kind.PUT)),
        (-1, dict(strike=95.0, expiry=0.5, kind=Kind.CALL, american=False)),
    ]
    return Market(spot=100.0, rate=0.04, vol=0.25, dividend=0.01), book
