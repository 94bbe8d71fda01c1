"""Likelihood of people's choices in a slot machine task, under Q-learning with separate rates
for good and bad news, forgetting, and a tendency to repeat the last choice."""

import math
from collections import namedtuple

import numpy as np

KIND = "loops"
Trial = namedtuple("Trial", "offered chosen reward")


def logistic(x):
    return 1 / (1 + math.exp(-x))


def session_log_likelihood(traits, trials):
    gain_rate, loss_rate, forgetting = (logistic(x) for x in traits[:3])
    sharpness, stickiness = math.exp(traits[3]), traits[4]
    values, previous, total = {}, None, 0.0
    for trial in trials:
        if trial.chosen is None:  # No answer in time.
            previous = None
            continue
        utility = {
            arm: sharpness * values.get(arm, 0.5) + stickiness * (arm == previous)
            for arm in trial.offered
        }
        total += utility[trial.chosen] - math.log(sum(math.exp(u) for u in utility.values()))
        error = trial.reward - values.setdefault(trial.chosen, 0.5)
        for arm in values:
            if arm == trial.chosen:
                values[arm] += (gain_rate if error > 0 else loss_rate) * error
            else:
                values[arm] += forgetting * (0.5 - values[arm])
        previous = trial.chosen
    return total


def objective(params, sessions):
    group, deviations = params
    fit = sum(
        session_log_likelihood(group + d, s) for d, s in zip(deviations, sessions, strict=True)
    )
    return (0.5 * np.sum(deviations**2) - fit) / len(sessions)


def make_args(size):
    rng = np.random.default_rng(306)
    people, length = (3, 40) if size == "small" else (120, 300)
    sessions = [[] for _ in range(people)]
    for trials in sessions:
        payout = rng.uniform(0.2, 0.8, 6)
        for _ in range(length - rng.integers(length // 10)):
            offered = tuple(rng.permutation(6)[:3].tolist())
            best = max(offered, key=lambda arm: payout[arm] + rng.normal(0, 0.2))
            chosen = None if rng.random() < 0.03 else best
            trials.append(Trial(offered, chosen, float(rng.random() < payout[best])))
    return (np.array([-0.5, -1.2, -2.5, 1.0, 0.3]), rng.normal(0, 0.4, (people, 5))), sessions
