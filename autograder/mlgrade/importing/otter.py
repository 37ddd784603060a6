"""Importing a source notebook of Otter-Grader, as `otter assign` reads it."""

import ast
import json
import posixpath
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import yaml

from mlgrade.errors import UsageError
from mlgrade.importing.draft import Draft, Test, shares
from mlgrade.importing.notebooks import add_test_file, hand_out, new_cell, read_source, with_source, written
from mlgrade.importing.otter_markers import unfenced, without_ignored_lines, without_prompts, without_solutions
from mlgrade.importing.requirements import requirement_lines
from mlgrade.importing.source import Files, text_of
from mlgrade.judge.plan import is_points
from mlgrade.worker.imported.messages import Found, Settings

_EDGE = re.compile(r"#\s+(begin|end)\s+(question|prompt|solution|tests)", re.IGNORECASE)
_TEST_CONFIG = re.compile(r".*BEGIN\s*TEST\s*CONFIG.*\n((?:.*\n)*?).*END\s*TEST\s*CONFIG.*\n?", re.IGNORECASE)
_CARRIED = """name config_file requirements files autograder_files seed generate tests runs_on init_cell run_tests
check_all_cell strip_solutions_from_all_cells overwrite_requirements suppress_no_tests_warning seed_variable show_hidden
lang debug logo print_summary print_score log_level assignment_name zips"""
Fetch = Callable[[str], Files]  # a file or a folder beside the notebook


@dataclass
class _Case:
    text: str
    is_hidden: bool
    config: dict[str, Any]


@dataclass
class _Question:
    config: dict[str, Any]
    where: str
    cases: list[_Case] = field(default_factory=list)
    has_prompt: bool = False


def is_source(content: bytes) -> bool:
    return re.search(rb"(?i)#\s+begin\s+question", content) is not None


def _yaml(text: str, where: str) -> dict[str, Any]:
    try:
        config = yaml.safe_load(text) or {}
    except (yaml.YAMLError, RecursionError) as error:
        raise UsageError(f"{where}: its settings are not valid YAML: {error}") from None
    if not isinstance(config, dict):
        raise UsageError(f"{where}: its settings are not of the form `key: value`.")
    return config


def _table(config: dict[str, Any], key: str) -> dict[str, Any]:
    return table if isinstance(table := config.get(key), dict) else {}


def _as_examples(tree: ast.Module, outputs: list[Any]) -> str:
    """The OK format: the cell as a doctest, which must print what the cell did."""
    lines = []
    for statement in tree.body:
        first, *rest = filter(None, ast.unparse(statement).split("\n"))
        lines += [f">>> {first}", *(f"... {line}" for line in rest)]
    texts = (
        part for output in outputs for part in (output.get("text", ""), output.get("data", {}).get("text/plain", ""))
    )
    return "\n".join(
        [*lines, *(line if line.strip() else "<BLANKLINE>" for line in "".join(map("".join, texts)).splitlines())]
    )


def _read_case(cell: Any, is_ok_format: bool, where: str) -> _Case:
    if cell.cell_type != "code":
        raise UsageError(f"{where}: only code cells can be among a question's tests.")
    first, _, rest = cell.source.partition("\n")
    is_hidden = first.lstrip().startswith("#") and bool(re.search(r"\bhidden\b", first, re.IGNORECASE))
    text, config = rest if is_hidden else cell.source, {}
    if header := _TEST_CONFIG.match(cell.source):
        text, config = cell.source[header.end() :], _yaml(header[1], where)
    try:
        tree = ast.parse(text)
    except (SyntaxError, ValueError):
        raise UsageError(f"{where}: this test is not valid Python.") from None
    if is_ok_format:
        text = _as_examples(tree, cell.get("outputs", []))
    elif not (tree.body and isinstance(tree.body[0], ast.FunctionDef)):
        raise UsageError(f"{where}: with `ok_format: false`, a test cell starts with a function.")
    return _Case(text, bool(config.get("hidden", is_hidden)), config)


def points_of_cases(total: Any, own: list[Any], where: str) -> list[float]:
    """Cases without points of their own share what the question has left, or one point if nothing has any."""
    if isinstance(total, dict):
        total = total.get("each", 1) * len(own)
    elif isinstance(total, list) and len(total) == len(own):
        total, own = None, total
    if not all(one is None or is_points(one) for one in [total, *own]):
        raise UsageError(f"{where}: its points are neither a number nor one number for each test.")
    stated = sum(one or 0 for one in own)
    rest = (0 if stated else 1) if total is None else total - stated
    if rest < -1e-9:
        raise UsageError(f"{where}: its tests have more points than the question.")
    return shares([max(0, rest) / own.count(None) if one is None else one for one in own])


class _Importer:
    def __init__(self, draft: Draft, name: str, fetch: Fetch) -> None:
        self._draft, self._name, self._fetch = draft, name, fetch
        self._config: dict[str, Any] = {}
        self._solution: list[Any] = []
        self._starter: list[Any] = []
        self._question: _Question | None = None
        self._block = ""

    @property
    def _is_ok_format(self) -> bool:
        return bool(_table(self._config, "tests").get("ok_format", True))

    def _add(self, cell: Any) -> None:
        self._solution.append(cell)
        self._starter.append(cell)

    def _file(self, name: Any) -> bytes:
        return next(iter(self._fetch(str(name)).values()))

    def read(self, cell: Any, where: str) -> None:
        edge = _EDGE.match(cell.source) if cell.cell_type == "raw" else None
        if re.match(r"##?\s*ignore\b", cell.source, re.IGNORECASE) or not cell.source.strip():
            return
        if cell.cell_type == "raw" and re.match(r"#\s+assignment\s+config", cell.source, re.IGNORECASE):
            config = _yaml(cell.source, where)
            base = config.get("config_file")
            self._config |= (_yaml(text_of(self._file(base)), str(base)) if base else {}) | config
        elif edge:
            self._cross(edge[1].lower() == "begin", edge[2].lower(), cell.source, where)
        elif self._question and self._block == "tests":
            self._question.cases.append(_read_case(cell, self._is_ok_format, where))
        else:
            self._keep(without_ignored_lines(cell, where), where)

    def _cross(self, begins: bool, block: str, text: str, where: str) -> None:
        question = self._question
        if block == "question" and begins and not question:
            self._question = _Question(_yaml(text, where), where)
        elif block == "question" and not begins and question and not self._block:
            self._finish(question)
            self._question = None
        elif block != "question" and question and self._block == ("" if begins else block):
            self._block = block if begins else ""
            question.has_prompt |= block == "prompt"
        else:
            raise UsageError(f"{where}: `{text.splitlines()[0].strip()}` does not fit the blocks that are open here.")

    def _keep(self, cell: Any, where: str) -> None:
        question = self._question
        if "id" not in cell:
            cell["id"] = f"source-{len(self._solution)}"
        if cell.cell_type == "code":
            given, seed = without_solutions(cell.source, where), _table(self._config, "seed")
            if variable := seed.get("variable"):
                start = rf"^([ \t]*{re.escape(str(variable))})[ \t]*=(?!=).*"
                given = re.sub(start, lambda line: f"{line[1]} = {seed.get('student_value')}", given, flags=re.M)
            self._solution.append(with_source(cell, without_prompts(cell.source)))
            self._starter.append(with_source(cell, given))
        elif question and self._block == "solution" and "otter_include" not in cell.metadata.get("tags", ()):
            self._solution.append(cell)
            if question.config.get("manual") and not question.has_prompt:
                self._starter.append(new_cell("markdown", "_Type your answer here, replacing this text._"))
                question.has_prompt = True
        else:
            self._add(cell)

    def _finish(self, question: _Question) -> None:
        draft, config, cases = self._draft, question.config, question.cases
        if "name" not in config:
            raise UsageError(f"{question.where}: this question has no name.")
        own, is_manual = str(config["name"]), bool(config.get("manual"))
        if not cases:
            if is_manual:
                draft.add_question(own, config.get("points") or 0)
            else:
                draft.left_behind.append(f"the question {own}: it has no tests, and is not manual")
            return
        name = draft.add_question(own)
        if is_manual:
            draft.add_question(f"{own} by hand", 0)
            draft.remarks.append(f"{own} is manual and has tests. They have its points, and `{own} by hand` has none.")
        has_check = config.get("check_cell", True) and not all(case.is_hidden for case in cases)
        code = [cell for cell in self._solution if cell.cell_type == "code"]
        below = code[-1]["id"] if code and not has_check else ""
        if has_check:
            self._add(new_cell("code", f"mlgrade.check({json.dumps(own, ensure_ascii=False)})"))
        points = points_of_cases(config.get("points"), [case.config.get("points") for case in cases], f"Question {own}")
        tests = [
            self._add_case(case, f"{own} - {number}", name, weight, {"at": own, "below": below})
            for number, (case, weight) in enumerate(zip(cases, points, strict=True), 1)
        ]
        if config.get("all_or_nothing"):
            draft.award_together(tests, sum(points))

    def _add_case(self, case: _Case, title: str, question: str, weight: float, where: dict[str, str]) -> Test:
        draft = self._draft
        suffix = ".txt" if self._is_ok_format else ".py"
        file = add_test_file(draft, title.replace(" - ", "-"), suffix, case.text)
        later = "after_published" if _table(self._config, "generate").get("show_hidden") else "hidden"
        found = Found(
            name=file, title=title, file=file, weight=weight, visibility=later if case.is_hidden else "visible"
        )
        words = {"hint": "failure_message", "praise": "success_message"}
        where = (
            {"notebook": self._name} | where | {key: str(case.config.get(word) or "") for key, word in words.items()}
        )
        return draft.add_test(Test(found, question, len(draft.tests) + 1, not case.is_hidden, where))

    def close(self, notebook: Any) -> None:
        draft, config, name = self._draft, self._config, self._name
        if self._question:
            raise UsageError(f"{self._question.where}: this question has no `# END QUESTION`.")
        start = [new_cell("code", "import mlgrade")]
        draft.editable, draft.is_starter_derived = [name], True
        draft.solution[name] = written(notebook, start + self._solution)
        draft.starter[name] = written(notebook, start + self._starter)
        generate, seed = _table(config, "generate"), _table(config, "seed")
        value = seed.get("autograder_value") if seed.get("variable") else generate.get("seed")
        if not isinstance(value, int | None):
            raise UsageError(f"{name}: the seed {value!r} is not a whole number.")
        draft.settings = Settings(
            "Otter-Grader", seed=value, seed_variable=seed.get("variable") or generate.get("seed_variable")
        )
        draft.title = str(config.get("name") or draft.title)
        wanted = config.get("requirements") or []
        draft.requirements += (
            requirement_lines(wanted, self._file(wanted)) if isinstance(wanted, str) else map(str, wanted)
        )
        for key in ("autograder_files", "files"):
            for path in config.get(key) or ():
                for file, content in self._fetch(posixpath.normpath(str(path))).items():
                    draft.secret |= {file} if key == "autograder_files" else set()
                    hand_out(draft, file, content)
        for key, setting in (config | generate).items():
            if setting and key not in _CARRIED.split():
                draft.left_behind.append(f"Otter-Grader's setting `{key}`")


def import_otter(draft: Draft, name: str, content: bytes, fetch: Fetch) -> None:
    notebook, importer = read_source(name, content), _Importer(draft, name, fetch)
    for number, whole in enumerate(notebook.cells, 1):
        for cell in unfenced([whole]):
            importer.read(cell, f"{name}, cell {number}")
    importer.close(notebook)
    if not draft.questions:
        raise UsageError(f"{name} has no raw cell `# BEGIN QUESTION`. Import the notebook that `otter assign` reads.")
