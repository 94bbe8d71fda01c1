"""Full waveform misfit of a blocky velocity model: each shot is propagated by finite differences
of the acoustic wave equation, with a free surface above and absorbing sponges elsewhere."""

import numpy as np

KIND = "arrays"
SPACING, DT, BLOCK = 10.0, 0.0015, 3
RECEIVER_DEPTH, SOURCE_DEPTH = 2, 3


def ricker(steps, frequency):
    arg = (np.pi * frequency * (np.arange(steps) * DT - 1 / frequency)) ** 2
    return (1 - 2 * arg) * np.exp(-arg)


def sponge(nz, nx):
    taper = np.ones((nz, nx))
    width = nx // 8
    for i in range(width):
        factor = np.exp(-((0.3 * (width - i) / width) ** 2))
        taper[:, i] *= factor
        taper[:, -1 - i] *= factor
        taper[-1 - i, :] *= factor
    return taper


def shoot(velocity, source, wavelet):
    courant2 = (velocity * DT / SPACING) ** 2
    taper = sponge(*velocity.shape)
    old, now = np.zeros_like(velocity), np.zeros_like(velocity)
    laplacian = np.zeros_like(velocity)
    traces = []
    for amplitude in wavelet:
        laplacian[1:-1, 1:-1] = (
            now[2:, 1:-1] + now[:-2, 1:-1] + now[1:-1, 2:] + now[1:-1, :-2] - 4 * now[1:-1, 1:-1]
        )
        new = 2 * now - old + courant2 * laplacian
        new[SOURCE_DEPTH, source] += amplitude
        old, now = now * taper, new * taper
        traces.append(now[RECEIVER_DEPTH, 2:-2:2].copy())
    return np.array(traces)


def gridded(km_per_second):
    return 1000 * km_per_second.repeat(BLOCK, axis=0).repeat(BLOCK, axis=1)


def objective(params, sources, wavelet, gathers):
    velocity = gridded(params)
    misfit = 0.0
    for source, observed in zip(sources, gathers):
        misfit += 0.5 * np.sum((shoot(velocity, source, wavelet) - observed) ** 2)
    variation = np.sqrt(np.diff(params, axis=1) ** 2 + 1e-3).mean()
    return misfit + 0.1 * variation


def make_args(size):
    rng = np.random.default_rng(502)
    rows, columns, steps, shots = (5, 8, 70, 2) if size == "small" else (30, 60, 700, 6)
    start = np.linspace(1.6, 3.2, rows)[:, None] + rng.normal(0, 0.02, (rows, columns))
    truth = start.copy()
    truth[rows // 4 : rows // 2, columns // 3 : 2 * columns // 3] += 0.4
    sources = [columns * BLOCK * (k + 1) // (shots + 1) for k in range(shots)]
    wavelet = ricker(steps, 20.0)
    return start, sources, wavelet, np.array([shoot(gridded(truth), s, wavelet) for s in sources])
