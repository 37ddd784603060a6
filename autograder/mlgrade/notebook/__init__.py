"""Jupyter notebooks, graded without a kernel: intake turns one into a Python file that a worker loads."""
