"""pymcdm: learn criterion weights and find what moves an alternative's score."""

import numpy as np
from pymcdm.methods import PROMETHEE_II, TOPSIS, VIKOR
from pymcdm.weights import critic_weights

BIDS = np.array(
    [
        [410.0, 7.2, 31.0, 0.82],
        [365.0, 6.1, 44.0, 0.77],
        [520.0, 8.9, 27.0, 0.93],
        [455.0, 7.9, 38.0, 0.71],
        [392.0, 6.8, 35.0, 0.88],
    ]
)
TYPES = np.array([-1, 1, -1, 1])
WEIGHTS = np.array([0.35, 0.3, 0.15, 0.2])


def weight_fit(importance, ratings):
    scores = TOPSIS()(BIDS, importance / importance.sum(), TYPES)
    return np.sum((scores - ratings) ** 2)


def compromise_score(bids):
    return VIKOR()(bids, critic_weights(bids), TYPES)[0]


def net_flow_margin(thresholds):
    method = PROMETHEE_II("vshape_2", p=thresholds[0], q=thresholds[1])
    flows = method(BIDS, WEIGHTS, TYPES)
    return flows[4] - flows[0]


GRAD_CASES = [
    (weight_fit, lambda: (10.0 * WEIGHTS, np.array([0.6, 0.4, 0.55, 0.35, 0.7])), None),
    (compromise_score, lambda: (BIDS.copy(),), None),
    (
        net_flow_margin,
        lambda: (np.array([[100.0, 1.5, 10.5, 0.135], [12.0, 0.25, 2.5, 0.025]]),),
        None,
    ),
]
