"""What the LMS modules have in common."""

from collections.abc import Callable
from dataclasses import dataclass, field

from mlgrade.batch.grades import Row
from mlgrade.batch.roster import Person
from mlgrade.batch.table import Table, number_text
from mlgrade.course.config import Config
from mlgrade.intake.members import Member

Tops = dict[str, list[Member]]


@dataclass
class Download:
    """`skipped` are the top-level names that are nobody's work."""

    lms: str
    students: list[Person] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Sheet:
    lms: str
    table: Table
    students: list[Person]


@dataclass
class Import:
    """Files to upload to the LMS, and what the TA should know before doing so."""

    files: dict[str, bytes] = field(default_factory=dict)
    notices: list[str] = field(default_factory=list)

    def scaling(self, config: Config, most: float | None, rows: list[Row]) -> Callable[[float], float]:
        """From our points to the LMS's. A maximum without the manual questions fits only totals without them."""
        autograded = sum(question.points for question in config.autograded)
        has_manual = any(
            (row.exported or 0) > autograded + 0.005
            or any(row.points[one.name] is not None for one in config.questions if one.manual)
            for row in rows
        )
        if not most or most in (full_marks(config), full_marks(config, manual=has_manual)):
            return lambda total: total
        ours, theirs = number_text(full_marks(config)), number_text(most)
        self.notices.append(f"The LMS grades this out of {theirs}, so the import file is scaled from {ours} to that.")
        return lambda total: total * most / (full_marks(config) or 1)


@dataclass(frozen=True)
class System:
    """One LMS. Adding another takes a module with one of these, and its place in `SYSTEMS`."""

    title: str
    read: Callable[[Tops, Config, Sheet | None], Download]
    recognises: Callable[[Tops], bool] = lambda tops: False
    read_sheet: Callable[[Table], Sheet | None] = lambda table: None
    write: Callable[[Config, list[Row], Sheet | None], Import] = lambda *_: Import()
    import_files: tuple[str, ...] = ()
    keeps_archive_names: bool = True


def full_marks(config: Config, manual: bool = True) -> float:
    counted = config.questions if manual else config.autograded
    return round(sum(question.points for question in counted if not question.extra_credit), 4)
