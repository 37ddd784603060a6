"""How much one fault costs: in its own question, and in the others."""

import statistics
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

from mlgrade.report.text import points
from mlgrade.result import Result

_WORST = 5


@dataclass(frozen=True)
class Loss:
    """A fault's `question` is the one whose behaviour tests it hurts most. The other two are points elsewhere."""

    question: str
    share: float
    behaviour: float
    targets: float

    def __str__(self) -> str:
        elsewhere = f"{points(self.behaviour)} behaviour and {points(self.targets)} target points elsewhere"
        return f"{self.share:.0%} of {self.question}" + (f", {elsewhere}" if self.behaviour or self.targets else "")


def loss_of(result: Result, targets: Collection[str]) -> Loss | None:
    """`targets` names the tests that hold a metric against a threshold. None if no question loses anything."""
    lost: dict[str, tuple[float, float, float]] = {}
    for question in dict.fromkeys(check.question for check in result.checks):
        checks = result.checks_of(question)
        most = sum(check.max_score or 0 for check in checks)
        in_targets = sum((check.max_score or 0) - check.score for check in checks if check.name in targets)
        if in_all := round(most - result.question_score(question), 4):
            lost[question] = round(in_all - in_targets, 4), in_targets, most
    if not lost:
        return None
    own = max(lost, key=lambda name: (lost[name][0] / lost[name][2], lost[name][1] / lost[name][2]))
    behaviour, in_targets, most = lost.pop(own)
    share = (behaviour + in_targets) / most
    return Loss(own, share, sum(one[0] for one in lost.values()), sum(one[1] for one in lost.values()))


def report(running: Mapping[str, Loss], crashing: Mapping[str, Loss]) -> Iterator[str]:
    """Lines on the faults with which the code still runs, and those with which it crashes; keyed by description."""
    for kind, losses in (("still run", running), ("crash", crashing)):
        if not losses:
            continue
        spreading = [name for name, loss in losses.items() if loss.behaviour]
        yield (
            f"Of the {len(losses)} caught that {kind}, the median loses "
            f"{statistics.median(loss.share for loss in losses.values()):.0%} of its question, "
            f"and {len(spreading)} lose behaviour points in another question. The worst:"
        )
        harshest = sorted(losses, key=lambda name: -losses[name].share)[:_WORST]
        widest = sorted(spreading, key=lambda name: -losses[name].behaviour)[:_WORST]
        yield from (f"  {losses[name]}: {name}" for name in dict.fromkeys([*widest, *harshest]))
