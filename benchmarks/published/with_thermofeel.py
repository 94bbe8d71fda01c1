"""thermofeel: sensitivities of outdoor heat stress, and the set points of an office."""

import numpy as np
import thermofeel as tf

SUN = np.sin(np.linspace(0.5, 2.6, 8))
AIR = 297.0 + 8.0 * SUN
DEWPOINT = 289.0 + 2.0 * SUN
WIND = 1.5 + 1.8 * SUN


def square_heat_stress(design):
    shade, albedo, shelter = design
    direct = 650.0 * SUN * (1.0 - shade)
    total = direct + 140.0 * SUN
    radiant = tf.calculate_mean_radiant_temperature(
        ssrd=total,
        ssr=(1.0 - albedo) * total,
        dsrp=direct / SUN,
        strd=np.full(8, 390.0),
        fdir=direct,
        strr=-60.0 - 50.0 * SUN,
        cossza=SUN,
    )
    utci = tf.calculate_utci(AIR, shelter * WIND, radiant, td_k=DEWPOINT)
    return np.mean(tf.kelvin_to_celsius(utci))


def worker_exposure(air):
    wbgt = tf.calculate_wbgt(air, air + 22.0 * SUN, WIND, DEWPOINT)
    return np.mean(tf.kelvin_to_celsius(wbgt))


def office_dissatisfaction(p, wall_offsets):
    vote = tf.calculate_pmv(p[0], p[0] + wall_offsets, p[1], rh=p[2], met=1.2, clo=p[3])
    return np.mean(tf.calculate_ppd(vote))


GRAD_CASES = [
    (square_heat_stress, lambda: (np.array([0.35, 0.25, 0.8]),), None),
    (worker_exposure, lambda: (AIR.copy(),), None),
    (
        office_dissatisfaction,
        lambda: (np.array([298.5, 0.15, 50.0, 0.65]), np.array([-1.0, 0.5, 3.0])),
        None,
    ),
]
