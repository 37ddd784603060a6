"""The local page on which staff mark and review a graded class."""
