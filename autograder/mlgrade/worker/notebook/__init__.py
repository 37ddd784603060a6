"""Running a notebook as Run All would, without a kernel, and running its answer cells again."""
