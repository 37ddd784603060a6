"""mlgrade gradescope"""

from argparse import Namespace

from mlgrade.gradescope.run import run_in_container


def run(arguments: Namespace) -> int:
    is_perfect = run_in_container(arguments.name, arguments.root.resolve(), arguments.stand_in, arguments.prove)
    return int(arguments.prove and not is_perfect)
