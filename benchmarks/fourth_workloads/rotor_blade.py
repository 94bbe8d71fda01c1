"""Mean power of a wind turbine over a Rayleigh wind climate, less a penalty on the root bending
moment, as a function of its blades' chord and twist, by blade element momentum theory."""

import math

import numpy as np

KIND = "loops"
BLADES, TIP, HUB, AIR = 3, 40.0, 4.0, 1.225


def aerofoil(alpha):
    stalled = 1 / (1 + math.exp(-25 * (alpha - 0.25)))
    lift = (1 - stalled) * (0.3 + 5.7 * alpha) + stalled * 1.1 * math.sin(2 * alpha)
    return lift, 0.008 + 0.1 * alpha**2 + stalled * 1.6 * math.sin(alpha) ** 2


def element_loads(radius, chord, twist, wind, spin):
    solidity = BLADES * chord / (2 * math.pi * radius)
    axial, swirl = 0.2, 0.0
    for _ in range(500):
        through, around = wind * (1 - axial), spin * radius * (1 + swirl)
        phi = math.atan2(through, around)
        sin, cos = math.sin(phi), math.cos(phi)
        lift, drag = aerofoil(phi - twist)
        normal, tangential = lift * cos + drag * sin, lift * sin - drag * cos
        tip_loss = 2 / math.pi * math.acos(math.exp(-BLADES * (TIP - radius) / (2 * radius * sin)))
        k = solidity * normal / (4 * tip_loss * sin**2)
        if k <= 0.25:
            new_axial = k / (1 + k)
        else:  # Spera's correction for a heavily loaded rotor.
            b = 2 + 0.6 / k
            new_axial = (b - math.sqrt(b**2 + 4 * (0.04 / k - 1))) / 2
        new_swirl = 1 / (4 * tip_loss * sin * cos / (solidity * tangential) - 1)
        if abs(new_axial - axial) + abs(new_swirl - swirl) < 1e-12:
            break
        axial += 0.7 * (new_axial - axial)
        swirl += 0.7 * (new_swirl - swirl)
    pressure = 0.5 * AIR * (through**2 + around**2) * chord
    return pressure * normal, pressure * tangential


def objective(params, radii, winds):
    width, score = (TIP - HUB) / len(radii), 0.0
    weights = winds * np.exp(-np.pi / 4 * (winds / 7.5) ** 2)
    for wind, weight in zip(winds, weights / weights.sum(), strict=True):
        spin = min(7 * wind / TIP, 1.9)
        for radius, chord, twist in zip(radii, params["chord"], params["twist"], strict=True):
            thrust, drive = element_loads(radius, chord, twist, wind, spin)
            score += weight * (BLADES * spin * drive - 0.1 * thrust) * radius * width
    return score / 1e6


def make_args(size):
    rng = np.random.default_rng(406)
    stations, speeds = (5, 3) if size == "small" else (50, 40)
    radii = HUB + (TIP - HUB) * (np.arange(stations) + 0.5) / stations
    chord = (3.6 - 2.7 * radii / TIP) * rng.uniform(0.97, 1.03, stations)
    twist = 2 / 3 * np.arctan(TIP / (7 * radii)) - 0.09
    return {"chord": chord, "twist": twist}, radii, np.linspace(4, 13, speeds)
