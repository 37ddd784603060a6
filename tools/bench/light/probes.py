"""The light assignment's three checks, which every tool runs. Each takes the student's names and should give 1."""

import importlib
from collections.abc import Mapping
from typing import Any

import torch
from torch import nn


def standardise(work: Mapping[str, Any]) -> float:
    torch.manual_seed(0)
    return float(work["standardise"](5 * torch.rand(200, 8)).std(dim=0).mean())


def make_model(work: Mapping[str, Any]) -> float:
    return sum(weights.numel() for weights in work["make_model"](8).parameters()) / 354


def fit(work: Mapping[str, Any]) -> float:
    torch.manual_seed(0)
    rows = torch.randn(256, 8)
    labels = (rows[:, 0] * rows[:, 1] > 0).long()
    model = nn.Sequential(nn.Linear(8, 32), nn.ReLU(), nn.Linear(32, 2))
    work["fit"](model, rows, labels)
    return float((model(rows).argmax(dim=1) == labels).float().mean())


def observe(question: str) -> float:
    return float(globals()[question](vars(importlib.import_module("light"))))
