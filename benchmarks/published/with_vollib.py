"""vollib: fit a volatility smile, and find sensitivities of implied volatility and a hedge."""

import numpy as np
from vollib.black_scholes.greeks.analytical import delta, vega
from vollib.black_scholes.implied_volatility import implied_volatility
from vollib.black_scholes_merton import black_scholes_merton

STRIKES = np.array([85.0, 92.0, 98.0, 103.0, 110.0, 120.0])
QUOTES = np.array([17.4, 11.7, 7.5, 4.8, 2.3, 0.6])
BOOK = [("c", 105.0, 0.25, 40.0), ("p", 95.0, 0.5, -25.0), ("c", 115.0, 1.0, -30.0)]


def smile_fit(p, spot):
    cost = 0.0
    for strike, quote in zip(STRIKES, QUOTES):
        moneyness = np.log(strike / spot)
        sigma = p[0] + p[1] * moneyness + p[2] * moneyness**2
        cost += (black_scholes_merton("c", spot, strike, 0.5, 0.03, sigma, p[3]) - quote) ** 2
    return cost


def implied_from_quote(p, strike):
    return implied_volatility(p[0], p[1], strike, p[2], p[3], "p")


def book_exposure(market):
    spot, rate, sigma = market
    net_delta = sum(n * delta(flag, spot, k, t, rate, sigma) for flag, k, t, n in BOOK)
    net_vega = sum(n * vega(flag, spot, k, t, rate, sigma) for flag, k, t, n in BOOK)
    return net_delta**2 + net_vega**2


GRAD_CASES = [
    (smile_fit, lambda: (np.array([0.21, -0.15, 0.4, 0.012]), 100.0), None),
    (implied_from_quote, lambda: (np.array([3.4, 100.0, 0.5, 0.03]), 95.0), None),
    (book_exposure, lambda: (np.array([100.0, 0.03, 0.22]),), None),
]
