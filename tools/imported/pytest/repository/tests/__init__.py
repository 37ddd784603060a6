"""The tests reach your code through adapters.py."""
