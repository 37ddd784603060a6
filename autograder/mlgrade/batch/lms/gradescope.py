"""Gradescope's "Export Submissions". Gradescope has no import of grades."""

import base64
import re
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

import yaml

from mlgrade.batch.lms.base import Download, System, Tops
from mlgrade.batch.roster import HandIn, Person
from mlgrade.batch.table import read_time
from mlgrade.errors import UsageError
from mlgrade.intake.members import Member

_METADATA = "submission_metadata.yml"
_BULKY = (":results", ":history")
_LONG_AGO = datetime.min.replace(tzinfo=UTC)


def recognises(tops: Tops) -> bool:
    return _METADATA in tops


def _node(event: yaml.Event, events: Iterator[yaml.Event], anchors: dict[str | None, Any]) -> Any:
    """Like yaml.load, but every value stays text and earlier results, which can fill gigabytes, are let go."""
    value: Any
    if isinstance(event, yaml.AliasEvent):
        return anchors[event.anchor]
    if isinstance(event, yaml.ScalarEvent):
        is_binary = (event.tag or "").endswith("binary")  # how Ruby writes some names that are not ASCII
        value = base64.b64decode(event.value).decode(errors="replace") if is_binary else event.value
    else:
        value = []
        while not isinstance(child := next(events), yaml.CollectionEndEvent):
            value.append(_node(child, events, anchors))
        if isinstance(event, yaml.MappingStartEvent):
            value = {key: item for key, item in zip(value[::2], value[1::2], strict=True) if key not in _BULKY}
    anchors[getattr(event, "anchor", None)] = value
    return value


def _records(metadata: Member) -> dict[str, Any]:
    with metadata.open() as file:  # type: ignore[union-attr]
        events = yaml.parse(file, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
        top = next(event for event in events if isinstance(event, yaml.MappingStartEvent))
        return dict(_node(top, events, {}))


def _students(folder: str, record: dict[str, Any], files: list[Member]) -> Iterator[Person]:
    submitted = read_time(record[":created_at"]) if record.get(":created_at") else None
    hand_in = HandIn(files, submitted and submitted.replace(tzinfo=submitted.tzinfo or UTC))
    for person in record.get(":submitters") or [{}]:
        id, *aliases = filter(None, [person.get(":email"), person.get(":sid"), folder])
        yield Person(id, person.get(":name", ""), hand_in, aliases[:-1])


def read(tops: Tops, *_: object) -> Download:
    if not recognises(tops):
        raise UsageError(f"This is not a Gradescope export: it has no {_METADATA}.")
    try:
        records = _records(tops[_METADATA][0])
        records |= {name: {} for name in tops if re.fullmatch(r"submission_\d+", name) and name not in records}
        found = [one for folder, record in records.items() for one in _students(folder, record, tops.get(folder, []))]
    except (yaml.YAMLError, StopIteration, ValueError, LookupError, AttributeError, TypeError) as error:
        raise UsageError(f"{_METADATA} cannot be read ({error!r}). Export the submissions again.") from None
    latest: dict[str, Person] = {}
    for student in sorted(found, key=lambda one: (one.hand_in and one.hand_in.submitted) or _LONG_AGO):
        if student.id in latest and student.hand_in:
            student.hand_in.remarks.append(f"{student.id} is in more than one submission; the latest was graded.")
        latest[student.id] = student
    return Download("gradescope", list(latest.values()), sorted(set(tops) - {*records, _METADATA}))


SYSTEM = System("Gradescope", read, recognises, keeps_archive_names=False)
