"""mlgrade grade"""

import tempfile
from argparse import Namespace
from pathlib import Path

from mlgrade.cli.common import opened
from mlgrade.errors import UsageError


def run(arguments: Namespace) -> int:
    upload = arguments.path.resolve()
    if not upload.exists():
        raise UsageError(f"{arguments.path} does not exist.")
    with opened(arguments) as (assignment, grader), tempfile.TemporaryDirectory() as scratch:
        from mlgrade.authoring.variants import build_variant, read_variant, variant_folders
        from mlgrade.judge.options import Options
        from mlgrade.judge.plan import Selection
        from mlgrade.report import gradescope, terminal
        from mlgrade.result import Status

        selection = Selection(tuple(assignment.config.find_question(name).name for name in arguments.only))
        with terminal.progress() as on_start:
            if upload in variant_folders(assignment):
                upload = build_variant(assignment, read_variant(upload), Path(scratch, "variant"))
            elif not (arguments.trust or upload in (assignment.solution, assignment.stencil)):
                grader.check_boundary([upload])
            result = grader.grade(upload, Options(selection, on_start=on_start))
    terminal.show(result, arguments.reveal)
    if arguments.json:
        gradescope.write_results(result, arguments.json)
    return int(result.status is Status.GRADER_ERROR)
