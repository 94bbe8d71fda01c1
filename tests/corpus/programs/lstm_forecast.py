"""One-step-ahead forecasting loss of a small LSTM with a linear read-out."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.special import expit


class LSTMCell:
    forget_bias = 1.0

    def __init__(self, W, b):
        self.W, self.b = W, b
        self.h = self.c = None

    @property
    def hidden_size(self):
        return self.b.size // 4

    def step(self, x):
        if self.h is None:
            self.h = np.zeros((len(x), self.hidden_size))
            self.c = np.zeros_like(self.h)
        i, f, o, g = np.split(np.hstack([x, self.h]) @ self.W + self.b, 4, axis=-1)
        self.c = expit(f + self.forget_bias) * self.c + expit(i) * np.tanh(g)
        self.h = expit(o) * np.tanh(self.c)
        return self.h


def objective(params, series, window=6):
    frames = sliding_window_view(series, window + 1)
    inputs, target = frames[:, :-1], frames[:, -1]
    cell = LSTMCell(**params["lstm"])
    for t in range(window):
        h = cell.step(inputs[:, t, None])
    prediction = (h @ params["head"]["w"]).squeeze() + params["head"]["b"]
    return np.mean(np.square(prediction - target))


def make_args():
    rng = np.random.default_rng(7)
    params = {
        "lstm": {"W": rng.normal(0, 0.4, (5, 16)), "b": np.zeros(16)},
        "head": {"w": rng.normal(0, 0.5, (4, 1)), "b": 0.1},
    }
    t = np.arange(30)
    return params, np.sin(0.4 * t) + 0.3 * np.cos(1.1 * t)
