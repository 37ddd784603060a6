"""Whether the review page's groups match a suite's wrong variants, each written in three ways.

Usage: python review_groups.py NAME ..., in the course folder. Each variant is graded on the questions that it names.
"""

import ast
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from mlgrade.authoring.record import load_suite
from mlgrade.authoring.variants import build_variant, read_variant, variant_folders
from mlgrade.course.assignment import Assignment
from mlgrade.course.data import open_data
from mlgrade.judge.options import Options
from mlgrade.judge.run import Grader
from mlgrade.notebook.document import rewrite_cells
from mlgrade.result import Result
from mlgrade.review.mistakes import find_mistakes
from mlgrade.sandbox.launcher import Launcher

Student = tuple[str, str]  # a variant and a way of writing it


def other_names(tree: ast.Module) -> ast.AST:
    """Every local variable is renamed."""
    for function in (node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)):
        nodes = list(ast.walk(function))
        kept = {node.arg for node in nodes if isinstance(node, ast.arg)}
        kept |= {name for node in nodes if isinstance(node, ast.Global | ast.Nonlocal) for name in node.names}
        names = [node for node in nodes if isinstance(node, ast.Name)]
        local = {node.id for node in names if isinstance(node.ctx, ast.Store) and not node.id.startswith("my_")} - kept
        for node in (node for node in names if node.id in local):
            node.id = f"my_{node.id}"
    return tree


class OtherSteps(ast.NodeTransformer):
    """Results go through a variable, and a division is a product with the inverse, which rounds differently."""

    def visit_Return(self, node: ast.Return) -> object:
        if not (value := self.generic_visit(node).value):
            return node
        return ast.parse(f"answer = {ast.unparse(value)}\nreturn answer").body

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        self.generic_visit(node)
        if isinstance(node.op, ast.Div) and isinstance(node.right, ast.Call | ast.BinOp):
            return ast.BinOp(node.left, ast.Mult(), ast.BinOp(ast.Constant(1), ast.Div(), node.right))
        return node


WAYS: dict[str, Callable[[ast.Module], ast.AST] | None] = {
    "as filed": None,
    "other names": other_names,
    "other steps": OtherSteps().visit,
}


def rewrite(path: Path, way: Callable[[ast.Module], ast.AST]) -> None:
    def cell_source(cell, _number) -> str:
        is_theirs = cell.cell_type == "code" and "def " in cell.source and "DO NOT CHANGE" not in cell.source
        return rewritten(cell.source) if is_theirs and "ANSWER CELL" not in cell.source else cell.source

    def rewritten(text: str) -> str:
        try:
            return ast.unparse(way(ast.parse(text)))
        except SyntaxError:  # which is this variant's mistake
            return text

    if path.suffix == ".ipynb":
        path.write_bytes(rewrite_cells(path.read_bytes(), cell_source))
    elif path.suffix == ".py" and path.exists():
        path.write_text(rewritten(path.read_text()))


def graded(assignment: Assignment) -> Iterator[tuple[Student, Result]]:
    variants = [one for one in map(read_variant, variant_folders(assignment)) if one.spec.only and not one.is_right]
    with Launcher(assignment.config.environment.preload) as launcher:
        grader = Grader(load_suite(assignment, open_data(assignment, True), launcher), launcher)
        for variant in variants:
            for name, way in WAYS.items():
                with tempfile.TemporaryDirectory() as folder:
                    work = build_variant(assignment, variant, Path(folder, "work"))
                    for file in assignment.config.files.editable if way else ():
                        rewrite(work / file, way)
                    options = Options(variant.spec.selection(assignment.config), jobs=1)
                    yield (variant.folder.name, name), grader.grade(work, options)


def report(name: str, results: dict[Student, Result]) -> None:
    groups = [set(mistake.members) for mistake in find_mistakes(results.items())]
    classes = {variant: {(variant, way) for way in WAYS} for variant, _ in results}
    split = [variant for variant, ways in classes.items() if any(ways & group and ways - group for group in groups)]
    mixed = [variant for variant, ways in classes.items() if ways not in groups]
    pure = sum(len({variant for variant, _ in group}) == 1 for group in groups)
    print(f"{name}: {len(classes)} variants, {len(results)} hand-ins, {len(groups)} groups ({pure} of one variant)")
    print(f"  never split over groups: {len(classes) - len(split)}; split: {', '.join(split) or 'none'}")
    print(f"  exactly a group: {len(classes) - len(mixed)}; not: {', '.join(mixed) or 'none'}", flush=True)


if __name__ == "__main__":
    for name in sys.argv[1:]:
        report(name, dict(graded(Assignment.find(name))))
