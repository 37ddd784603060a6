"""mlgrade data"""

from argparse import Namespace

from mlgrade.authoring.record import load_suite
from mlgrade.course.assignment import Assignment
from mlgrade.course.data import install_data, open_data


def run(arguments: Namespace) -> int:
    assignment = Assignment.find(arguments.name)
    install_data(assignment, arguments.source)
    data = open_data(assignment, stand_in=False)
    baselines = load_suite(assignment, data).recording.baselines
    print(f"Installed {data.label} in {data.folder}\nChecksum: {data.checksum}")
    if not data.thresholds_hold:
        print("The handout's thresholds do not apply to this data. They are derived from the reference's scores:")
        for test, scores in baselines.items():
            for name, score in scores.items():
                print(f"  {test}: {name} {score:.4g}")
    return 0
