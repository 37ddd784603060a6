"""A small classifier, and what it takes to train it."""

import torch  # noqa: F401
from torch import nn


def standardise(rows):
    """Give each column mean 0 and (sample) standard deviation 1."""
    raise NotImplementedError


def cross_entropy(logits, labels):
    """The mean negative log-probability of the right class. It must work for large logits."""
    raise NotImplementedError


class MLP(nn.Module):
    """Linear, ReLU, linear."""

    def __init__(self, inputs, hidden, classes):
        super().__init__()

    def forward(self, rows):
        raise NotImplementedError


def train(model, rows, labels, steps, rate):
    """Full-batch Adam. Return the loss at each step."""
    raise NotImplementedError
