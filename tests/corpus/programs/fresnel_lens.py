"""Encircled energy behind an aberrated lens, by Fresnel or angular-spectrum propagation."""

import numpy as np
from numpy.fft import fft2, fftfreq, ifft2


def propagate(field, dx, wavelength, z, method="fresnel"):
    ny, nx = field.shape
    fx, fy = np.meshgrid(fftfreq(nx, d=dx), fftfreq(ny, d=dx))
    f2 = fx**2 + fy**2
    if method == "fresnel":
        H = np.exp(-1j * np.pi * wavelength * z * f2)
    elif method == "angular":
        kz = 2 * np.pi * np.sqrt(np.maximum(wavelength**-2 - f2, 0))
        H = np.exp(1j * kz * z)
    else:
        raise ValueError(f"unknown propagation method: {method}")
    return ifft2(fft2(field) * H)


def objective(coeffs, n, setup):
    dx, wavelength, focal = setup["dx"], setup["wavelength"], setup["focal"]
    y, x = np.mgrid[-n // 2 : n // 2, -n // 2 : n // 2] * dx
    r = np.hypot(x, y)
    rho, phi = r / setup["radius"], np.arctan2(y, x)
    modes = np.stack(
        [
            2 * rho**2 - 1,
            rho**2 * np.cos(2 * phi),
            (3 * rho**3 - 2 * rho) * np.sin(phi),
            6 * rho**4 - 6 * rho**2 + 1,
        ]
    )
    phase = np.tensordot(coeffs, modes, axes=1) - np.pi * r**2 / (wavelength * focal)
    field = np.exp(1j * phase)
    field[rho > 1] = 0
    out = propagate(np.pad(field, 4), dx, wavelength, focal, setup.get("method", "fresnel"))
    intensity = np.abs(out[4:-4, 4:-4]) ** 2
    return -intensity[r < 2.5 * dx].sum() / intensity.sum()


def make_args():
    setup = {"dx": 0.02, "wavelength": 6.33e-4, "focal": 20.0, "radius": 0.21}
    return np.array([0.3, -0.2, 0.15, 0.1]), 24, setup
