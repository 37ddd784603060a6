"""Reading Jupyter notebooks, and turning a submitted one into a Python file that a worker can load."""
