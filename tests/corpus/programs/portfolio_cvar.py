"""Long-only portfolio score combining expected shortfall, risk parity and drawdown."""

import numpy as np
from scipy.special import softmax


def shrunk_covariance(returns, shrinkage=0.1):
    cov = np.cov(returns, rowvar=False)
    target = np.trace(cov) / len(cov) * np.identity(len(cov))
    return (1 - shrinkage) * cov + shrinkage * target


def simulate(logits, returns, alpha=0.1):
    if returns.ndim != 2 or returns.shape[1] != logits.size:
        raise ValueError(f"expected (T, {logits.size}) returns, got {returns.shape}")
    w = softmax(logits)
    pnl = returns @ w
    wealth = np.cumprod(1 + pnl)
    cov = shrunk_covariance(returns)
    tail = int(np.ceil(alpha * len(pnl)))
    return dict(
        weights=w,
        sharpe=np.sqrt(252) * pnl.mean() / pnl.std(ddof=1),
        cvar=-np.sort(pnl)[:tail].mean(),
        drawdown=np.max(1 - wealth / np.maximum.accumulate(wealth)),
        risk_share=w * (cov @ w) / (w @ cov @ w),
    )


def objective(logits, returns, alpha=0.1):
    stats = simulate(logits, returns, alpha)
    return float(
        20 * stats["cvar"] + stats["drawdown"] + np.var(stats["risk_share"]) - 0.1 * stats["sharpe"]
    )


def make_args():
    rng = np.random.default_rng(3)
    returns = 0.0005 + 0.008 * rng.standard_normal((80, 1)) + 0.01 * rng.standard_normal((80, 5))
    return np.array([0.2, -0.1, 0.4, 0.0, -0.3]), returns
