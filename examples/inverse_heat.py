"""Finds two hidden flaws in a plate, from noisy frames of a thermal camera.

The plate's conductivity is unknown in every cell. One gradient, through the whole simulation,
gives the slope in all of them.
"""

import itertools

import numpy as np
from scipy.optimize import minimize
from support import panels, parse_options

import anfora

FRAMES, NOISE, SMOOTHING = 8, 0.002, 0.05
STEP = 0.12  # The explicit scheme is stable while conductivity * STEP < 1 / 4.
LIMITS = np.log([0.05, 2.0])


def film(conductivity, start):
    """Frames of the temperature of an insulated plate. Both arguments have a value per cell."""
    across = STEP * (conductivity[:, 1:] + conductivity[:, :-1]) / 2
    down = STEP * (conductivity[1:] + conductivity[:-1]) / 2
    temperature, frames = start.copy(), np.empty((FRAMES, *start.shape))
    for frame in frames:
        for _ in range(max(start.size // 100, 1)):
            left = across * (temperature[:, 1:] - temperature[:, :-1])
            up = down * (temperature[1:] - temperature[:-1])
            temperature[:, :-1] += left
            temperature[:, 1:] -= left
            temperature[:-1] += up
            temperature[1:] -= up
        frame[:] = temperature
    return frames


def misfit(log_conductivity, start, observed):
    field = log_conductivity.reshape(start.shape)
    errors = (film(np.exp(field), start) - observed) / NOISE
    roughness = np.sum(np.diff(field, axis=0) ** 2) + np.sum(np.diff(field, axis=1) ** 2)
    return (np.sum(errors**2) + roughness / SMOOTHING**2) / errors.size


def experiment(cells):
    """The true conductivity, the pattern that a lamp flashes on the plate, and the frames."""
    y, x = (np.indices((cells, cells)) + 0.5) / cells
    void = np.exp(-((np.hypot(x - 0.3, y - 0.35) / 0.14) ** 4))
    crack = np.exp(-(((x - 0.7) / 0.05) ** 2) - ((y - 0.6) / 0.25) ** 4)
    conductivity = 1 - 0.7 * void - 0.6 * crack
    start = np.cos(4 * np.pi * x) + np.cos(3 * np.pi * y)
    noise = np.random.default_rng(0).normal(0, NOISE, (FRAMES, cells, cells))
    return conductivity, start, film(conductivity, start) + noise


def main(argv=None):
    options = parse_options(__file__, __doc__, argv, cells=48, iterations=100)
    truth, start, observed = experiment(options.cells)
    counter = itertools.count(1)

    def show_progress(intermediate_result):
        if (iteration := next(counter)) % 20 == 0:
            print(f"iteration {iteration:4}: misfit {intermediate_result.fun:.3f}", flush=True)

    result = minimize(
        anfora.value_and_grad(misfit),
        np.zeros(truth.size),
        (start, observed),
        "L-BFGS-B",
        jac=True,
        bounds=[LIMITS] * truth.size,
        callback=show_progress,
        options={"maxiter": options.iterations},
    )
    found = np.exp(result.x).reshape(truth.shape)
    print(f"The misfit is {result.fun:.2f}, where noise alone gives 1.")
    print(
        f"The {truth.size} conductivities are off by {np.mean(abs(found - truth)):.3f} on average."
    )
    with panels(options.plot, 3) as (camera, *maps):
        camera.imshow(observed[-1], cmap="inferno")
        camera.set(title="the last frame", xticks=[], yticks=[])
        for axes, field, title in zip(maps, (truth, found), ("true", "found"), strict=True):
            image = axes.imshow(field, vmin=0.2, vmax=1.1)
            axes.set(title=f"{title} conductivity", xticks=[], yticks=[])
        camera.figure.colorbar(image)
    return found, truth


if __name__ == "__main__":
    main()
