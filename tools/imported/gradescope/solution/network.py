"""A small classifier, and what it takes to train it."""

import torch
from torch import nn


def standardise(rows):
    """Give each column mean 0 and (sample) standard deviation 1."""
    return (rows - rows.mean(dim=0)) / rows.std(dim=0)


def cross_entropy(logits, labels):
    """The mean negative log-probability of the right class. It must work for large logits."""
    shifted = logits - logits.max(dim=1, keepdim=True).values
    log_probabilities = shifted - shifted.exp().sum(dim=1, keepdim=True).log()
    return -log_probabilities[torch.arange(len(labels)), labels].mean()


class MLP(nn.Module):
    """Linear, ReLU, linear."""

    def __init__(self, inputs, hidden, classes):
        super().__init__()
        self.first = nn.Linear(inputs, hidden)
        self.second = nn.Linear(hidden, classes)

    def forward(self, rows):
        return self.second(torch.relu(self.first(rows)))


def train(model, rows, labels, steps, rate):
    """Full-batch Adam. Return the loss at each step."""
    optimizer = torch.optim.Adam(model.parameters(), lr=rate)
    losses = []
    for _ in range(steps):
        optimizer.zero_grad()
        loss = cross_entropy(model(rows), labels)
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    return losses
