"""mlgrade data"""

from argparse import Namespace

from mlgrade.cli.common import opened
from mlgrade.course.assignment import Assignment
from mlgrade.course.data import install_data


def run(arguments: Namespace) -> int:
    install_data(Assignment.find(arguments.name), arguments.source)
    with opened(arguments) as (_, data, grader):
        print(f"Installed {data.label} in {data.folder}\nChecksum: {data.checksum}")
        if not data.is_handouts:
            print("The handout's thresholds do not apply to this data. They are derived from the reference's scores:")
            for test, scores in grader.suite.recording.baselines.items():
                for name, score in scores.items():
                    print(f"  {test}: {name} {score:.4g}")
    return 0
