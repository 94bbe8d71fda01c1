"""Soft minimum, over trial slip circles, of the factor of safety of a layered slope by Bishop's
simplified method, as a function of the soils, the water table and the load on the crest."""

import math

import numpy as np

KIND = "loops"
HEIGHT, RUN, WATER_WEIGHT = 12.0, 24.0, 9.81


def ground(x):
    return HEIGHT * min(max(x / RUN, 0.0), 1.0)


def cut_slices(params, circle, count):
    left, right, radius = circle
    rise = ground(right) - ground(left)
    chord = math.hypot(right - left, rise)
    setback = math.sqrt(radius**2 - chord**2 / 4) / chord
    xc = (left + right) / 2 - setback * rise
    yc = ground(left) + rise / 2 + setback * (right - left)
    width, slices = (right - left) / count, []
    for i in range(count):
        x = left + (i + 0.5) * width
        alpha = math.asin((x - xc) / radius)
        top, base = ground(x), yc - radius * math.cos(alpha)
        stress = params["surcharge"] if x > RUN else 0.0
        for soil in params["soils"]:
            bottom = max(soil["bottom"], base)
            if top > bottom:
                stress += soil["unit_weight"] * (top - bottom)
                top = bottom
            if soil["bottom"] <= base:
                break
        table = ground(x) * params["water_level"] / HEIGHT
        pore = WATER_WEIGHT * max(table - base, 0.0)
        friction = math.tan(math.radians(soil["friction"]))
        strength = (soil["cohesion"] + (stress - pore) * friction) * width
        slices.append((alpha, stress * width, strength, friction))
    return slices


def bishop(slices):
    driving = sum(weight * math.sin(alpha) for alpha, weight, _, _ in slices)
    safety, previous = 1.5, 0.0
    while abs(safety - previous) > 1e-12:
        resisting = 0.0
        for alpha, _, strength, friction in slices:
            resisting += strength / max(math.cos(alpha) + math.sin(alpha) * friction / safety, 0.2)
        previous, safety = safety, resisting / driving
    return safety


def objective(params, circles, count):
    factors = np.array([bishop(cut_slices(params, circle, count)) for circle in circles])
    lowest = factors.min()
    return lowest - np.log(np.mean(np.exp(-20 * (factors - lowest)))) / 20


def make_args(size):
    rng = np.random.default_rng(512)
    trials, count = (6, 12) if size == "small" else (2000, 50)
    keys = ("bottom", "unit_weight", "cohesion", "friction")
    rows = [(8.0, 18.0, 5.0, 32.0), (3.0, 19.0, 14.0, 25.0), (-1.5, 17.5, 20.0, 19.0)]
    soils = [dict(zip(keys, row)) for row in [*rows, (-40.0, 21.0, 10.0, 36.0)]]
    left, right = rng.uniform(-8, 4, trials), rng.uniform(22, 36, trials)
    circles = np.column_stack([left, right, (right - left) * rng.uniform(0.75, 1.3, trials)])
    return {"soils": soils, "water_level": 6.0, "surcharge": 15.0}, circles.tolist(), count
