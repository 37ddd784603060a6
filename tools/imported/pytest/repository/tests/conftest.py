from pathlib import Path

import numpy as np
import pytest
import torch


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(3)


@pytest.fixture(scope="session")
def rates():
    return np.loadtxt(Path(__file__).parent / "fixtures" / "rates.txt")


@pytest.fixture(params=[(4, 8), (2, 3, 5, 8)], ids=["plain", "heads"])
def qkv(request):
    return [torch.randn(request.param) for _ in range(3)]
