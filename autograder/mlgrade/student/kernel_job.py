"""What a notebook's kernel has another process do. Its one argument is a file with a `KernelJob`, then a `Reply`."""

import sys
from dataclasses import replace
from pathlib import Path

import msgspec

from mlgrade.errors import UsageError


class KernelJob(msgspec.Struct):
    """With `archive`, build the hand-in under that name; otherwise check. `live` stands in for files on the disk."""

    folder: str
    live: dict[str, bytes]
    questions: list[str] = []
    archive: str = ""
    anyway: bool = False


class Reply(msgspec.Struct):
    html: str = ""
    text: str = ""


def _carry_out(job: KernelJob) -> Reply:
    from mlgrade.sandbox.launcher import Launcher
    from mlgrade.student.workspace import Workspace

    workspace = replace(Workspace.find(Path(job.folder)), live=job.live)
    if job.archive:
        from mlgrade.student.hand_in import build_hand_in

        build_hand_in(workspace, job.archive, job.anyway, how_to_insist="anyway=True")
        return Reply()
    with Launcher(workspace.suite.config.environment.preload) as launcher:
        from mlgrade.report.html import render_html
        from mlgrade.student.check import Checker, public_points

        result = Checker(workspace, launcher, tuple(job.questions), None).once(debug=False, figures=True)
    return Reply(f"{render_html(result, public_only=True, in_cell=True)}<p><b>{public_points(result)}</b></p>")


if __name__ == "__main__":
    try:
        exchange = Path(sys.argv[1])
        reply = _carry_out(msgspec.msgpack.decode(exchange.read_bytes(), type=KernelJob))
        exchange.write_bytes(msgspec.msgpack.encode(reply))
    except (UsageError, OSError) as error:
        sys.exit(str(error))
