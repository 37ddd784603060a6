from .checks.arrays import as_array, as_number, as_tuple, column_signs
from .checks.curves import assert_never_falls
from .checks.gradients import assert_gradients, numerical_gradient
from .checks.mistakes import Slip, which_mistake
from .checks.nested import assert_close
from .checks.training import accuracy, mean_squared_error, training_hint
from .failure import Failure, describe, fail, require
from .judge.decorators import (
    about,
    head_start,
    hide_errors,
    leaderboard,
    needs,
    number,
    partial_credit,
    question,
    tags,
    time_limit,
    visibility,
    weight,
)
from .judge.grade import Grade
from .judge.handed_in import HandedIn
from .judge.imported import imported
from .judge.same_as_reference import same_as_reference
from .judge.student import Student, probes
from .judge.workers import Workers
from .student.call import check, submit
from .worker.patching import replacing, spying
from .worker.weights import load_weights

__all__ = [
    "Failure",
    "Grade",
    "HandedIn",
    "Slip",
    "Student",
    "Workers",
    "about",
    "accuracy",
    "as_array",
    "as_number",
    "as_tuple",
    "assert_close",
    "assert_gradients",
    "assert_never_falls",
    "check",
    "column_signs",
    "describe",
    "fail",
    "head_start",
    "hide_errors",
    "imported",
    "leaderboard",
    "load_weights",
    "mean_squared_error",
    "needs",
    "number",
    "numerical_gradient",
    "partial_credit",
    "probes",
    "question",
    "replacing",
    "require",
    "same_as_reference",
    "spying",
    "submit",
    "tags",
    "time_limit",
    "training_hint",
    "visibility",
    "weight",
    "which_mistake",
]  # fmt: skip
