"""Global analysis of time-resolved spectra by variable projection: a chain of first-order decays,
blurred by the instrument's response, whose spectra are eliminated by linear least squares."""

import numpy as np
from scipy import linalg, special

KIND = "dense"


def populations(rates, times, origin, width):
    t = times[:, None] - origin
    edge = special.erfc((rates * width - t / width) / np.sqrt(2))
    decays = 0.5 * np.exp(0.5 * (rates * width) ** 2 - rates * t) * edge
    mixing = np.zeros((len(rates), len(rates)))
    for species in range(len(rates)):
        for k in range(species + 1):
            others = np.delete(rates[: species + 1], k)
            mixing[k, species] = np.prod(rates[:species]) / np.prod(others - rates[k])
    artefact = np.exp(-0.5 * (t / width) ** 2)
    return np.column_stack([decays @ mixing, artefact, np.ones_like(times)])


def objective(params, times, temperatures, spectra):
    residual = 0.0
    for kelvin, origin, measured in zip(temperatures, params["origins"], spectra, strict=True):
        rates = np.exp(params["log_rates"] - params["barriers"] * (298 / kelvin - 1))
        q, r = np.linalg.qr(populations(rates, times, origin, params["width"]))
        projected = q.T @ measured
        amplitudes = linalg.solve_triangular(r, projected)
        residual += np.linalg.norm(measured - q @ projected) ** 2
        residual += 0.1 * np.sum(np.diff(amplitudes, axis=1) ** 2)
    return np.log(residual / spectra.size)


def make_args(size):
    rng = np.random.default_rng(415)
    species, delays, colours, runs = (3, 40, 8, 2) if size == "small" else (5, 1000, 1024, 12)
    times = np.concatenate([np.linspace(-1, 1, delays // 2), np.geomspace(1.05, 500, delays // 2)])
    log_rates = 0.7 - 1.5 * np.arange(species)
    centres = rng.random((species + 2, 1))
    bands = np.exp(-(((np.linspace(0, 1, colours) - centres) / 0.2) ** 2))
    clean = populations(np.exp(log_rates + 0.2), times, 0.0, 0.12) @ bands
    params = {
        "log_rates": log_rates,
        "barriers": rng.uniform(2, 4, species),
        "origins": rng.normal(0, 0.02, runs),
        "width": 0.1,
    }
    spectra = clean + rng.normal(0, 0.02, (runs, delays, colours))
    return params, times, np.linspace(275, 320, runs), spectra
