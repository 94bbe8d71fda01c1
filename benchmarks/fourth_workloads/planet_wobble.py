"""Likelihood of a star's radial velocities under several planets on Keplerian orbits, with an
offset and a jitter for each spectrograph."""

import math

import numpy as np

KIND = "loops"


def eccentric_anomaly(mean, e):
    anomaly = mean + 0.85 * e * math.copysign(1.0, math.sin(mean))
    while True:
        step = (anomaly - e * math.sin(anomaly) - mean) / (1 - e * math.cos(anomaly))
        anomaly -= step
        if abs(step) < 1e-12:
            return anomaly


def reflex_velocity(planet, day):
    e = planet["ecosw"] ** 2 + planet["esinw"] ** 2
    omega = math.atan2(planet["esinw"], planet["ecosw"])
    mean = (2 * math.pi * day / planet["period"] + planet["phase"]) % (2 * math.pi)
    half = eccentric_anomaly(mean, e) / 2
    true = 2 * math.atan2(math.sqrt(1 + e) * math.sin(half), math.sqrt(1 - e) * math.cos(half))
    return planet["amplitude"] * (math.cos(true + omega) + e * math.cos(omega))


def objective(params, observations):
    total = 0.0
    for day, velocity, error, instrument in observations:
        offset, jitter = params["instruments"][instrument]
        model = offset + sum(reflex_velocity(planet, day) for planet in params["planets"])
        variance = error**2 + jitter**2
        total += 0.5 * ((velocity - model) ** 2 / variance + math.log(2 * math.pi * variance))
    return total / len(observations)


def make_args(size):
    rng = np.random.default_rng(401)
    count, nights, span = (2, 30, 60) if size == "small" else (5, 8000, 4000)
    planets = [
        {
            "period": 11.3 * 2.7**k,
            "amplitude": rng.uniform(2, 9),
            "phase": rng.uniform(0, 6),
            "ecosw": rng.uniform(-0.5, 0.5),
            "esinw": rng.uniform(-0.5, 0.5),
        }
        for k in range(count)
    ]
    instruments = {"harps": (1.2, 1.5), "hires": (-0.7, 2.4), "espresso": (0.3, 0.8)}
    observations = [
        (day, rng.normal(0, 8), rng.uniform(0.5, 2), str(rng.choice(list(instruments))))
        for day in np.sort(rng.uniform(0, span, nights)).tolist()
    ]
    return {"planets": planets, "instruments": instruments}, observations
