"""Comparisons that explain a mismatch in the terms of the field."""
