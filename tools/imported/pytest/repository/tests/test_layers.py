import pytest
import torch
from torch.nn import functional

from .adapters import run_attention, run_rms_norm, run_softmax


@pytest.mark.parametrize("dim", [0, 1, -1])
def test_softmax(dim):
    scores = torch.randn(3, 4, 5)
    torch.testing.assert_close(run_softmax(scores, dim), scores.softmax(dim))


def test_softmax_of_large_scores():
    assert run_softmax(torch.tensor([900.0, 900.0]), 0).tolist() == pytest.approx([0.5, 0.5])


class TestNorm:
    @pytest.mark.points(2)
    def test_scales_rows(self):
        rows, gain = torch.randn(2, 3, 6), torch.rand(6)
        torch.testing.assert_close(run_rms_norm(rows, gain, 1e-5), functional.rms_norm(rows, [6], gain, 1e-5))

    @pytest.mark.hidden
    def test_small_rows(self):
        rows, gain = torch.full((1, 4), 0.00271828), torch.ones(4)
        torch.testing.assert_close(run_rms_norm(rows, gain, 1e-3), functional.rms_norm(rows, [4], gain, 1e-3))


@pytest.mark.points(3)
def test_causal_attention(qkv):
    length = qkv[0].shape[-2]
    mask = torch.ones(length, length, dtype=torch.bool).tril()
    torch.testing.assert_close(run_attention(*qkv, mask), functional.scaled_dot_product_attention(*qkv, mask))
