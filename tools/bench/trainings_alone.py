"""The seconds that `pytorch`'s three trainings take in a warm process. Usage: python trainings_alone.py WORK DATA."""

import contextlib
import importlib
import os
import statistics
import sys
import tempfile
import timeit

os.environ.update(OMP_NUM_THREADS="1", MPLBACKEND="Agg")
sys.dont_write_bytecode = True
sys.path.insert(0, sys.argv[1])
with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder), open(os.devnull, "w") as nowhere:
    os.symlink(sys.argv[2], "data")
    with contextlib.redirect_stdout(nowhere), contextlib.redirect_stderr(nowhere):
        seconds = timeit.repeat(importlib.import_module("main").main, number=1, repeat=6)
print(statistics.median(seconds[1:]))
