"""colour-science: fit a camera matrix, mix an LED lamp and study colour appearance."""

import colour
import numpy as np

RNG = np.random.default_rng(3)
REFERENCE = RNG.uniform(0.1, 0.8, (12, 3))
CAMERA = REFERENCE @ np.array([[0.8, 0.1, 0.05], [0.15, 0.8, 0.2], [0.05, 0.1, 0.75]])
TARGET_LAB = colour.XYZ_to_Lab(colour.sRGB_to_XYZ(REFERENCE, apply_cctf_decoding=False))
SHAPE = colour.SpectralShape(380, 780, 5)
CMFS = colour.MSDS_CMFS["CIE 1931 2 Degree Standard Observer"].copy().align(SHAPE)
LEDS = np.array(
    [
        np.exp(-0.5 * ((SHAPE.wavelengths - peak) / width) ** 2)
        for peak, width in [(452.0, 10.0), (528.0, 16.0), (592.0, 30.0), (632.0, 9.0)]
    ]
)


def camera_matrix(matrix):
    xyz = colour.sRGB_to_XYZ(CAMERA @ matrix.T, apply_cctf_decoding=False)
    return np.mean(colour.delta_E(colour.XYZ_to_Lab(xyz), TARGET_LAB, method="CIE 2000"))


def lamp_white_point(drive, target_xy):
    spectrum = colour.SpectralDistribution(drive @ LEDS, SHAPE.wavelengths)
    xy = colour.XYZ_to_xy(colour.sd_to_XYZ(spectrum, CMFS))
    return np.sum((xy - target_xy) ** 2)


def colourfulness(p):
    white = np.array([95.05, 100.0, 108.88])
    return colour.XYZ_to_CIECAM02(p[:3], white, p[3], p[4]).M


GRAD_CASES = [
    (camera_matrix, lambda: (1.15 * np.eye(3) - 0.04,), None),
    (lamp_white_point, lambda: (np.array([0.7, 0.8, 0.6, 0.9]), np.array([0.43, 0.40])), None),
    (colourfulness, lambda: (np.array([34.0, 24.0, 11.0, 120.0, 18.0]),), None),
]
