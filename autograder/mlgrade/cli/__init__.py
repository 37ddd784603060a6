"""The command line. A command's module is imported only when it runs, so that --help is instant."""

import argparse
import io
import os
import sys
from importlib import import_module
from pathlib import Path

from mlgrade.errors import UsageError


def _parse(argv: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="mlgrade", description="An autograder for machine-learning homework.")
    parser.add_argument("--version", action="store_true", help="show mlgrade's version")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str, *, named: bool = True, data: bool = True) -> argparse.ArgumentParser:
        sub = commands.add_parser(name, help=summary, description=summary)
        if named:
            sub.add_argument("name", metavar="NAME", help="the assignment")
        if named and data:
            sub.add_argument("--stand-in", action="store_true", help="use stand-in data, which needs no download")
        return sub

    check = command("check", "Students: run the public tests on your work.", named=False)
    check.add_argument("questions", metavar="QUESTION", nargs="*", help="check just these")
    mode = check.add_mutually_exclusive_group()
    mode.add_argument("--watch", action="store_true", help="check again each time that you save")
    mode.add_argument("--debug", action="store_true", help="stop in the debugger at breakpoint() or an error")
    check.add_argument("--html", metavar="FILE", type=Path, help="write a report with curves and figures")

    submit = command("submit", "Students: build the archive to hand in.", named=False)
    submit.add_argument("--id", help="your student number, where the archive's name has it")
    submit.add_argument("--name", help="your name, where the archive's name has it")
    submit.add_argument("--anyway", action="store_true", help="build it even though it would lose points for format")

    update = command("update", "Students: take a new release, and keep your work.", named=False)
    update.add_argument("zip", metavar="ZIP", type=Path, help="the new zip, or the folder that it unpacked into")

    command("new", "Start a small, working assignment.", data=False)

    old = command("import", "Make an assignment of an existing autograder, with its tests unchanged.", data=False)
    old.add_argument("path", metavar="PATH", type=Path, help="a folder, a zip or a source notebook")
    old.add_argument("--solution", metavar="DIR", type=Path, help="the reference solution, unless PATH has it")
    old.add_argument("--starter", metavar="DIR", type=Path, help="the students' starter code, unless PATH has it")
    old.add_argument(
        "--hidden", metavar="GLOB", action="append", default=[], help="files of PATH that students must not get"
    )

    grade = command("grade", "Grade one submission.")
    grade.add_argument("path", metavar="PATH", type=Path, help="a folder, an archive or a file")
    grade.add_argument("--json", metavar="FILE", type=Path, help="write Gradescope's results.json here")
    grade.add_argument("--only", metavar="QUESTION", action="append", default=[], help="grade just this question")
    grade.add_argument("--reveal", action="store_true", help="also show what hidden tests withhold from students")
    grade.add_argument("--trust", action="store_true", help="run the code even where it cannot be confined")

    data = command("data", "Download an assignment's data, or take your own copy.", data=False)
    data.add_argument("--from", dest="source", metavar="PATH", type=Path, help="your copy: a file or a folder")

    command("stencil", "Write the starter code to stencil/NAME.", data=False)

    verify = command("verify", "Grade the reference, the stencil and every variant.")
    verify.add_argument(
        "variants",
        metavar="VARIANT",
        nargs="*",
        help="only these, or `solution`, `stencil`; with --mutants, functions or files",
    )
    verify.add_argument("--jobs", type=int, default=0, help="how many to grade at once (default: all cores)")
    verify.add_argument("--mutants", action="store_true", help="list small faults that still get full marks")

    calibrate = command("calibrate", "Measure thresholds and limits over many seeds.")
    calibrate.add_argument("--seeds", type=int, default=20, help="how many (default: 20)")
    calibrate.add_argument("--only", metavar="QUESTION", action="append", default=[], help="measure just this question")
    calibrate.add_argument("--jobs", type=int, default=0, help="how many to grade at once (default: all cores)")

    package = command("package", "Verify, then write the Gradescope zip and the student zip to dist/.")
    package.add_argument("--github", action="store_true", help="give students a workflow that runs the public tests")

    edition = command("edition", "Register other starter code that students may have built on.", data=False)
    edition.add_argument("path", metavar="PATH", type=Path, help="a folder, an archive or a file")
    edition.add_argument("--as", dest="label", default="original", help="what results call it (default: original)")

    rehearse = command("rehearse", "Run the built zip as Gradescope would.", data=False)
    rehearse.add_argument("path", metavar="PATH", type=Path, nargs="?", help="an upload (default: the reference)")
    rehearse.add_argument("--cpus", type=float, choices=[0.5, 1, 2, 4], default=0.5, help="the container's size")
    rehearse.add_argument("--minutes", type=float, help="its timeout (default: limits.total_seconds)")
    rehearse.add_argument("--no-setup", action="store_true", help="skip setup.sh, and use the packages installed here")
    rehearse.add_argument("--json", metavar="FILE", type=Path, help="keep results.json here")

    batch = command("batch", "Grade a class.")
    batch.add_argument("export", metavar="EXPORT", type=Path, help="an LMS download, or a folder of submissions")
    batch.add_argument("--out", metavar="DIR", type=Path, required=True, help="where the grades and feedback go")
    batch.add_argument("--lms", help="where EXPORT is from, such as canvas (default: told from its names)")
    batch.add_argument("--sheet", metavar="FILE", type=Path, help="the gradebook or worksheet from your LMS")
    batch.add_argument("--jobs", type=int, default=0, help="how many to grade at once (default: all cores)")
    batch.add_argument("--scheduler", metavar="ADDRESS", help="grade on this Dask cluster")
    batch.add_argument("--trust", action="store_true", help="run the code even where it cannot be confined")

    review = command("review", "Mark and review a graded class, in your browser.", named=False)
    review.add_argument("out", metavar="DIR", type=Path, help="the --out folder of `mlgrade batch`")
    review.add_argument("--port", type=int, default=0, help="the port on this machine (default: any free one)")
    review.add_argument("--no-browser", action="store_true", help="only print the address")

    gradescope = command("gradescope", "What the Gradescope zip's scripts run.")
    gradescope.add_argument("--root", type=Path, required=True, help="Gradescope's /autograder folder")
    gradescope.add_argument("--prove", action="store_true", help="grade the reference; fail unless it has full marks")
    if argv and argv[0] in commands.choices:  # so that names may also follow the options
        return commands.choices[argv[0]].parse_intermixed_args(argv[1:], argparse.Namespace(command=argv[0]))
    if argv[:1] == ["--version"]:
        print(import_module("mlgrade.cli.extras").version())
        parser.exit()
    return parser.parse_args(argv)


def main(argv: list[str] | None = None) -> int:
    arguments = _parse(sys.argv[1:] if argv is None else argv)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # the cores are for the workers
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            is_windows_pipe = sys.platform == "win32" and not stream.isatty()  # whose code page lacks most scripts
            stream.reconfigure(encoding="utf-8" if is_windows_pipe else None, errors="replace")
    try:
        return int(import_module(f"mlgrade.cli.{arguments.command}").run(arguments))
    except (UsageError, OSError) as error:
        print(f"mlgrade: {error}", file=sys.stderr)
        return 2
    except ModuleNotFoundError as error:
        print(f"mlgrade: {import_module('mlgrade.cli.extras').advice_for(error)}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
