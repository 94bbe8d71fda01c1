"""Gaussian hidden Markov model: scaled forward likelihood and Viterbi decoding."""

import numpy as np


def unpack(params, obs):
    A = np.exp(params["logits"])
    A /= A.sum(axis=1, keepdims=True)
    sd = np.exp(params["log_sd"])
    B = np.exp(-0.5 * ((obs[:, None] - params["mean"]) / sd) ** 2) / (sd * np.sqrt(2 * np.pi))
    B[np.isnan(obs)] = 1.0
    n = len(A)
    start = np.linalg.solve((np.eye(n) - A + 1).T, np.ones(n))
    return start, A, B


def objective(params, obs):
    alpha, A, B = unpack(params, np.nan_to_num(obs))
    loglik = 0
    for t, likelihood in enumerate(B):
        if t > 0:
            alpha = alpha @ A
        if not np.isnan(obs[t]):
            alpha = alpha * likelihood
            loglik += np.log(scale := alpha.sum())
            alpha /= scale
    return -loglik


def simulate(params, obs):
    start, A, B = unpack(params, obs)
    score = np.log(start * B[0])
    pointers = []
    for row in B[1:]:
        candidates = score[:, np.newaxis] + np.log(A)
        pointers.append(candidates.argmax(axis=0))
        score = candidates.max(axis=0) + np.log(row)
    path = [int(np.argmax(score))]
    while pointers:
        path.insert(0, int(pointers.pop()[path[0]]))
    return path, score.max()


def make_args():
    obs = np.repeat([-1.0, 2.0, 0.4, -1.2], 8) + np.random.default_rng(5).normal(0, 0.4, 32)
    obs[[5, 19]] = np.nan
    params = {
        "logits": 2 * np.eye(3) + 0.1 * np.arange(3),
        "mean": np.array([-0.8, 0.3, 1.7]),
        "log_sd": np.full(3, -0.5),
    }
    return params, obs
