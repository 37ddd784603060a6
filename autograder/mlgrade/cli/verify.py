"""mlgrade verify"""

from argparse import Namespace
from collections.abc import Sequence

from mlgrade.authoring.record import load_suite
from mlgrade.authoring.variants import variant_folders
from mlgrade.authoring.verify import Trial, chosen_variants, lacking_modules, verify
from mlgrade.cli.mutants import print_mutants
from mlgrade.course.assignment import Assignment
from mlgrade.course.data import open_data
from mlgrade.course.suite import Suite
from mlgrade.report.text import points


def print_trials(assignment: Assignment, suite: Suite, names: Sequence[str] = (), jobs: int = 0) -> list[Trial]:
    """A row for each submission as its result comes in, and a column for each question."""
    questions = [question.name for question in assignment.config.autograded]
    width = max([10, *(len(folder.name) + 6 for folder in variant_folders(assignment))])
    headings = [*questions, "total", "seconds"]

    def row(name: str, cells: list[str]) -> None:
        padded = (cell.rjust(max(4, len(heading))) for cell, heading in zip(cells, headings, strict=True))
        print(name.ljust(width), *padded, sep="  ", flush=True)

    print(f"{assignment.config.title}. Data: {suite.recording.data_label}.")
    row("submission", headings)
    trials = []
    for trial in verify(assignment, suite, names, jobs):
        result = trial.result
        scores = [points(result.question_score(name)) if result.checks_of(name) else "-" for name in questions]
        row(trial.name, [*scores, points(result.score), f"{result.seconds:.1f}"])
        for kind, remarks in (("SURPRISE", trial.surprises), ("warning", trial.warnings)):
            for remark in remarks:
                print(f"    {kind}: {remark}")
        trials.append(trial)
    for variant in chosen_variants(assignment, names):
        if lacking := lacking_modules(variant):
            print(f"{variant.name} was left out, since it requires {' and '.join(lacking)}.")
    if wrong := [trial.names_the_cause for trial in trials if trial.names_the_cause is not None]:
        print(f"The first failure says what it should (`says`) for {sum(wrong)} of {len(wrong)} wrong variants.")
    surprising = [trial.name for trial in trials if trial.surprises]
    print(f"Surprises in: {', '.join(surprising)}" if surprising else f"All {len(trials)} scored as expected.")
    return trials


def run(arguments: Namespace) -> int:
    assignment = Assignment.find(arguments.name)
    suite = load_suite(assignment, open_data(assignment, arguments.stand_in))
    if arguments.mutants:
        return int(not print_mutants(assignment, suite, arguments.variants, arguments.jobs))
    trials = print_trials(assignment, suite, arguments.variants, arguments.jobs)
    return int(any(trial.surprises for trial in trials))
