"""LightPipes: couple a beam into a mode, retrieve aberrations and align an interferometer."""

import LightPipes as lp
import numpy as np

SIZE, WAVELENGTH, POINTS = 6.0 * lp.mm, 633.0 * lp.nm, 64


def source(waist):
    return lp.GaussBeam(lp.Begin(SIZE, WAVELENGTH, POINTS), waist)


def mode_coupling(p):
    field = lp.Lens(source(p[0] * lp.mm), p[1])
    field = lp.Forvard(field, p[2]).field
    mode = source(0.3 * lp.mm).field
    return np.abs(np.vdot(mode, field)) ** 2 / (np.vdot(mode, mode) * np.vdot(field, field)).real


def defocused_image(aberrations):
    field = lp.CircAperture(lp.Begin(SIZE, WAVELENGTH, POINTS), 1.5 * lp.mm)
    for (n, m), waves in zip([(2, 0), (2, 2), (3, 1)], aberrations):
        field = lp.Zernike(field, n, m, 1.5 * lp.mm, waves * WAVELENGTH)
    return lp.Intensity(lp.Fresnel(field, 1.0))


IMAGE = defocused_image([0.1, -0.05, 0.08])


def phase_retrieval(aberrations):
    return np.mean((defocused_image(aberrations) - IMAGE) ** 2)


def interferometer_power(p):
    beam = source(0.8 * lp.mm)
    reference = lp.Forvard(lp.IntAttenuator(beam, p[0]), 0.2)
    probe = lp.Tilt(lp.IntAttenuator(beam, 1.0 - p[0]), p[1] * lp.mrad, 0.0)
    probe = lp.Forvard(lp.MultPhase(probe, p[2]), 0.2)
    detector = lp.CircAperture(lp.BeamMix(reference, probe), 1.0 * lp.mm)
    return 1e6 * lp.Power(detector)


GRAD_CASES = [
    (mode_coupling, lambda: (np.array([0.8, 1.2, 1.0]),), None),
    (phase_retrieval, lambda: (np.array([0.05, 0.02, 0.03]),), None),
    (interferometer_power, lambda: (np.array([0.4, 0.15, 0.9]),), None),
]
