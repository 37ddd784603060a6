"""The schema of assignment.toml."""

import difflib
import re
import tomllib
from datetime import datetime
from pathlib import Path, PurePosixPath
from typing import Annotated, Any, Literal
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import msgspec
from msgspec import Meta, Struct, field

from mlgrade.errors import UsageError
from mlgrade.result import Part

PROBES = "probes.py"
LOOP, IMPORT = "a loop", "an import"
Points = Annotated[float, Meta(ge=0, le=1e6)]
Seconds = Annotated[float, Meta(gt=0, le=1e6)]
Name = Annotated[str, Meta(min_length=1)]
DottedName = Annotated[str, Meta(pattern=r"^[^\W\d]\w*(\.\w+)*$")]
Penalty = Literal["zero", "note"] | Points


class Section(Struct, forbid_unknown_fields=True, frozen=True):
    """A table of a TOML file."""


def _check_path(key: str, path: str) -> None:
    if path.startswith("/") or ".." in path.split("/") or re.search(r"[\\:]|^\./", path):
        raise ValueError(f"`{key}` has {path!r}; write a plain relative path with forward slashes")


def is_glob(name: str) -> bool:
    return "*" in name or "?" in name


def _check_unique(key: str, names: list[str]) -> None:
    folded = [name.casefold() for name in names]
    for name in names:
        if folded.count(name.casefold()) > 1:
            raise ValueError(f"`{key}` has {name!r} twice")


class Files(Section, frozen=True):
    editable: Annotated[list[Name], Meta(min_length=1)]
    given: list[Name] = []
    locked: list[Name] = []
    settings: list[Name] = []
    data_folder: str = "data"
    public: list[Name] = []
    load_once: list[Name] = []

    def __post_init__(self) -> None:
        for key in ("editable", "given", "locked", "public"):
            for path in getattr(self, key):
                _check_path(key, path)
        _check_path("data_folder", self.data_folder)
        _check_unique("files", self.all)
        for name in () if self.has_globs else set(self.load_once) - set(self.all):
            raise ValueError(f"`load_once` has {name!r}, which is not one of the assignment's files")

    @property
    def has_globs(self) -> bool:
        return any(map(is_glob, self.all))

    @property
    def all(self) -> list[str]:
        return [*self.editable, *self.given, *self.locked]


class Stencil(Section, frozen=True):
    placeholder: str | None = None


class Environment(Section, frozen=True):
    packages: list[Annotated[str, Meta(pattern=r"^[\w.-]+$")]] = []
    preload: list[DottedName] = []

    def __post_init__(self) -> None:
        if not self.preload and "torch" in self.packages:  # or each test would spend seconds importing it
            msgspec.structs.force_setattr(self, "preload", ["torch"])


class Limits(Section, frozen=True):
    test_seconds: Seconds = 10
    total_seconds: Seconds = 600
    memory_mb: Annotated[int, Meta(ge=16)] = 1024


class Question(Section, frozen=True):
    name: Name
    points: Points
    manual: bool = False
    extra_credit: bool = False
    root: str | None = None

    def __post_init__(self) -> None:
        _check_path("root", self.root or "")


class Rule(Section, frozen=True):
    name: Name
    penalty: Penalty
    questions: list[Name] = []
    forbid: list[DottedName] = []
    require: list[DottedName] = []
    call: DottedName | None = None
    arguments: dict[str, Any] = {}
    if_installed: bool = False  # it may name packages that this machine lacks
    no_loops: bool | list[DottedName] = False
    only_imports: list[DottedName] | None = None
    reason: str = ""

    def __post_init__(self) -> None:
        if bool(self.call) != bool(self.arguments):
            raise ValueError("`call` and `arguments` go together")
        kinds = sum(map(bool, [self.forbid, self.require, self.call, self.no_loops, self.only_imports is not None]))
        if kinds > 1:
            raise ValueError("a rule has only one of `forbid`, `require`, `call`, `no_loops` and `only_imports`")
        if kinds and not self.questions:
            raise ValueError("`questions` must name the questions in which this rule holds")

    @property
    def callees(self) -> list[str]:
        return [self.call] if self.call else [*self.forbid, *self.require]

    @property
    def targets(self) -> list[str]:
        """What a worker may report of this rule."""
        return [LOOP] if self.no_loops else self.callees if self.only_imports is None else [IMPORT]


class RequiredFile(Section, frozen=True):
    pattern: Name
    penalty: Penalty = "note"
    max_mb: Annotated[float, Meta(gt=0, le=1024)] = 100


class HandInRules(Section, frozen=True):
    archive: list[Name] = []
    required: list[RequiredFile] = []
    format_penalty: Penalty = "note"
    locked_penalty: Penalty = "note"
    outside_todo_penalty: Penalty = "note"
    whole: bool = False
    edit_anywhere: bool = False  # for starter code that marks no TODO regions


class Late(Section, frozen=True):
    """Extensions are not here, because students get this file."""

    percent: Annotated[float, Meta(ge=0, le=100)]
    per_hours: Annotated[float, Meta(ge=0.01, le=1e4)] | None = None
    per_days: Annotated[int, Meta(ge=1, le=1000)] | None = None
    grace_minutes: Annotated[float, Meta(ge=0, le=1e6)] = 0
    zero_after_hours: Annotated[float, Meta(ge=0, le=1e4)] | None = None
    due: datetime | None = None
    time_zone: Name | None = None

    def __post_init__(self) -> None:
        if (self.per_hours is None) == (self.per_days is None):
            raise ValueError("give one of `per_hours` and `per_days`")
        try:
            zone = self.zone
        except (ZoneInfoNotFoundError, ValueError, OSError):
            raise ValueError(f'`time_zone` is {self.time_zone!r}; write a name such as "Asia/Seoul"') from None
        if self.due and not (self.due.tzinfo or zone):
            raise ValueError('`due` needs a `time_zone`, such as "Asia/Seoul"')

    @property
    def zone(self) -> ZoneInfo | None:
        return ZoneInfo(self.time_zone) if self.time_zone else None


class Submissions(Section, frozen=True):
    """How often a student may hand in on Gradescope."""

    total: Annotated[int, Meta(ge=1)] | None = None
    per_day: Annotated[int, Meta(ge=1)] | None = None
    cooldown_minutes: Annotated[float, Meta(ge=0, le=1e6)] = 0


class Config(Section, frozen=True):
    title: Name
    files: Files
    questions: Annotated[list[Question], Meta(min_length=1)]
    format: Literal[1] = 1
    ignore_changed_arguments: bool = False
    environment: Environment = field(default_factory=Environment)
    stencil: Stencil = field(default_factory=Stencil)
    limits: Limits = field(default_factory=Limits)
    hand_in: HandInRules = field(default_factory=HandInRules)
    rules: list[Rule] = []
    late: Late | None = None
    submissions: Submissions | None = None

    def __post_init__(self) -> None:
        _check_unique("questions", [question.name for question in self.questions])
        _check_unique("rules", [rule.name for rule in self.rules])
        known = [question.name for question in self.autograded]
        for rule in self.rules:
            for name in set(rule.questions) - set(known):
                raise ValueError(f"`questions` of rule {rule.name!r} has {name!r}; choose from {known}")

    @property
    def autograded(self) -> list[Question]:
        return [question for question in self.questions if not question.manual]

    @property
    def rubric(self) -> list[Part]:
        return [Part(one.name, one.points, one.manual, one.extra_credit) for one in self.questions]

    def find_question(self, name: str) -> Question:
        for question in self.autograded:
            if _plain(question.name) == _plain(name):
                return question
        choices = ", ".join(question.name for question in self.autograded)
        raise UsageError(f"There is no autograded question {name!r}. The questions are: {choices}.")

    def root_of(self, question: Question) -> str:
        """The working directory and import root: by default, the folder of the first editable file or package."""
        folder = PurePosixPath(self.files.editable[0]).parent
        while str(folder / "__init__.py") in self.files.all and folder.name:
            folder = folder.parent
        return str(folder) if question.root is None else question.root

    def roots_of(self, question: Question) -> list[str]:
        """Without a `root`, a module is found from every folder above the first editable file."""
        above = map(str, PurePosixPath(self.files.editable[0]).parents) if question.root is None else ()
        return list(dict.fromkeys([self.root_of(question), *above]))

    def modules_of(self, question: Question) -> set[str]:
        """The dotted names of the starter's modules and packages."""
        files = [PurePosixPath(name).with_suffix("") for name in self.files.all if name.endswith((".py", ".ipynb"))]
        paths = [
            file.relative_to(root) for root in self.roots_of(question) for file in files if file.is_relative_to(root)
        ]
        return {".".join(path.parts[: end + 1]) for path in paths for end in range(len(path.parts))}


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name).casefold()


def read_toml(path: Path, schema: type[Any]) -> Any:
    """Read and validate a file; an error names the file and the key."""
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        return msgspec.convert(table, schema)
    except UnicodeDecodeError:
        raise UsageError(f"{path}: this is not UTF-8 text. Save it with the encoding UTF-8.") from None
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}.") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise UsageError(f"{path}: not valid TOML: {error}.") from None
    except msgspec.ValidationError as error:
        problem, _, key = str(error).partition(" - at `$.")
        where = f"{path}, key {key.rstrip('`')}" if key else path
        raise UsageError(f"{where}: {_reword(problem)}") from None


def _reword(problem: str) -> str:
    problem = problem.replace("Object contains unknown field", "unknown key")
    problem = problem.replace("Object missing required field", "missing key")
    problem = re.sub(r"Invalid enum value (.*)", r"\1 is not an allowed value", problem)
    if unknown := re.fullmatch(r"unknown key `(.*)`", problem):
        keys = [key for table in Section.__subclasses__() for key in table.__struct_fields__]
        for close in difflib.get_close_matches(unknown[1].lower(), keys, 1):
            return f"{problem}; " + (
                "it belongs in another table." if close == unknown[1] else f"did you mean `{close}`?"
            )
    return f"{problem}."
