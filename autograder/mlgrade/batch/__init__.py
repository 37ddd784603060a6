"""Grading a class: from an LMS download to grades, feedback and import files."""
