"""Showing on a terminal how far a grading has come."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.live import Live
from rich.text import Text

from mlgrade.judge.events import Event, Listener, Started
from mlgrade.report.text import printable


@contextmanager
def progress() -> Iterator[Listener]:
    """One line: the test that is running, for how long, and the last thing that it printed."""
    latest: list[Started] = []

    def on_event(event: Event) -> None:
        if isinstance(event, Started):
            latest[:] = [event]

    def line() -> Text:
        words = "Loading..."
        for event in latest:
            run, check = event.run, event.run.test.blank
            printed = "".join(run.output.strip().splitlines()[-1:]) if check.public else ""
            words = (
                f"[{event.position}/{event.total}] {check.title} ({time.monotonic() - run.started:.0f} s)  {printed}"
            )
        return Text(printable(words), "dim", no_wrap=True, overflow="ellipsis")

    console = Console(file=sys.stderr)
    if not console.is_terminal:
        yield on_event
        return
    with Live(
        console=console,
        get_renderable=line,
        transient=True,
        refresh_per_second=8,
        redirect_stdout=False,
        redirect_stderr=False,
    ):
        yield on_event
