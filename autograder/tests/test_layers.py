"""Imports point one way, and starting the command imports nothing heavy."""

import ast
import subprocess
import sys

import pytest
from conftest import ROOT

LOWEST_FIRST = """errors files scratch wire values result failure course notebook intake worker sandbox checks report
judge student authoring importing batch review gradescope cli"""
LAYERS = LOWEST_FIRST.split()
HARNESS = ROOT / "autograder/mlgrade"


@pytest.mark.parametrize("layer", sorted({path.stem for path in HARNESS.glob("[a-z]*")} - {"py"}))
def test_layer_imports_only_lower_ones(layer):
    files = [*HARNESS.glob(f"{layer}.py"), *HARNESS.glob(f"{layer}/**/*.py")]
    imports = [
        node for file in files for node in ast.walk(ast.parse(file.read_bytes())) if isinstance(node, ast.ImportFrom)
    ]
    names = [f"{node.module}.{alias.name}".split(".") for node in imports for alias in node.names]
    assert {name[1] for name in names if name[0] == "mlgrade"} <= set(LAYERS[: LAYERS.index(layer) + 1])


def test_help_imports_nothing_heavy():
    run = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "mlgrade", "--help"], capture_output=True, text=True
    )
    imported = {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}
    assert "argparse" in imported and not imported & {"numpy", "pytest", "rich", "msgspec", "torch"}
