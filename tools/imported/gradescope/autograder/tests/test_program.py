import subprocess
import unittest

from gradescope_utils.autograder_utils.decorators import number, weight


class TestProgram(unittest.TestCase):
    @weight(3)
    @number("4.1")
    def test_f1(self):
        """f1.py prints the F1 score"""
        lines = "1,1\n1,1\n1,1\n0,1\n1,0\n1,0\n0,0\n"
        done = subprocess.run(["python3", "f1.py"], input=lines, capture_output=True, text=True)
        self.assertEqual(done.stdout.strip(), "0.667")
