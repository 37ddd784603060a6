"""The pytest plugin that runs a suite and turns what it sees into a result."""
