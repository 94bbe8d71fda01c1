"""Bootstrap a discount curve from par swap rates and value a bond against it."""

import math


class Curve:
    def __init__(self):
        self.times = [0.0]
        self.log_dfs = [0.0]

    def add(self, t, df):
        assert t > self.times[-1], "pillars must increase"
        self.times.append(t)
        self.log_dfs.append(math.log(df))

    def __call__(self, t):
        for i in range(1, len(self.times)):
            if t <= self.times[i]:
                w = (t - self.times[i - 1]) / (self.times[i] - self.times[i - 1])
                return math.exp((1 - w) * self.log_dfs[i - 1] + w * self.log_dfs[i])
        return math.exp(self.log_dfs[-1] * t / self.times[-1])


def secant(f, x0, x1, tol=1e-13, maxiter=40):
    f0, f1 = f(x0), f(x1)
    for _ in range(maxiter):
        x0, x1 = x1, x1 - f1 * (x1 - x0) / (f1 - f0)
        f0, f1 = f1, f(x1)
        if abs(f1) < tol:
            break
    else:
        raise RuntimeError(f"no convergence after {maxiter} iterations")
    return x1


def bootstrap(quotes):
    curve = Curve()
    for tenor, rate in sorted(quotes.items(), key=lambda kv: int(kv[0][:-1])):
        years = int(tenor.rstrip("Y"))
        curve.add(years, 1.0)

        def mispricing(log_df):
            curve.log_dfs[-1] = log_df
            return rate * sum(curve(t) for t in range(1, years + 1)) + curve(years) - 1

        curve.log_dfs[-1] = secant(mispricing, 0.0, -0.1)
    return curve


def objective(quotes, coupon, maturity):
    curve = bootstrap(quotes)
    flows = [(k / 2, 100 * coupon / 2) for k in range(1, int(2 * maturity) + 1)]
    flows += [(maturity, 100.0)]
    return math.fsum(amount * curve(t) for t, amount in flows)


def make_args():
    return {"1Y": 0.031, "2Y": 0.033, "5Y": 0.036, "10Y": 0.039, "3Y": 0.034}, 0.045, 7.5
