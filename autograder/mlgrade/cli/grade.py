"""mlgrade grade"""

from argparse import Namespace

from mlgrade import scratch
from mlgrade.course.assignment import Assignment
from mlgrade.course.data import open_data
from mlgrade.errors import UsageError
from mlgrade.sandbox.launcher import Launcher


def run(arguments: Namespace) -> int:
    upload = arguments.path.resolve()
    if not upload.exists():
        raise UsageError(f"{arguments.path} does not exist.")
    assignment = Assignment.find(arguments.name)
    with Launcher(assignment.config.environment.preload) as launcher, scratch.folder() as folder:
        # Imported here, while the fork server is busy with its own imports.
        from mlgrade.authoring.record import load_suite
        from mlgrade.authoring.variants import build_variant, read_variant, variant_folders
        from mlgrade.judge.options import Options
        from mlgrade.judge.plan import Selection
        from mlgrade.judge.progress import progress
        from mlgrade.judge.run import Grader
        from mlgrade.report import gradescope, terminal
        from mlgrade.result import Status

        grader = Grader(load_suite(assignment, open_data(assignment, arguments.stand_in), launcher), launcher)
        selection = Selection([assignment.config.find_question(name).name for name in arguments.only] or None)
        with progress() as on_event:
            if upload in variant_folders(assignment):
                upload = build_variant(assignment, read_variant(upload), folder / "variant")
            elif not (arguments.trust or upload in (assignment.solution, assignment.stencil)):
                grader.check_boundary([upload])
            result = grader.grade(upload, Options(selection, on_event=on_event))
    terminal.show(result, arguments.reveal)
    if arguments.json:
        gradescope.write_results(result, arguments.json)
    return int(result.status is Status.GRADER_ERROR)
