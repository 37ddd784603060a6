"""The judge's side of a worker: starting it, limiting it and ending it."""
