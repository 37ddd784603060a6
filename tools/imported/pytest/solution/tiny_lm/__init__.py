"""The parts of a small language model."""
