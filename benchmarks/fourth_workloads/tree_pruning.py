"""Likelihood of a DNA alignment on a phylogeny under Kimura's two-parameter model, with a share
of invariant sites, by Felsenstein's pruning. A tree is a taxon's name or a list of branches."""

import math

import numpy as np

KIND = "loops"
BASES = "AGCT"


def transition_matrix(length, kappa):
    rate = length / (kappa + 2)
    slow, fast = math.exp(-4 * rate), math.exp(-2 * (kappa + 1) * rate)
    same, near, far = (1 + slow + 2 * fast) / 4, (1 + slow - 2 * fast) / 4, (1 - slow) / 4
    return [
        [same if i == j else near if i // 2 == j // 2 else far for j in range(4)] for i in range(4)
    ]


def partials(node, site, alignment, matrices):
    if isinstance(node, str):
        return [1.0 if alignment[node][site] in (base, "-") else 0.0 for base in BASES]
    result = [1.0] * 4
    for branch, child in node:
        below = partials(child, site, alignment, matrices)
        for i, row in enumerate(matrices[branch]):
            result[i] *= sum(p * x for p, x in zip(row, below, strict=True))
    return result


def objective(params, tree, alignment):
    log_lengths, kappa, invariant = params
    matrices = [transition_matrix(math.exp(x), kappa) for x in log_lengths]
    total = 0.0
    for site, column in enumerate(zip(*alignment.values(), strict=True)):
        likelihood = (1 - invariant) * sum(partials(tree, site, alignment, matrices)) / 4
        if len(set(column) - {"-"}) == 1:
            likelihood += invariant / 4
        total -= math.log(likelihood)
    return total


def make_args(size):
    rng = np.random.default_rng(402)
    taxa, sites = (5, 20) if size == "small" else (40, 600)
    ancestor, variability, alignment = rng.choice(list(BASES), sites), rng.beta(0.4, 2, sites), {}
    for k in range(taxa):
        changed = rng.random(sites) < variability
        letters = np.where(changed, rng.choice([*BASES, "-"], sites), ancestor)
        alignment[f"taxon{k}"] = "".join(letters)
    clades = list(alignment)
    for branch in range(0, 2 * taxa - 2, 2):
        clades.append([(branch + k, clades.pop(rng.integers(len(clades)))) for k in (0, 1)])
    return (rng.normal(-2.5, 0.5, 2 * taxa - 2), 2.5, 0.2), clades[0], alignment
