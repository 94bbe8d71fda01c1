"""Negative log-likelihood of a linear-chain CRF tagger with indicator features."""

import numpy as np
from scipy.special import logsumexp

TAGS = ["DET", "NOUN", "VERB"]
TAG_ID = {tag: i for i, tag in enumerate(TAGS)}


def features(word):
    feats = ["bias", "suffix=" + word[-1].lower()]
    if len(word) <= 3:
        feats.append("short")
    if word.endswith("ed"):
        feats.append("past")
    return feats


def objective(params, corpus, vocab, l2=0.05):
    W, trans = params
    nll = 0.0
    for words, tags in corpus:
        assert len(words) == len(tags), f"{len(words)} words but {len(tags)} tags"
        emit = np.array([W[[vocab[f] for f in features(w) if f in vocab]].sum(0) for w in words])
        y = np.array([TAG_ID[t] for t in tags])
        gold = emit[np.arange(len(y)), y].sum() + trans[y[:-1], y[1:]].sum()
        alpha = emit[0]
        for e in emit[1:]:
            alpha = logsumexp(alpha[:, None] + trans, axis=0) + e
        nll += logsumexp(alpha) - gold
    return nll + l2 * sum((p**2).sum() for p in params)


def make_args():
    text = [
        ("the dog chased a cat", "DET NOUN VERB DET NOUN"),
        ("birds sing", "NOUN VERB"),
        ("a river flooded the fields", "DET NOUN VERB DET NOUN"),
    ]
    corpus = [(words.split(), tags.split()) for words, tags in text]
    names = sorted({f for words, _ in corpus for w in words for f in features(w)})
    rng = np.random.default_rng(2)
    params = [rng.normal(0, 0.3, (len(names), 3)), rng.normal(0, 0.3, (3, 3))]
    return params, corpus, {name: i for i, name in enumerate(names)}
