"""Log partition function of global DNA alignments with affine gap penalties."""

import math

PURINES = {"A", "G"}
NEG = -1e30


def log_add(*terms):
    top = max(terms)
    return top + math.log(sum(math.exp(t - top) for t in terms))


def substitution(a, b, scores):
    if a == b:
        return scores["match"]
    elif (a in PURINES) == (b in PURINES):
        return scores["transition"]
    return scores["transversion"]


def align(x, y, scores):
    n, m = len(x), len(y)
    M, X, Y = ([[NEG] * (m + 1) for _ in range(n + 1)] for _ in range(3))
    M[0][0] = 0
    for i in range(n + 1):
        for j in range(m + 1):
            if i and j:
                M[i][j] = substitution(x[i - 1], y[j - 1], scores) + log_add(
                    M[i - 1][j - 1], X[i - 1][j - 1], Y[i - 1][j - 1]
                )
            if i:
                X[i][j] = log_add(M[i - 1][j] - scores["open"], X[i - 1][j] - scores["extend"])
            if j:
                Y[i][j] = log_add(M[i][j - 1] - scores["open"], Y[i][j - 1] - scores["extend"])
    return log_add(M[-1][-1], X[-1][-1], Y[-1][-1])


def objective(scores, pairs):
    margin = 0
    for x, y in pairs:
        if bad := set(x + y) - set("ACGT"):
            raise ValueError(f"unexpected bases: {sorted(bad)}")
        margin += align(x, y, scores) - align(x, y[::-1], scores)
    return -margin


def make_args():
    scores = dict(match=1.5, transition=-0.6, transversion=-1.3, open=2.2, extend=0.5)
    return scores, [("ACGTTGACCA", "ACGTGATCA"), ("GGATCCTA", "GAATCCGTA")]
