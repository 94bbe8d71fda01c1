"""raytracing: bend a doublet, match a laser into a fibre, and size a cavity's mode."""

import numpy as np
from raytracing import (
    CurvedMirror,
    GaussianBeam,
    ImagingPath,
    LaserCavity,
    LaserPath,
    Lens,
    Ray,
    Space,
    ThickLens,
)


def doublet_merit(p):
    path = ImagingPath()
    path.append(ThickLens(n=1.517, R1=p[0], R2=p[1], thickness=5.0))
    path.append(Space(d=p[3]))
    path.append(ThickLens(n=1.62, R1=p[1], R2=p[2], thickness=2.5))
    path.append(Space(d=95.0))
    spot = sum(path.traceThrough(Ray(y=height, theta=0.0)).y ** 2 for height in [2.0, 5.0, 8.0])
    return spot + 0.01 * (path.effectiveFocalLengths().f2 - 100.0) ** 2


def fibre_mode_mismatch(gaps):
    path = LaserPath()
    path.append(Space(d=gaps[0]))
    path.append(Lens(f=75.0))
    path.append(Space(d=gaps[1]))
    path.append(Lens(f=18.0))
    path.append(Space(d=gaps[2]))
    beam = path.traceThrough(GaussianBeam(w=0.4, wavelength=0.00078))
    return np.log(beam.w / 0.012) ** 2 + beam.waistPosition**2


def cavity_mode_radius(p):
    length, radius, thermal_focus = p
    cavity = LaserCavity(
        [
            Space(d=20.0),
            Lens(f=thermal_focus),
            Space(d=length),
            CurvedMirror(R=-radius),
            Space(d=length),
            Lens(f=thermal_focus),
            Space(d=20.0),
        ]
    )
    return cavity.laserModes()[0].w


GRAD_CASES = [
    (doublet_merit, lambda: (np.array([60.0, -44.0, -135.0, 0.8]),), None),
    (fibre_mode_mismatch, lambda: (np.array([100.0, 160.0, 24.0]),), None),
    (cavity_mode_radius, lambda: (np.array([120.0, 300.0, 500.0]),), None),
]
