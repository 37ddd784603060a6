"""mlgrade calibrate"""

import statistics
from argparse import Namespace
from collections import defaultdict
from collections.abc import Sequence

from tqdm import tqdm

from mlgrade.authoring.calibrate import (
    ACCEPTED_CHANCE,
    Run,
    Spread,
    calibrate,
    chance_of_any_miss,
    correct_work,
    spreads_of,
)
from mlgrade.authoring.record import load_suite
from mlgrade.authoring.spread_plot import draw_spreads
from mlgrade.authoring.verify import losses
from mlgrade.course.assignment import Assignment
from mlgrade.course.data import open_data
from mlgrade.errors import UsageError
from mlgrade.files import write_atomically
from mlgrade.gradescope.sizes import choose_container


def _print_table(*rows: Sequence[str]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for name, *cells in rows:
        print("", name.ljust(widths[0]), *map(str.rjust, cells, widths[1:]), sep="  ")


def _print_spreads(spreads: Sequence[Spread]) -> None:
    for title in dict.fromkeys(spread.title for spread in spreads):
        chosen = [spread for spread in spreads if spread.title == title]
        band, rows = chosen[0].band, []
        partial = f", partial credit {band.partial:.4g}" if band.partial != band.full else ""
        tries = f", up to {band.most_attempts} attempts" if band.most_attempts > 1 else ""
        print(f"\n{title}, {'at least' if band.higher_is_better else 'at most'} {band.full:.4g}{partial}{tries}")
        for spread in chosen:
            values = spread.values
            figures = [statistics.mean(values), statistics.pstdev(values), min(values), max(values)]
            rows.append([spread.submission, *(f"{figure:.4g}" for figure in figures), f"{spread.chance_of_miss:.2%}"])
        _print_table(["first attempts of", "mean", "sd", "lowest", "highest", "chance of a miss"], *rows)


def _print_misses(runs: Sequence[Run], spreads: Sequence[Spread]) -> bool:
    """True if all correct work is reliable enough."""
    rows, unreliable = [], []
    for name in dict.fromkeys(run.submission for run in runs):
        missed = [not run.result.is_perfect for run in runs if run.submission == name]
        own = [spread for spread in spreads if spread.submission == name]
        chance = chance_of_any_miss(own)
        rows.append([name, f"{sum(missed)} of {len(missed)}", f"{chance:.2%}" if own else "no metric"])
        if max(chance, statistics.mean(missed)) >= ACCEPTED_CHANCE:
            unreliable.append(name)
    print("\nLost points")
    _print_table(["submission", "seeds seen", "estimated chance"], *rows)
    for run in runs:
        for loss in losses(run.result):
            print(f"    {run.submission}, seed {run.seed}: {loss}")
    if unreliable:
        print(
            f"Correct work loses points in {ACCEPTED_CHANCE:.0%} of seeds or more: {', '.join(unreliable)}. "
            "Allow more attempts or widen the band; with few seeds, more of them may lower the estimate."
        )
    return not unreliable


def _print_costs(runs: Sequence[Run]) -> None:
    seconds: dict[str, list[float]] = defaultdict(list)
    megabytes: dict[str, list[float]] = defaultdict(list)
    for result in (run.result for run in runs):
        for question in dict.fromkeys(check.question for check in result.checks):
            seconds[question].append(sum(check.seconds for check in result.checks_of(question)))
            megabytes[question] += [check.peak_mb for check in result.checks_of(question)]
    print(f"\nTime and memory on one core; the grader itself holds {max(run.cost.grader_mb for run in runs):.0f} MB")
    _print_table(
        ["question", "median seconds", "most seconds", "peak MB"],
        *(
            [name, f"{statistics.median(times):.1f}", f"{max(times):.1f}", f"{max(megabytes[name]):.0f}"]
            for name, times in seconds.items()
        ),
    )


def run(arguments: Namespace) -> int:
    if arguments.seeds < 2:
        raise UsageError("A spread needs --seeds 2 or more.")
    assignment = Assignment.find(arguments.name)
    suite = load_suite(assignment, open_data(assignment, arguments.stand_in))
    work = correct_work(assignment, arguments.only)
    title = f"{suite.config.title}. Data: {suite.recording.data_label}. {arguments.seeds} seeds."
    print(title, flush=True)
    if not suite.recording.handout_thresholds:
        print("On this data, bands that are not fixed were derived from the reference and recorded.")
    graded = calibrate(assignment, suite, work, arguments.seeds, arguments.jobs)
    runs = list(tqdm(graded, total=len(work) * arguments.seeds, unit="grading", leave=False, disable=None))
    spreads = spreads_of(runs)
    _print_spreads(spreads)
    if spreads:
        path = assignment.course / "dist" / f"{assignment.name}-calibration.svg"
        write_atomically(path, draw_spreads(title, spreads).encode())
        print(f"\nWrote the plot to {path}")
    is_reliable = _print_misses(runs, spreads)
    _print_costs(runs)
    if not arguments.only:
        print(choose_container(suite.config, [run.cost for run in runs]))
    return int(not is_reliable)
