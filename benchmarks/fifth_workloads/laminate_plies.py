"""Mass of a set of carbon fibre skin panels plus penalties on Tsai-Wu ply failure and on buckling,
by classical lamination theory, as a function of the ply angles and thicknesses."""

import numpy as np

KIND = "loops"
# Newtons and millimetres.
CARBON = {"E1": 140e3, "E2": 10e3, "G12": 5e3, "nu12": 0.3, "density": 1.6e-6}
STRENGTH = {"Xt": 1500.0, "Xc": 1200.0, "Yt": 50.0, "Yc": 250.0, "S": 70.0}


def ply_stiffness(E1, E2, G12, nu12, **_):
    d = 1 - nu12**2 * E2 / E1
    return np.array([[E1 / d, nu12 * E2 / d, 0], [nu12 * E2 / d, E2 / d, 0], [0, 0, G12]])


def strain_rotation(degrees):
    c, s = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return np.array(
        [[c * c, s * s, c * s], [s * s, c * c, -c * s], [-2 * c * s, 2 * c * s, c * c - s * s]]
    )


def tsai_wu(stress, Xt, Xc, Yt, Yc, S):
    """The reciprocal of the factor on the load at which the ply fails."""
    s1, s2, shear = stress
    f11, f22 = 1 / (Xt * Xc), 1 / (Yt * Yc)
    a = f11 * s1**2 + f22 * s2**2 + (shear / S) ** 2 - np.sqrt(f11 * f22) * s1 * s2
    b = (1 / Xt - 1 / Xc) * s1 + (1 / Yt - 1 / Yc) * s2
    return (b + np.sqrt(b**2 + 4 * a)) / 2


def buckling_load(D, length, width):
    modes = [(half_waves * width / length) ** 2 for half_waves in range(1, 7)]
    loads = [D[0, 0] * k + 2 * (D[0, 1] + 2 * D[2, 2]) + D[1, 1] / k for k in modes]
    return (np.pi / width) ** 2 * min(loads)


def objective(params, sizes, load_cases):
    Q, cost = ply_stiffness(**CARBON), 0.0
    for angles, plies, (length, width), cases in zip(*params, sizes, load_cases):
        z = np.concatenate(([0.0], np.cumsum(plies))) - plies.sum() / 2
        rotations = [strain_rotation(angle) for angle in angles]
        A, B, D = np.zeros((3, 3)), np.zeros((3, 3)), np.zeros((3, 3))
        for k, T in enumerate(rotations):
            Qbar = T.T @ Q @ T
            A += Qbar * (z[k + 1] - z[k])
            B += Qbar * (z[k + 1] ** 2 - z[k] ** 2) / 2
            D += Qbar * (z[k + 1] ** 3 - z[k] ** 3) / 3
        compliance = np.linalg.inv(np.block([[A, B], [B, D]]))
        critical = buckling_load(D, length, width)
        usage = []
        for load in cases:
            strain, curvature = np.split(compliance @ load, 2)
            usage.append(max(-load[0], 0.0) / critical)
            for k, T in enumerate(rotations):
                for face in z[k : k + 2]:
                    usage.append(tsai_wu(Q @ T @ (strain + face * curvature), **STRENGTH))
        cost += CARBON["density"] * length * width * plies.sum() + np.linalg.norm(usage, 8) ** 2
    return cost / len(sizes)


def make_args(size):
    rng = np.random.default_rng(505)
    panels, plies, cases = (2, 8, 3) if size == "small" else (60, 24, 12)
    angles = np.resize([45.0, 0.0, -45.0, 90.0], plies) + rng.normal(0, 5, (panels, plies))
    thicknesses = rng.uniform(0.9, 1.1, (panels, plies)) * 3.6 / plies
    sizes = rng.uniform([400, 130], [600, 200], (panels, 2))
    loads = rng.normal(0, [300, 100, 120, 40, 25, 15], (panels, cases, 6))
    return (angles, thicknesses), sizes, loads
