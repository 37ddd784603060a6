import unittest

from gradescope_utils.autograder_utils.decorators import number, weight
from gradescope_utils.autograder_utils.files import check_submitted_files


class TestFiles(unittest.TestCase):
    @weight(1)
    @number("0.1")
    def test_submitted_files(self):
        """Both files are handed in"""
        missing = check_submitted_files(["network.py", "f1.py"])
        self.assertEqual(missing, [], "Some files are missing")
        print("All files are there.")

    @weight(1)
    @number("0.2")
    def test_no_ready_made_loss(self):
        """The loss is your own"""
        with open("/autograder/submission/network.py") as source:
            self.assertNotIn("functional", source.read())
