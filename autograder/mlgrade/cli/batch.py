"""mlgrade batch"""

from argparse import Namespace

from mlgrade.batch.command import Request, grade_class
from mlgrade.course.assignment import Assignment
from mlgrade.result import Status


def run(arguments: Namespace) -> int:
    request = Request(**{name: getattr(arguments, name) for name in Request.__annotations__})
    rows = grade_class(Assignment.find(arguments.name), request)
    return int(any(row.status == Status.GRADER_ERROR for row in rows))
