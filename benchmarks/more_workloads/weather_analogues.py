"""Error of an analogue forecast: each day's anomalies are predicted from earlier days that looked
alike, band by band of the spectrum, then corrected by a saturating response."""

import numpy as np

KIND = "dense"


def anomalies(x, scale, shift):
    return (
        scale * (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-4) + shift
    )


def analogues(x, patterns, mixing, bands):
    regions, days, _ = x.shape
    today, past, sequel = (
        (x @ p).reshape(regions, days, bands, -1).swapaxes(1, 2) for p in patterns
    )
    likeness = np.where(np.tri(days, dtype=bool), 0.2 * today @ past.swapaxes(-1, -2), -np.inf)
    share = np.exp(likeness - likeness.max(-1, keepdims=True))
    share /= share.sum(-1, keepdims=True)
    return np.einsum("rbtp,rbps->rtbs", share, sequel).reshape(x.shape) @ mixing


def objective(params, observed, verifying, bands):
    first = anomalies(observed, *params["first"])
    forecast = observed + analogues(first, params["patterns"], params["mixing"], bands)
    drive = anomalies(forecast, *params["second"]) @ params["modes"]
    forecast = (
        forecast + (drive * (1 + np.tanh(drive + 0.1 * np.power(drive, 3)))) @ params["response"]
    )
    return np.mean((forecast - verifying) ** 2)


def make_args(size):
    rng = np.random.default_rng(214)
    regions, days, stations, bands = (2, 5, 4, 2) if size == "small" else (6, 120, 192, 6)
    shapes = {
        "patterns": (3, stations, stations),
        "mixing": (stations, stations),
        "modes": (stations, 3 * stations),
        "response": (3 * stations, stations),
    }
    params = {name: rng.normal(0, shape[-2] ** -0.5, shape) for name, shape in shapes.items()}
    for name in ("first", "second"):
        params[name] = rng.normal(1, 0.1, stations), rng.normal(0, 0.1, stations)
    return params, *rng.standard_normal((2, regions, days, stations)), bands
