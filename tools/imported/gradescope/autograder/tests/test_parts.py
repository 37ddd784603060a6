import unittest

import torch
from gradescope_utils.autograder_utils.decorators import hide_errors, number, tags, visibility, weight
from network import MLP, cross_entropy, standardise

LARGE_LOGITS = torch.tensor([[31337.0, 31335.0], [-4242.0, -4240.0]])


class TestParts(unittest.TestCase):
    def setUp(self):
        torch.manual_seed(1)

    @weight(2)
    @number("1.1")
    @tags("data")
    def test_standardise(self):
        """standardise centres and scales each column"""
        for shape in [(5, 2), (40, 7), (3, 3)]:
            with self.subTest(shape=shape):
                result = standardise(torch.rand(shape) * 5 + 2)
                torch.testing.assert_close(result.mean(0), torch.zeros(shape[1]), atol=1e-4, rtol=0)
                torch.testing.assert_close(result.std(0), torch.ones(shape[1]), atol=1e-4, rtol=0)

    @weight(2.5)
    @number("1.2")
    def test_loss(self):
        """cross_entropy agrees with torch"""
        logits, labels = torch.randn(6, 4), torch.tensor([0, 1, 2, 3, 1, 2])
        expected = torch.nn.functional.cross_entropy(logits, labels)
        self.assertAlmostEqual(float(cross_entropy(logits, labels)), float(expected), places=4)

    @weight(1.5)
    @number("1.3")
    @visibility("after_published")
    def test_loss_is_stable(self):
        """cross_entropy works for large logits"""
        self.assertAlmostEqual(float(cross_entropy(LARGE_LOGITS, torch.tensor([0, 0]))), 1.126928, places=3)

    @weight(2)
    @number("2.1")
    def test_shapes(self):
        """MLP has the right layers"""
        model = MLP(3, 5, 2)
        self.assertEqual(sorted(tuple(one.shape) for one in model.parameters()), [(2,), (2, 5), (5,), (5, 3)])
        self.assertEqual(model(torch.zeros(4, 3)).shape, (4, 2))

    @weight(2)
    @number("2.2")
    @hide_errors("Look at your activation.")
    def test_relu(self):
        """MLP uses ReLU"""
        model = MLP(1, 1, 1)
        for parameter in model.parameters():
            torch.nn.init.ones_(parameter)
        self.assertEqual(model(torch.tensor([[-5.0], [5.0]])).flatten().tolist(), [1.0, 7.0])
