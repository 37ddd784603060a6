"""Where the pieces of an assignment are in a course folder."""

from dataclasses import dataclass
from pathlib import Path

from mlgrade.course.config import Config, read_toml
from mlgrade.course.globs import file_list, with_file_names
from mlgrade.errors import UsageError
from mlgrade.files import list_tree

SUITES = Path("autograder", "suites")
CONFIG = "assignment.toml"
RELEASES = "releases"


@dataclass(frozen=True)
class Assignment:
    name: str
    course: Path
    config: Config

    @classmethod
    def find(cls, name: str, start: Path | None = None) -> "Assignment":
        """Look in the working directory and the folders above it."""
        start = (start or Path.cwd()).resolve()
        for course in [start, *start.parents]:
            names = sorted(path.parent.name for path in (course / SUITES).glob(f"*/{CONFIG}"))
            if name in names:
                config = read_toml(course / SUITES / name / CONFIG, Config)
                return cls(name, course, with_file_names(config, course / SUITES / name, course / "solution" / name))
            if names:
                raise UsageError(f"There is no assignment {name!r} in {course}. There are: {', '.join(names)}.")
        raise UsageError(f"Found no {SUITES / name / CONFIG} in {start} or above. Run this in the course folder.")

    @property
    def suite(self) -> Path:
        return self.course / SUITES / self.name

    @property
    def solution(self) -> Path:
        return self.course / "solution" / self.name

    @property
    def stencil(self) -> Path:
        return self.course / "stencil" / self.name

    @property
    def dataset(self) -> Path:
        return self.course / "data" / self.name / "dataset.py"

    def solution_files(self) -> dict[str, bytes]:
        """The files that assignment.toml lists, as the reference has them."""
        for name in self.config.files.all:
            if not (self.solution / name).is_file():
                raise UsageError(f"{self.suite / CONFIG}, key files: {self.solution / name} does not exist.")
        return {name: (self.solution / name).read_bytes() for name in self.config.files.all}

    def suite_files(self) -> dict[str, bytes]:
        """What grading needs of the suite, which leaves out the variants and the releases."""
        files, others = list_tree(self.suite).items(), ("right/", "wrong/", f"{RELEASES}/")
        contents = {name: path.read_bytes() for name, path in files if not name.startswith(others)}
        return contents | file_list(self.config, self.suite / CONFIG)
