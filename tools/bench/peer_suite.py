"""The suites that a TA would write for gradescope-utils: import the work, try each part, and hold it to its targets.

Usage: python peer_suite.py pytorch|digits UPLOAD DATA RESULTS. They check far less than ours, and trust what the
student's functions report. They never try a second seed, so they use the handouts' lower targets.
"""

import json
import os
import sys
import tempfile
import unittest
from pathlib import Path
from typing import Any

import numpy as np
import torch
from gradescope_utils.autograder_utils.decorators import weight
from gradescope_utils.autograder_utils.json_test_runner import JSONTestRunner


class Pytorch(unittest.TestCase):
    data_folder = "data"

    def setUp(self) -> None:
        import main
        import models

        np.random.seed(0)
        torch.manual_seed(0)
        self.main, self.models = main, models

    @weight(16)
    def test_shapes(self) -> None:
        for network in (self.models.OneLayerNN, self.models.TwoLayerNN):
            self.assertEqual(network(input_features=11)(torch.ones(4, 11)).shape, (4, 1))
        self.assertEqual(self.models.CNN()(torch.ones(4, 1, 8, 8)).shape, (4, 10))
        self.assertEqual(self.models.correct_predict_num(torch.eye(3), torch.tensor([0, 1, 1])), 2)

    @weight(20)
    def test_one_layer(self) -> None:
        self.assertLess(self.main.test_linear_nn(nn_type="one_layer"), 0.8)

    @weight(20)
    def test_two_layers(self) -> None:
        self.assertLess(self.main.test_linear_nn(nn_type="two_layer"), 0.8)

    @weight(20)
    def test_cnn(self) -> None:
        self.assertGreater(self.main.test_cnn(), 0.85)


class Digits(unittest.TestCase):
    data_folder = "mnist"
    names: dict[str, Any]

    @classmethod
    def setUpClass(cls) -> None:
        cls.names = {"__name__": "digits"}
        for cell in json.loads(Path(sys.path[0], "digits.ipynb").read_text())["cells"]:
            if cell["cell_type"] == "code":
                exec("".join(cell["source"]), cls.names)

    @weight(23)
    def test_small_digits(self) -> None:
        digits = self.names["digits"]
        for name in ("LogisticRegressionClassifier", "kNNClassifier", "kNNClassifierManual", "PCAKNNClassifier"):
            (classifier := self.names[name]()).train(digits.data[:1600], digits.target[:1600])
            self.assertGreater(np.mean(classifier(digits.data[1600:]) == digits.target[1600:]), 0.85)

    @weight(30)
    def test_networks(self) -> None:
        for name, target in (("acc_linear", 85), ("acc_mlp", 90), ("acc_cnn", 95)):
            self.assertGreater(self.names[name], target)


if __name__ == "__main__":
    name, upload, data, results = sys.argv[1:]
    tests = {"pytorch": Pytorch, "digits": Digits}[name]
    os.environ["MPLBACKEND"] = "Agg"
    os.chdir(tempfile.mkdtemp(dir=Path(results).parent))
    os.symlink(data, tests.data_folder)
    sys.path.insert(0, upload)
    with open(results, "w") as stream:
        JSONTestRunner(stream=stream).run(unittest.defaultTestLoader.loadTestsFromTestCase(tests))
