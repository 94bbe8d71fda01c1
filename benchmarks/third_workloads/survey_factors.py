"""Confirmatory factor analysis of a questionnaire by full information maximum likelihood. Each
respondent answered one of several booklets, which hold different subsets of the items."""

import numpy as np

KIND = "dense"


def implied_covariance(params, pattern):
    loadings = np.zeros(pattern.shape)
    loadings[pattern] = params["loadings"]
    root = np.eye(pattern.shape[1])
    root[np.tril_indices_from(root, -1)] = params["correlations"]
    root = root / np.linalg.norm(root, axis=1, keepdims=True)
    return loadings @ root @ root.T @ loadings.T + np.diag(np.exp(params["uniqueness"]))


def objective(params, pattern, booklets):
    covariance = implied_covariance(params, pattern)
    deviance, respondents = 0.0, 0
    for items, answers in booklets:
        sigma = covariance[items][:, items]
        centred = answers - params["means"][items]
        scatter = centred.T @ centred
        _, log_det = np.linalg.slogdet(sigma)
        deviance += len(answers) * (log_det + len(items) * np.log(2 * np.pi))
        deviance += np.trace(np.linalg.solve(sigma, scatter))
        respondents += len(answers)
    return deviance / respondents


def make_args(size):
    rng = np.random.default_rng(315)
    questions, factors, forms, people = (9, 3, 3, 20) if size == "small" else (240, 12, 60, 250)
    pattern = np.arange(questions)[:, None] % factors == np.arange(factors)
    pattern |= rng.random(pattern.shape) < 0.08
    truth = pattern * rng.uniform(0.4, 0.9, pattern.shape)
    booklets = []
    for n in rng.integers(people // 2, 2 * people, forms):
        items = np.flatnonzero(rng.random(questions) < 0.6)
        scores = rng.normal(size=(n, factors)) @ truth[items].T
        booklets.append((items, 3 + scores + rng.normal(0, 0.7, scores.shape)))
    params = {
        "loadings": rng.uniform(0.4, 0.9, pattern.sum()),
        "correlations": rng.normal(0, 0.2, factors * (factors - 1) // 2),
        "uniqueness": rng.normal(-0.5, 0.1, questions),
        "means": rng.normal(3, 0.1, questions),
    }
    return params, pattern, booklets
