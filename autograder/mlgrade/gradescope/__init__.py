"""Gradescope: building its zip, choosing a container, and a run there or rehearsed here."""
