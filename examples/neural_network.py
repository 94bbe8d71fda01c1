"""Trains a small neural network to tell three spirals apart.

An epoch is one compiled call: the batches, the gradients and Adam's updates in place.
"""

from itertools import pairwise

import numpy as np
from scipy.special import log_softmax
from support import panels, parse_options

import anfora

SIZES, BATCH, RATE = (2, 32, 32, 3), 50, 0.01


def spirals(count, generator):
    labels, radius = generator.integers(3, size=count), generator.uniform(0.1, 1, count)
    angle = 2 * np.pi * labels / 3 + 6 * radius + generator.normal(0, 0.25, count)
    return radius[:, None] * np.column_stack([np.cos(angle), np.sin(angle)]), labels


def scores(layers, points):
    for weights, biases in layers[:-1]:
        points = np.tanh(points @ weights + biases)
    weights, biases = layers[-1]
    return points @ weights + biases


def loss(layers, points, labels):
    return -np.mean(log_softmax(scores(layers, points), axis=1)[np.arange(len(labels)), labels])


class Adam:
    def __init__(self, size):
        self.mean, self.square, self.steps = np.zeros(size), np.zeros(size), 0

    def update(self, parameters, gradient):
        self.steps += 1
        self.mean += 0.1 * (gradient - self.mean)
        self.square += 0.001 * (gradient**2 - self.square)
        mean, square = self.mean / (1 - 0.9**self.steps), self.square / (1 - 0.999**self.steps)
        parameters -= RATE * mean / (np.sqrt(square) + 1e-8)


@anfora.jit
def train_epoch(layers, optimiser, points, labels, batches):
    parameters, as_layers = anfora.flatten(layers)
    total = 0.0
    for batch in batches:
        value, gradient = anfora.value_and_grad(loss)(
            as_layers(parameters), points[batch], labels[batch]
        )
        optimiser.update(parameters, anfora.flatten(gradient)[0])
        total += value
    return as_layers(parameters), total / len(batches)


def main(argv=None):
    options = parse_options(__file__, __doc__, argv, epochs=100)
    generator = np.random.default_rng(0)
    (points, labels), (unseen, answers) = spirals(1000, generator), spirals(1000, generator)
    layers = [(generator.normal(0, 2 / m**0.5, (m, n)), np.zeros(n)) for m, n in pairwise(SIZES)]
    optimiser, losses = Adam(len(anfora.flatten(layers)[0])), []
    for epoch in range(1, options.epochs + 1):
        batches = generator.permutation(len(points)).reshape(-1, BATCH)
        layers, mean_loss = train_epoch(layers, optimiser, points, labels, batches)
        losses.append(mean_loss)
        if epoch % 10 == 0:
            print(f"epoch {epoch:4}: loss {mean_loss:.4f}", flush=True)
    accuracy = np.mean(scores(layers, unseen).argmax(axis=1) == answers)
    print(f"{accuracy:.1%} of unseen points are put in the right spiral.")
    with panels(options.plot, 2) as (curve, plane):
        curve.semilogy(np.arange(1, len(losses) + 1), losses)
        curve.set(xlabel="epoch", ylabel="loss")
        grid = np.mgrid[-1:1:200j, -1:1:200j].T
        regions = scores(layers, grid).argmax(axis=-1)
        plane.imshow(regions, extent=(-1, 1, -1, 1), origin="lower", alpha=0.3)
        plane.scatter(*unseen.T, s=4, c=answers)
    return accuracy


if __name__ == "__main__":
    main()
