"""mlgrade rehearse"""

import json
import sys
from argparse import Namespace

from mlgrade import scratch
from mlgrade.course.assignment import Assignment
from mlgrade.errors import UsageError
from mlgrade.files import write_atomically
from mlgrade.gradescope.package import zip_path
from mlgrade.gradescope.rehearse import Container
from mlgrade.gradescope.sizes import CONTAINER_MB


def run(arguments: Namespace) -> int:
    if sys.platform != "linux":
        raise UsageError("Gradescope runs on Linux, and so must a rehearsal. Run it in a Linux container.")
    assignment = Assignment.find(arguments.name)
    built, upload = zip_path(assignment, "autograder"), arguments.path or assignment.solution
    if not built.exists():
        raise UsageError(f"There is no {built}. Run `mlgrade package {assignment.name}` first.")
    if not upload.exists():
        raise UsageError(f"{upload} does not exist.")
    seconds = arguments.minutes * 60 if arguments.minutes else assignment.config.limits.total_seconds
    with scratch.folder() as folder:
        container = Container(folder, built)
        if arguments.no_setup:
            container.use_installed_packages()
        else:
            container.set_up()
        rehearsal = container.grade(upload, arguments.cpus, seconds)
    if arguments.json:
        write_atomically(arguments.json, json.dumps(rehearsal.results, indent=1).encode())
    score, extra = rehearsal.results["score"], rehearsal.results.get("extra_data", {})
    print(rehearsal.log if "max_score" in extra else rehearsal.log + rehearsal.results["output"])
    print(
        f"Gradescope would record {score:g} points. On {arguments.cpus:g} CPU the run takes "
        f"{rehearsal.seconds:.0f} of {seconds:g} s, and {rehearsal.peak_mb:.0f} of {CONTAINER_MB[arguments.cpus]} MB."
    )
    return int(extra.get("status") != "graded" or (not arguments.path and score < extra["max_score"]))
