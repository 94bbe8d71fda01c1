"""Poisson deviance of a telescope's defocused broadband star images, as a function of the Zernike
coefficients of its wavefront, the pointing jitter, and each exposure's flux and sky."""

from math import factorial

import numpy as np
from numpy.fft import fft2, fftfreq, irfft2, rfft2, rfftfreq

KIND = "arrays"
OBSTRUCTION = 0.3


def zernike(n, m, rho, theta):
    radial = np.zeros_like(rho)
    high, low = (n + abs(m)) // 2, (n - abs(m)) // 2
    for k in range(low + 1):
        ways = factorial(n - k) / (factorial(k) * factorial(high - k) * factorial(low - k))
        radial += (-1) ** k * ways * rho ** (n - 2 * k)
    if m == 0:
        return np.sqrt(n + 1) * radial
    return np.sqrt(2 * n + 2) * radial * (np.cos(m * theta) if m > 0 else np.sin(-m * theta))


def star_images(params, orders, defocus, spectrum, pixels):
    y, x = np.mgrid[:pixels, :pixels] - (pixels - 1) / 2
    theta = np.arctan2(y, x)
    images = np.zeros((len(defocus), pixels, pixels))
    for microns, weight in spectrum:
        # The pupil shrinks with wavelength, so that every colour lands on the same pixels.
        rho = np.hypot(x, y) / (pixels / 4 * 0.6 / microns)
        pupil = (rho <= 1) & (rho >= OBSTRUCTION)
        r, angle = rho[pupil], theta[pupil]
        path = sum(c * zernike(n, m, r, angle) for c, (n, m) in zip(params["zernike"], orders))
        for k, shift in enumerate(defocus):
            wave = np.zeros((pixels, pixels), dtype=complex)
            wave[pupil] = np.exp(2j * np.pi / microns * (path + shift * (2 * r**2 - 1)))
            psf = np.abs(fft2(wave)) ** 2
            images[k] += weight * psf / psf.sum()
    frequency2 = fftfreq(pixels)[:, None] ** 2 + rfftfreq(pixels) ** 2
    blur = np.exp(-2 * np.pi**2 * params["jitter"] ** 2 * frequency2)
    blurred = np.fft.fftshift(irfft2(rfft2(images) * blur), axes=(1, 2))
    return np.exp(params["log_flux"])[:, None, None] * blurred + params["sky"][:, None, None]


def objective(params, orders, defocus, spectrum, counts):
    model = star_images(params, orders, defocus, spectrum, counts.shape[-1])
    return 2 * np.mean(model - counts + counts * np.log(np.maximum(counts, 1) / model))


def make_args(size):
    rng = np.random.default_rng(514)
    pixels, degree, colours, exposures = (32, 3, 2, 2) if size == "small" else (384, 7, 9, 5)
    orders = [(n, m) for n in range(1, degree + 1) for m in range(-n, n + 1, 2)]
    defocus = np.linspace(-1, 1, exposures) * pixels / 200
    spectrum = [(float(microns), 1 / colours) for microns in np.linspace(0.6, 0.75, colours)]
    truth = {"zernike": rng.normal(0, 0.02, len(orders)), "jitter": 0.9}
    truth |= {"log_flux": np.full(exposures, 13.0), "sky": np.full(exposures, 20.0)}
    counts = rng.poisson(star_images(truth, orders, defocus, spectrum, pixels)).astype(float)
    params = truth | {"zernike": truth["zernike"] + rng.normal(0, 0.01, len(orders)), "jitter": 1.1}
    return params, orders, defocus, spectrum, counts
