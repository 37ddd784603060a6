import unittest

import numpy as np
import torch
from gradescope_utils.autograder_utils.decorators import leaderboard, number, partial_credit, visibility, weight
from network import MLP, train


def read(path):
    table = torch.tensor(np.loadtxt(path, delimiter=","), dtype=torch.float32)
    return table[:, :2], table[:, 2].long()


class TestTraining(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        torch.manual_seed(0)
        cls.rows, cls.labels = read("/autograder/source/data/rings.csv")
        cls.model = MLP(2, 32, 3)
        cls.losses = train(cls.model, cls.rows, cls.labels, steps=100, rate=0.05)

    def accuracy(self, rows, labels):
        return (self.model(rows).argmax(1) == labels).float().mean().item()

    @weight(2)
    @number("3.1")
    def test_1_loss_falls(self):
        """Training lowers the loss"""
        type(self).fall = self.losses[0] / self.losses[-1]
        self.assertEqual(len(self.losses), 100)
        self.assertGreater(self.fall, 3)

    @weight(1)
    @number("3.2")
    @visibility("after_due_date")
    def test_2_loss_falls_far(self):
        """Training lowers the loss tenfold"""
        self.assertGreater(self.fall, 10)

    @partial_credit(5)
    @number("3.3")
    @visibility("hidden")
    def test_3_accuracy(self, set_score=None):
        """Accuracy on new points, with a bonus point above 95%"""
        accuracy = self.accuracy(*read("data/more_rings.csv"))
        set_score(6 if accuracy > 0.95 else round(5 * accuracy, 2))

    @leaderboard("accuracy")
    def test_4_leaderboard(self, set_leaderboard_value=None):
        """Leaderboard"""
        set_leaderboard_value(round(self.accuracy(*read("data/more_rings.csv")), 3))
