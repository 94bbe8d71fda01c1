"""Daily cost of a warehouse that reorders each product up to a level, on recorded demand with
lost sales and lead times. When the day's orders exceed the lorry, all are cut in proportion."""

from collections import deque

import numpy as np

KIND = "loops"


class Product:
    def __init__(self, level, lead_time, margin):
        self.level, self.margin = level, margin
        self.on_hand = 0.8 * level
        self.pipeline = deque([0.0] * lead_time)

    def trade(self, demand):
        self.on_hand += self.pipeline.popleft()
        sold = min(self.on_hand, demand)
        self.on_hand -= sold
        return 0.05 * self.on_hand + self.margin * (demand - sold)

    @property
    def shortfall(self):
        return max(self.level - self.on_hand - sum(self.pipeline), 0.0)


def objective(params, lead_times, margins, demand, lorry):
    products = [Product(*spec) for spec in zip(params, lead_times, margins, strict=True)]
    costs = []
    for today in demand:
        costs.append(sum(p.trade(d) for p, d in zip(products, today, strict=True)))
        orders = [product.shortfall for product in products]
        share = min(1.0, lorry / sum(orders))
        for product, order in zip(products, orders, strict=True):
            product.pipeline.append(share * order)
    settled = costs[len(costs) // 10 :]
    return np.mean(settled) + 0.5 * np.std(settled)


def make_args(size):
    rng = np.random.default_rng(404)
    count, days = (5, 40) if size == "small" else (150, 730)
    mean, lead_times = rng.uniform(5, 20, count), rng.integers(1, 8, count)
    weekly = 1 + 0.3 * np.sin(2 * np.pi * np.arange(days) / 7)
    demand = weekly[:, None] * rng.gamma(3.0, mean / 3, (days, count))
    levels = mean * (lead_times + 1.5)
    return levels, lead_times.tolist(), rng.uniform(1, 4, count), demand, 1.1 * mean.sum()
