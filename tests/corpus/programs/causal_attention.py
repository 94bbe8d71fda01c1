"""Next-token cross-entropy of one causal self-attention block with rotary positions."""

import numpy as np
from scipy.special import erf, log_softmax


def layer_norm(x, eps=1e-5):
    return (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + eps)


def rotary(x, base=100.0):
    *_, length, dim = x.shape
    angle = np.outer(np.arange(length), base ** (-np.arange(0, dim, 2) / dim))
    out = np.empty_like(x)
    out[..., 0::2] = x[..., 0::2] * np.cos(angle) - x[..., 1::2] * np.sin(angle)
    out[..., 1::2] = x[..., 0::2] * np.sin(angle) + x[..., 1::2] * np.cos(angle)
    return out


def attention(x, Wqkv, *, heads):
    B, T, D = x.shape
    q, k, v = (x @ Wqkv).reshape(B, T, 3, heads, D // heads).transpose(2, 0, 3, 1, 4)
    scores = np.einsum("bhqd,bhkd->bhqk", rotary(q), rotary(k)) / (D // heads) ** 0.5
    scores = np.where(np.tril(np.ones((T, T), dtype=bool)), scores, -np.inf)
    weights = np.exp(scores - scores.max(-1, keepdims=True))
    weights /= weights.sum(-1, keepdims=True)
    return (weights @ v).swapaxes(1, 2).reshape(B, T, D)


def objective(params, tokens, heads=2, pad=0):
    x = params["embed"][tokens[:, :-1]]
    x += attention(layer_norm(x), params["qkv"], heads=heads)
    h = layer_norm(x) @ params["ff"]
    x = x + 0.5 * h * (1 + erf(h / np.sqrt(2)))
    logp = log_softmax(x @ params["embed"].T, axis=-1)
    targets = tokens[:, 1:]
    picked = np.take_along_axis(logp, targets[..., None], axis=-1)[..., 0]
    return -picked[targets != pad].mean()


def make_args():
    rng = np.random.default_rng(11)
    shapes = {"embed": (6, 8), "qkv": (8, 24), "ff": (8, 8)}
    params = {name: 0.3 * rng.standard_normal(shape) for name, shape in shapes.items()}
    return params, np.array([[1, 3, 2, 5, 4, 1], [2, 2, 4, 3, 0, 0]])
