"""What a test suite imports. Names load on first use, so that commands and workers start quickly."""

from importlib import import_module
from typing import Any

_DECORATORS = "gradescope_utils.autograder_utils.decorators"
_EXPORTS = {
    _DECORATORS: "hide_errors leaderboard number partial_credit tags visibility weight",
    "mlgrade.checks.arrays": "as_array as_number as_tuple assert_close column_signs",
    "mlgrade.checks.curves": "assert_never_falls",
    "mlgrade.checks.gradients": "assert_gradients numerical_gradient",
    "mlgrade.checks.training": "accuracy mean_squared_error training_hint",
    "mlgrade.failure": "Failure describe fail require",
    "mlgrade.judge.marks": "about head_start needs question time_limit",
    "mlgrade.judge.student": "probes",
    "mlgrade.student.call": "check",
}
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names.split()}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'mlgrade' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
