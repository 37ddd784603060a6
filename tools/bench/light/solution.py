import torch
from torch import Tensor, nn


def standardise(rows: Tensor) -> Tensor:
    # BEGIN SOLUTION: give each column mean 0 and deviation 1
    return (rows - rows.mean(dim=0)) / rows.std(dim=0)
    # END SOLUTION


def make_model(features: int) -> nn.Module:
    # BEGIN SOLUTION: a network with 32 hidden units and two outputs
    return nn.Sequential(nn.Linear(features, 32), nn.ReLU(), nn.Linear(32, 2))
    # END SOLUTION


def fit(model: nn.Module, rows: Tensor, labels: Tensor) -> None:
    # BEGIN SOLUTION: train the model
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
    for _ in range(600):
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(rows), labels).backward()
        optimizer.step()
    # END SOLUTION
