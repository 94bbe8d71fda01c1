"""pyloudnorm: balance a mix, tune an equaliser, and limit a normalised signal's peaks."""

import numpy as np
import pyloudnorm as pyln

RATE = 16000
TIMES = np.arange(RATE) / RATE
HISS = np.random.default_rng(7).normal(size=RATE)
STEMS = np.column_stack(
    [
        0.3 * np.sin(2.0 * np.pi * 110.0 * TIMES),
        0.2 * np.sin(2.0 * np.pi * 880.0 * TIMES) * np.exp(-TIMES),
        0.05 * HISS,
    ]
)
PROGRAMME = STEMS.sum(axis=1)


def mix_loudness_error(gains):
    return (pyln.Meter(RATE).integrated_loudness(STEMS @ gains) + 23.0) ** 2


def equalised_loudness(p):
    band = pyln.IIRfilter(p[0], p[1], p[2], RATE, "peaking")
    return pyln.Meter(RATE).integrated_loudness(band.apply_filter(PROGRAMME))


def normalised_peakiness(drive):
    saturated = np.tanh(drive * PROGRAMME)
    loudness = pyln.Meter(RATE).integrated_loudness(saturated)
    levelled = pyln.normalize.loudness(saturated, loudness, -16.0)
    return np.mean(levelled**8) ** 0.125


GRAD_CASES = [
    (mix_loudness_error, lambda: (np.array([[0.7, 0.6], [0.9, 0.3], [0.2, 0.8]]),), None),
    (equalised_loudness, lambda: (np.array([4.0, 1.2, 700.0]),), None),
    (normalised_peakiness, lambda: (2.5,), None),
]
