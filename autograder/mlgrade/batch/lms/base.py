"""What the LMS modules have in common."""

from collections.abc import Callable
from dataclasses import dataclass, field

from mlgrade.batch.roster import Student
from mlgrade.batch.table import Table, number_text
from mlgrade.course.config import Config
from mlgrade.intake.upload import Member

Tops = dict[str, list[Member]]


@dataclass
class Download:
    """`skipped` are the top-level names that are nobody's work."""

    lms: str
    students: list[Student] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Sheet:
    lms: str
    table: Table
    students: list[Student]


@dataclass
class Import:
    """Files to upload to the LMS, and what the TA should know before doing so."""

    files: dict[str, bytes] = field(default_factory=dict)
    notices: list[str] = field(default_factory=list)

    def scaling(self, config: Config, most: float | None) -> Callable[[float], float]:
        """From our points to the LMS's, whose maximum may count the manual questions, or not, or be another."""
        if not most or most in (full_marks(config), full_marks(config, manual=False)):
            return lambda total: total
        ours, theirs = number_text(full_marks(config)), number_text(most)
        self.notices.append(f"The LMS grades this out of {theirs}, so the import file is scaled from {ours} to that.")
        return lambda total: total * most / (full_marks(config) or 1)


def full_marks(config: Config, manual: bool = True) -> float:
    counted = config.questions if manual else config.autograded
    return round(sum(question.points for question in counted if not question.extra_credit), 4)
