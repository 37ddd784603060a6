"""Running the tests of another autograder, unchanged, beside the student's code."""
