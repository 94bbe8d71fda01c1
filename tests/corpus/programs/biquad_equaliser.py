"""Fit a cascade of peaking filters to a target response while limiting ringing."""

import math

import numpy as np


def peaking(freq_khz, gain_db, q, fs=48.0):
    A = 10 ** (gain_db / 40)
    w0 = math.tau * freq_khz / fs
    alpha = math.sin(w0) / (2 * q)
    b = np.array([1 + alpha * A, -2 * math.cos(w0), 1 - alpha * A])
    a = np.array([1 + alpha / A, -2 * math.cos(w0), 1 - alpha / A])
    return b / a[0], a / a[0]


def run_filter(b, a, signal):
    s1 = s2 = 0
    out = []
    for x in signal:
        y = b[0] * x + s1
        s1, s2 = b[1] * x - a[1] * y + s2, b[2] * x - a[2] * y
        out.append(y)
    return out


def simulate(bands, freqs, target_db, n=64):
    z = np.exp(2j * np.pi * freqs / 48.0)
    num = den = [1.0]
    impulse = [1.0] + [0.0] * (n - 1)
    for b, a in (peaking(**band) for band in bands):
        num, den = np.convolve(num, b), np.convolve(den, a)
        impulse = run_filter(b, a, impulse)
    H = np.polyval(num, z) / np.polyval(den, z)
    phase = np.unwrap(np.angle(np.fft.rfft(impulse)))
    return {
        "error_db": 20 * np.log10(abs(H)) - target_db,
        "delay": -np.gradient(phase),
        "impulse": impulse,
    }


def objective(bands, freqs, target_db):
    out = simulate(bands, freqs, target_db)
    return (
        np.mean(out["error_db"] ** 2) + out["delay"].std() + sum(v * v for v in out["impulse"][16:])
    )


def make_args():
    bands = [
        {"freq_khz": 2.0, "gain_db": 3.0, "q": 0.9},
        {"freq_khz": 7.5, "gain_db": -4.0, "q": 1.6},
    ]
    freqs = np.logspace(-0.5, 1.2, 24)
    return bands, freqs, np.interp(freqs, [0.3, 2.5, 8, 16], [0, 4, -3, 0])
