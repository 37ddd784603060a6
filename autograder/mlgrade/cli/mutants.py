"""mlgrade verify --mutants"""

import json
from collections import Counter
from collections.abc import Iterator, Sequence

from tqdm import tqdm

from mlgrade.authoring.grade_mutants import MutantResult, grade_mutants
from mlgrade.authoring.harshness import report
from mlgrade.authoring.mutants import SURVIVORS, Mutant, Survivor, find_mutants, read_survivors
from mlgrade.course.assignment import Assignment
from mlgrade.course.suite import Suite
from mlgrade.errors import UsageError

_VERDICTS = {"same": "behaves the same", "allowed": "is a right answer too", "missed": "is a known miss"}


def _chosen(mutants: list[Mutant], names: Sequence[str]) -> list[Mutant]:
    def names_of(mutant: Mutant) -> set[str]:
        return {mutant.file, mutant.scope, *mutant.scope.split(".")}

    for name in sorted(set(names).difference(*map(names_of, mutants))):
        choices = ", ".join(dict.fromkeys(mutant.where for mutant in mutants))
        raise UsageError(f"There are no mutants in {name!r}. Name a file, or one of: {choices}.")
    return [mutant for mutant in mutants if not names or names_of(mutant) & set(names)]


def _remark(graded: MutantResult, note: Survivor | None) -> tuple[str, bool]:
    """What to say about a mutant, if anything, and whether it is a surprise."""
    if graded.trouble:
        return f"SURPRISE: it gets no grade ({graded.trouble})", True
    if graded.loses and note:
        return f"SURPRISE: {SURVIVORS.name} says that it {_VERDICTS[note.verdict]}, but it loses {graded.loses}", True
    if graded.loses:
        return "", False
    if note:
        return f"It {_VERDICTS[note.verdict]}: {note.why}", False
    return "SURPRISE: it keeps full marks" + ("" if graded.is_reached else ", and no test runs this line"), True


def _entry(mutant: Mutant) -> str:
    fields = {"where": mutant.where, "old": mutant.old, "new": mutant.new, "verdict": "", "why": ""}
    return "\n".join(
        ["[[survivors]]", *(f"{key} = {json.dumps(text, ensure_ascii=False)}" for key, text in fields.items())]
    )


def _summary(outcomes: list[tuple[MutantResult, Survivor | None]]) -> str:
    caught = [graded for graded, _ in outcomes if graded.loses]
    verdicts = Counter(note.verdict for graded, note in outcomes if note and not graded.loses and not graded.trouble)
    changing = len(outcomes) - verdicts["same"]
    faulty = changing - verdicts["allowed"]

    def share(total: int) -> str:
        return f"{len(caught)} of {total}" + (f" ({len(caught) / total:.1%})" if total else "")

    return (
        f"{len(outcomes)} mutants: {len(caught)} lose points ({sum(graded.crashes for graded in caught)} by crashing), "
        f"{verdicts['same']} behave the same, {verdicts['allowed']} are right answers too, "
        f"{verdicts['missed']} are known misses, {faulty - len(caught) - verdicts['missed']} are unexplained.\n"
        f"Caught: {share(changing)} that change behaviour; {share(faulty)} that are wrong answers."
    )


def _harshness(graded: list[MutantResult]) -> Iterator[str]:
    running, crashing = (
        {f"{one.mutant.place}: {one.mutant.new}": one.loss for one in graded if one.loss and one.crashes is crashes}
        for crashes in (False, True)
    )
    return report(running, crashing)


def print_mutants(assignment: Assignment, suite: Suite, names: Sequence[str] = (), jobs: int = 0) -> bool:
    """True if there was no surprise."""
    everything, notes = find_mutants(assignment), read_survivors(assignment)
    mutants = _chosen(everything, names)
    print(f"{assignment.config.title}. Data: {suite.recording.data_label}. {len(mutants)} mutants.", flush=True)
    outcomes, surprises = [], 0
    for graded in tqdm(
        grade_mutants(assignment, suite, mutants, jobs), total=len(mutants), unit="mutant", leave=False, disable=None
    ):
        mutant = graded.mutant
        note = next((note for note in notes if note.describes(mutant)), None)
        remark, is_surprise = _remark(graded, note)
        if remark:
            heading = f"{mutant.place}{f', in {mutant.scope}' if mutant.scope else ''}: {mutant.kind}"
            with tqdm.external_write_mode():
                print(f"\n{heading}\n  - {mutant.old}\n  + {mutant.new}\n  {remark}", flush=True)
        outcomes.append((graded, note))
        surprises += is_surprise
    for note in notes:
        if not any(map(note.describes, everything)):
            print(f"\nSURPRISE: {SURVIVORS.name} has a mutant that is no longer made: `{note.new}` in {note.where}")
            surprises += 1
    if unexplained := [graded.mutant for graded, note in outcomes if not (graded.loses or graded.trouble or note)]:
        path = (assignment.suite / SURVIVORS).relative_to(assignment.course)
        print(
            f"\nAdd tests that catch these, or copy them to {path}"
            '\nwith a reason and a verdict: "same" (it changes nothing), "allowed" (a right answer too) or "missed".\n'
        )
        print(*dict.fromkeys(map(_entry, unexplained)), sep="\n\n")
    print("", *_harshness([graded for graded, _ in outcomes]), _summary(outcomes), sep="\n")
    return not surprises
