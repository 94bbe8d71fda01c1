"""Population pharmacokinetics of an oral drug with saturable elimination: penalised misfit of
the blood levels in patients' charts, with two random effects for each patient."""

import math

import numpy as np

KIND = "loops"
MAX_STEP = 0.5  # hours


def advance(gut, body, hours, ka, vmax, km):
    steps = math.ceil(hours / MAX_STEP)
    h = hours / steps
    for _ in range(steps):
        half = body + 0.5 * h * (ka * gut - vmax * body / (km + body))
        gut_half = gut * math.exp(-0.5 * ka * h)
        body += h * (ka * gut_half - vmax * half / (km + half))
        gut *= math.exp(-ka * h)
    return gut, body


def objective(params, weights, charts):
    ka, vmax, km, volume, sigma = np.exp(params["typical"])
    total = 0.0
    for weight, chart, eta in zip(weights, charts, params["effects"], strict=True):
        litres = volume * weight * math.exp(eta[0])
        capacity = vmax * (weight / 70) ** 0.75 * math.exp(eta[1])
        gut = body = now = 0.0
        for time, kind, amount in chart:
            if time > now:
                gut, body = advance(gut, body, time - now, ka, capacity, km * litres)
                now = time
            if kind == "dose":
                gut += amount
            else:
                total += 0.5 * (math.log(body / litres / amount) / sigma) ** 2 + math.log(sigma)
        total += 0.5 * (eta[0] ** 2 + eta[1] ** 2) / 0.3**2
    return total / len(charts)


def make_args(size):
    rng = np.random.default_rng(301)
    patients, most_days = (4, 3) if size == "small" else (300, 14)
    charts = []
    for days in rng.integers(2, most_days + 1, patients).tolist():
        doses = [(12.0 * k, "dose", float(rng.choice([150, 200]))) for k in range(2 * days)]
        times = rng.uniform(2, 24 * days, days + 1).tolist()
        charts.append(sorted(doses + [(t, "level", rng.lognormal(1.7, 0.3)) for t in times]))
    params = {
        "typical": np.log([0.4, 19.0, 4.5, 0.7, 0.25]),
        "effects": rng.normal(0, 0.2, (patients, 2)),
    }
    return params, rng.uniform(50, 100, patients).tolist(), charts
