"""Negative log likelihood of sentences under a probabilistic context-free grammar in Chomsky
normal form, by the inside algorithm."""

import math
from collections import defaultdict

import numpy as np
from scipy.special import softmax

KIND = "loops"


def inside(words, emission, by_children):
    chart = {}
    for i, word in enumerate(words):
        chart[i, i + 1] = dict(enumerate(emission[:, word]))
    for width in range(2, len(words) + 1):
        for start in range(len(words) - width + 1):
            end = start + width
            cell = defaultdict(float)
            for split in range(start + 1, end):
                for left, p_left in chart[start, split].items():
                    for right, p_right in chart[split, end].items():
                        for parent, p_rule in by_children.get((left, right), ()):
                            cell[parent] += p_rule * p_left * p_right
            chart[start, end] = cell
    return chart[0, len(words)][0]


def objective(params, rules, sentences):
    weights = np.exp(params["rules"])
    totals = defaultdict(float)
    for (parent, _, _), weight in zip(rules, weights, strict=True):
        totals[parent] += weight
    by_children = defaultdict(list)
    for (parent, left, right), weight in zip(rules, weights, strict=True):
        by_children[left, right].append((parent, 0.5 * weight / totals[parent]))
    emission = 0.5 * softmax(params["words"], axis=1)
    surprise = -sum(math.log(inside(words, emission, by_children)) for words in sentences)
    return surprise / sum(map(len, sentences))


def make_args(size):
    rng = np.random.default_rng(305)
    symbols, each, vocabulary, count, longest = (
        (3, 4, 8, 4, 6) if size == "small" else (8, 12, 300, 24, 14)
    )
    rules = [
        (parent, *divmod(int(pair), symbols))
        for parent in range(symbols)
        for pair in rng.choice(symbols**2, each, replace=False)
    ]
    lengths = rng.integers(3, longest + 1, count)
    sentences = [rng.integers(0, vocabulary, n).tolist() for n in lengths]
    params = {"rules": rng.normal(size=len(rules)), "words": rng.normal(size=(symbols, vocabulary))}
    return params, rules, sentences
