"""waveresponse: fit a sea spectrum, and find a vessel's heave and its crane tip's motion."""

import numpy as np
import waveresponse as wr

FREQUENCIES = np.linspace(0.25, 1.8, 24)
DIRECTIONS = np.linspace(0.0, 360.0, 12, endpoint=False)
BUOY = 2.1 * np.exp(-(((FREQUENCIES - 0.68) / 0.14) ** 2)) + 0.02


def sea(height, period):
    _, density = wr.JONSWAP(FREQUENCIES)(height, period, gamma=2.0)
    return wr.WaveSpectrum.from_spectrum1d(
        FREQUENCIES,
        DIRECTIONS,
        density,
        wr.CosineFullSpreading(s=3, degrees=True),
        40.0,
        degrees=True,
    )


def oscillator(natural, damping, by_direction):
    ratio = FREQUENCIES / natural
    transfer = np.exp(-(FREQUENCIES**2)) / (1.0 - ratio**2 + 2j * damping * ratio)
    return wr.RAO(FREQUENCIES, DIRECTIONS, np.outer(transfer, by_direction), degrees=True)


def spectrum_fit(p):
    _, density = wr.JONSWAP(FREQUENCIES)(p[0], p[1], gamma=p[2])
    return np.sum((density - BUOY) ** 2)


def heave_deviation(p):
    height, period, natural, damping = p
    heave = oscillator(natural, damping, 1.0 - 0.3 * np.cos(np.radians(DIRECTIONS)) ** 2)
    return wr.calculate_response(heave, sea(height, period), 15.0, heading_degrees=True).std()


def crane_tip_deviation(offset):
    heave = oscillator(0.8, 0.2, np.ones(12))
    roll = oscillator(0.5, 0.08, 0.03j * np.sin(np.radians(DIRECTIONS)))
    pitch = oscillator(0.9, 0.25, 0.02j * np.cos(np.radians(DIRECTIONS)))
    tip = wr.rigid_transform_heave(np.array([offset[0], offset[1], 12.0]), heave, roll, pitch)
    return wr.calculate_response(tip, sea(3.0, 9.0), 15.0, heading_degrees=True).std()


GRAD_CASES = [
    (spectrum_fit, lambda: (np.array([3.0, 9.0, 2.5]),), None),
    (heave_deviation, lambda: (np.array([3.0, 9.0, 0.8, 0.2]),), None),
    (crane_tip_deviation, lambda: (np.array([-25.0, 14.0]),), None),
]
