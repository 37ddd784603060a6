"""Running a student's files as Python would, except that a top-level statement may be abandoned."""
